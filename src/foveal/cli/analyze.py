import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from tqdm import tqdm

from foveal.acquisition import Acquisition
from foveal.batch import Options, run_batch
from foveal.io.sources import SCAN_SUFFIXES, Source, find_sources
from foveal.results.folder import INDEX
from foveal.results.record import Record


def named_sources(arguments: Namespace) -> list[Source]:
    sources = find_sources(arguments.paths, arguments.stack)
    if not sources:
        print(f"foveal: no scans found (looked for {', '.join(SCAN_SUFFIXES)})", file=sys.stderr)
    return sources


def analyse_aloud(
    sources: Sequence[Source], folder: Path, options: Options, workers: int | None = None
) -> int:
    with tqdm(total=len(sources), unit="scan", disable=None, leave=False) as progress:

        def tell(record: Record) -> None:
            progress.update()
            if record.status == "failed":
                progress.write(f"failed  {record.row['reason']}", sys.stderr)
            elif progress.disable or record.status == "review":
                line = ": ".join(filter(None, (record.name, record.row["reason"])))
                progress.write(f"{record.status:8}{line}", sys.stderr)

        counts = Counter(
            record.status for record in run_batch(sources, folder, options, workers, tell)
        )
    summary = f"{counts['ok']} ok, {counts['review']} to review, {counts['failed']} failed"
    print(f"{summary}. Open {(folder / INDEX).absolute()}", file=sys.stderr)
    return 1 if counts["failed"] else 0


def run(arguments: Namespace) -> int:
    acquisition = Acquisition(
        **{fact.name: getattr(arguments, fact.name) for fact in fields(Acquisition)}
    )
    options = Options(
        arguments.model,
        arguments.erm_model,
        acquisition,
        arguments.grid_center,
        arguments.stack,
        not arguments.no_report,
    )
    sources = named_sources(arguments)
    return analyse_aloud(sources, arguments.output, options, arguments.workers) if sources else 1
