"""Many scans into one results folder. A scan that fails costs a row, never the batch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from foveal.batch.job import Identification, Task
from foveal.batch.plan import Plan
from foveal.batch.workers import connect, run_locally, run_on_cluster
from foveal.io.manifest import Entry
from foveal.models.runtime import usable_cores
from foveal.pipeline.modality import modality_of
from foveal.pipeline.options import Options
from foveal.results.matching import Input, Matcher, with_listed_stacks
from foveal.results.retirement import retired_records
from foveal.results.sources import describe_source
from foveal.results.study import Study
from foveal.results.tables import save_run
from foveal.store import folder as layout
from foveal.store.record import Record


class Finished(NamedTuple):
    own: list[Record]  # the summaries of this run's inputs
    cohort: list[Record]  # and of all scans, in table order
    notes: list[str]


@dataclass(frozen=True)
class Batch:
    folder: Path
    options: Options = field(default_factory=Options)
    workers: int | None = None
    scheduler: str | None = None
    redo_graded: bool = False
    searched: Sequence[Path] = ()  # folders in which every scan was looked for
    # It sees each analysed scan as it finishes, and is told their number.
    follow: Callable[[Iterator[Record], int], Iterator[Record]] = lambda records, count: records

    def run(self, entries: Sequence[Entry]) -> Finished:
        """Scans of earlier runs stay, and those that would come out the same are not redone."""
        study, models = Study(self.folder), modality_of(self.options).models()
        with ExitStack() as stack:
            client = stack.enter_context(connect(self.scheduler)) if self.scheduler else None
            stack.enter_context(study.lock())

            def execute(tasks: Sequence[Task[Any]]) -> Iterator[Any]:
                if client:
                    done = run_on_cluster(tasks, client)
                elif len(entries) == 1:  # nothing else to protect, and a worker is slow to start
                    done = (task.run(self.workers or usable_cores()) for task in tasks)
                else:
                    done = run_locally(tasks, self.workers)
                return stack.enter_context(closing(done))

            study.refresh_scans()
            plan = self._plan(Plan(study, self.options, models, self.redo_graded), entries, execute)
            unfinished = study.folder / layout.UNFINISHED_RUN
            earlier = (study.summaries.get(job.record.name) for job in plan.jobs)
            if any(record and record.status != "failed" for record in earlier):
                unfinished.touch()
            done = {}
            try:
                for record in self.follow(execute(plan.jobs), len(plan.jobs)):
                    done[record.name] = record
            except Exception:
                self._save_what_is_stored(study)
                raise
            # A graded scan that cannot be read just now is reported, but keeps its result.
            kept = {job.record.name for job in plan.jobs if job.keeps_findings}
            unread = {name for name in kept if done[name].status == "failed"}
            study.summaries |= {name: done[name] for name in done.keys() - unread}
            unfinished.unlink(missing_ok=True)
            study.link_visits(execute)
            notes = [*plan.notes, *study.save_tables(keep_current=not plan.jobs)]
            save_run(study.folder, cohort := study.cohort(), self.options)
        names = {*plan.current, *done} - unread
        own = [record for record in cohort if record.name in names]
        return Finished([*own, *map(done.__getitem__, unread)], cohort, notes)

    @staticmethod
    def _save_what_is_stored(study: Study) -> None:
        with suppress(OSError):  # the first error is the one to report
            Study(study.folder).save_tables()

    def _plan(
        self,
        plan: Plan,
        entries: Sequence[Entry],
        execute: Callable[[Sequence[Task[Any]]], Iterator[Any]],
    ) -> Plan:
        folder = plan.study.folder
        records = [*plan.study.summaries.values(), *retired_records(plan.study)]
        inputs = [
            Input(entry, describe_source(entry.source, folder, entry.repeat))
            for entry in with_listed_stacks(entries, records, folder)
        ]
        matcher = Matcher(inputs, records, folder)
        matcher.by_stamp()
        if unknown := matcher.worth_reading():
            tasks = [
                Identification(k, one.entry.source, one.source) for k, one in enumerate(unknown)
            ]
            for number, source in execute(tasks):
                unknown[number].source = source
            matcher.by_content()
        matcher.follow_moved_folders()
        matcher.by_place()
        plan.retire_missing(list(matcher.unclaimed.values()), inputs, self.searched)
        plan.add(inputs)
        return plan
