"""One subject's work, the same in this process, a local worker or a cluster's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import structs

from foveal import __version__
from foveal.core.errors import InputError
from foveal.core.files import write_text
from foveal.longitudinal import checks
from foveal.longitudinal.alignment import NO_SHADOWS
from foveal.longitudinal.change import Pair
from foveal.longitudinal.choice import baseline_of, chosen_scans, is_mismatch, is_rejected
from foveal.longitudinal.embedded import embedded_data
from foveal.longitudinal.linking import Linked, link_series, relink, with_link
from foveal.longitudinal.motion import Motion
from foveal.longitudinal.page import subject_page
from foveal.longitudinal.pictures import visit_pictures
from foveal.longitudinal.series import Series, Subject, digest
from foveal.longitudinal.state import (
    Comparison,
    SeriesState,
    has_page,
    load_states,
    page_path,
    save_states,
    series_digest,
)
from foveal.results.stored_scan import StoredScan
from foveal.results.tables import summary_of
from foveal.store.record import Record

Pictures = dict[str, dict[str, Any]]  # by scan, for the subject's page


def motion_between(baseline: Record, record: Record) -> Motion | None:
    link = record.link
    return Motion.of(link.alignment) if link and link.reference == baseline.name else None


@dataclass(frozen=True)
class Following:
    """Brings a subject's links, changes and page up to its scans. What still holds is kept."""

    folder: Path
    subject: Subject
    is_run: bool = False  # it may then read the sources of an earlier release's results
    writes: bool = True

    def run(self, threads: int) -> list[Record]:
        """Returns the summaries of the subject's scans. Only a failure to write is raised."""
        folder, subject = self.folder, self.subject
        page = page_path(folder, subject)
        pictures: Pictures = (embedded_data(page) or {}).get("pictures", {})
        states = self.states(pictures if has_page(subject) else None)
        page.parent.mkdir(exist_ok=True)
        if has_page(subject):
            write_text(page, subject_page(subject, states, pictures))
        else:
            page.unlink(missing_ok=True)
        save_states(folder, subject, states)
        return [record for series in subject.series for record in series.records]

    def fail(self, cause: str) -> list[Record]:
        for series in self.subject.series:
            self._reload(series)
        page = page_path(self.folder, self.subject)
        page.parent.mkdir(exist_ok=True)
        states = [self._failed(series, cause) for series in self.subject.series]
        if has_page(self.subject):
            write_text(page, subject_page(self.subject, states, {}))
        save_states(self.folder, self.subject, states)
        return [record for series in self.subject.series for record in series.records]

    def states(self, pictures: Pictures | None = None) -> list[SeriesState]:
        """Updates the series' records and the `pictures` in place."""
        earlier = load_states(self.folder, self.subject)
        current = {
            state.inputs: state for state in earlier if not (self.is_run and state.is_incomplete)
        }
        known = {one.inputs: one for state in earlier for one in state.comparisons.values()}
        states = []
        for series in self.subject.series:
            state = current.get(series_digest(series))
            names = {record.name for record in chosen_scans(series).values()}
            is_drawn = pictures is None or names <= pictures.keys()
            if state is None or not (is_drawn or state.error):
                try:
                    state = self._follow(series, known, pictures)
                except OSError:
                    raise
                except Exception as error:
                    cause = str(error) if isinstance(error, InputError) else f"unexpected {error!r}"
                    self._reload(series)
                    state = self._failed(series, cause)
            states.append(state)
        return states

    @staticmethod
    def _failed(series: Series, cause: str) -> SeriesState:
        return SeriesState(series_digest(series), is_incomplete=True, error=cause)

    def _reload(self, series: Series) -> None:
        for own in series.scans.values():
            own[:] = [summary_of(StoredScan(self.folder / one.name).record) for one in own]

    def _relinked(self, name: str, linked: Linked) -> StoredScan:
        stored = StoredScan(self.folder / name)
        if self.writes:
            relink(stored, linked.link)
        else:
            stored.record = with_link(stored.record, linked.link)
        return stored

    def _follow(
        self, series: Series, known: dict[str, Comparison], pictures: Pictures | None
    ) -> SeriesState:
        links = link_series(self.folder, series, self.is_run, self.writes)
        for own in series.scans.values():
            own[:] = [with_link(record, links[record.name].link) for record in own]
        first = baseline_of(series).name
        later = {record.name for record in chosen_scans(series).values()} - {first}
        baseline, center = self._relinked(first, links[first]), links[first].eye_mm
        comparisons, summaries = {}, {}
        for name, linked in links.items():
            stored = baseline if name == first else self._relinked(name, linked)
            summaries[name] = summary_of(stored.record)
            if name != first and name not in later:
                continue
            records = (baseline.record, stored.record)
            is_compared = name != first and not any(map(is_rejected, records))
            motion = motion_between(*records) if is_compared else None
            pair = Pair(baseline, stored, motion, center)
            numbers = [(r.row.pixel_digest, r.options, r.measurements) for r in records]
            inputs = digest(__version__, numbers, motion, center)
            if name != first:
                comparison = known.get(inputs) or Comparison(inputs, list(pair.changes))
                comparisons[name] = _with_remarks(comparison, linked, *records)
            if pictures is not None and pictures.get(name, {}).get("inputs") != inputs:
                pictures[name] = visit_pictures(pair) | {"inputs": inputs}
        for own in series.scans.values():
            own[:] = [summaries[record.name] for record in own]
        alignments = (linked.link.alignment for linked in links.values())
        lacks_shadows = any(one and one.cause == NO_SHADOWS for one in alignments)
        return SeriesState(series_digest(series), comparisons, lacks_shadows)


def _with_remarks(
    comparison: Comparison, linked: Linked, baseline: Record, record: Record
) -> Comparison:
    notes, alignment = list(linked.doubts), linked.link.alignment
    if is_rejected(baseline) or is_rejected(record):
        notes = [f"the {'baseline' if is_rejected(baseline) else 'scan'} is rejected"]
    elif alignment and not alignment.motion and not is_mismatch(record):
        notes.append(checks.unregistered(alignment))
    elif record.row.pattern in ("line", "circle") and (motion := Motion.of(alignment)):
        notes.append(f"compared as placed, {motion.distance_mm:.2f} mm apart")
    return structs.replace(comparison, doubts=linked.doubts, note="; ".join(dict.fromkeys(notes)))
