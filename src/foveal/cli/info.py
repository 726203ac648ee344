import sys
from argparse import Namespace

from foveal.cli.analyze import named_sources
from foveal.errors import InputError
from foveal.results.record import acquisition_row


def run(arguments: Namespace) -> int:
    sources = named_sources(arguments)
    status = 0 if sources else 1
    for source in sources:
        try:
            scan = source.read()
        except InputError as error:
            print(f"failed  {error}", file=sys.stderr)
            status = 1
            continue
        print(source.path if source.series == 1 else f"{source.path}, series {source.series}")
        facts = acquisition_row(scan)
        facts["device_lines"] = (
            ", ".join(scan.device_lines.boundary_names) if scan.device_lines else "none"
        )
        if scan.doubts:
            facts["doubts"] = "; ".join(scan.doubts)
        for name, value in facts.items():
            print(f"  {name:16}{'unknown' if value is None else value}")
    return status
