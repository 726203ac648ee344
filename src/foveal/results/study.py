"""A results folder as one object."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from foveal.core.errors import InputError
from foveal.io.sources import absolute
from foveal.longitudinal.series import is_visit
from foveal.results.frames import as_frame
from foveal.results.slabs import follow_volumes
from foveal.results.sources import SourceMoved
from foveal.results.stored_scan import StoredScan
from foveal.results.tables import (
    are_current,
    in_table_order,
    measurements_table,
    save_tables,
    scans_table,
    summary_of,
)
from foveal.store import folder as layout
from foveal.store.record import Record
from foveal.store.scan_files import is_stale, load_records

if TYPE_CHECKING:
    import pandas as pd

    from foveal.longitudinal.visits import Execute, Visits
    from foveal.measure.maps import EnFaceMap


class Study(Mapping[str, Any]):
    """The scans of a results folder, by name. Make one with `open_results`.

    ``study[name]`` is that scan's `Result` or `AngiogramResult`, corrections included. It needs
    nothing outside the folder, apart from its `scan` and `plot`, which read the source's pixels.

    Attributes
    ----------
    scans : pandas.DataFrame
        A row for each scan, as in `scans.csv`.
    measurements : pandas.DataFrame
        A row for each value, as in `measurements.csv`.
    changes, slopes, between_eyes : pandas.DataFrame
        As in the tables of those names; empty unless a manifest gave subjects and visits.
    folder : pathlib.Path

    Examples
    --------
    >>> study = foveal.open_results("results")
    >>> list(study)
    ['volume']
    >>> study["volume"].thickness_map("GCIPL").unit
    'um'
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = absolute(str(folder))

    @cached_property
    def summaries(self) -> dict[str, Record]:
        """Each scan's record, less most of its measurements. Writers keep it up to date."""
        return {record.name: summary_of(record) for record in load_records(self.folder)}

    def cohort(self) -> list[Record]:
        return in_table_order(list(self.summaries.values()))

    def stored(self, name: str) -> StoredScan:
        if name not in self.summaries:
            raise KeyError(name)
        return StoredScan(self.folder / name)

    def __getitem__(self, name: str) -> Any:
        stored = self.stored(name)
        if stored.record.status == "failed":
            raise InputError(f"{name} could not be analysed: {stored.record.row.reason}")
        return stored.result()

    def __contains__(self, name: object) -> bool:
        return name in self.summaries

    def __iter__(self) -> Iterator[str]:
        """The scans that have a result, in the tables' order."""
        return (record.name for record in self.cohort() if record.status != "failed")

    def __len__(self) -> int:
        return sum(record.status != "failed" for record in self.summaries.values())

    @cached_property
    def scans(self) -> "pd.DataFrame":
        return as_frame(scans_table(self.cohort()))

    @cached_property
    def measurements(self) -> "pd.DataFrame":
        return as_frame(measurements_table(self.folder, self.cohort()))

    @property
    def visits(self) -> "Visits":
        from foveal.longitudinal.visits import Visits  # a study without visits does without it

        return Visits(self.folder, self.summaries)

    @cached_property
    def changes(self) -> "pd.DataFrame":
        return as_frame(self.visits.table(layout.CHANGES))

    @cached_property
    def slopes(self) -> "pd.DataFrame":
        return as_frame(self.visits.table(layout.SLOPES))

    @cached_property
    def between_eyes(self) -> "pd.DataFrame":
        return as_frame(self.visits.table(layout.BETWEEN_EYES))

    def change_map(self, name: str, structure: str = "retina") -> "EnFaceMap":
        """A scan's map less its baseline's, on the baseline's A-scans.

        Parameters
        ----------
        name : str
            A scan that is registered to its baseline.
        structure : str
            A layer or a finding, as in the result's `maps`.

        Returns
        -------
        EnFaceMap
            NaN outside the area that both scans cover.

        Raises
        ------
        InputError
            If it has no baseline, does not match it, or either is rejected.

        Examples
        --------
        >>> study = foveal.open_results("results")
        >>> [study.change_map(name).mean("center") for name in study.changes.scan.unique()]
        []
        """
        return self.visits.change_map(self.stored(name).record.name, structure)

    def _has_visits(self) -> bool:
        has_tables = (self.folder / layout.CHANGES).exists()
        return has_tables or any(map(is_visit, list(self.summaries.values())))

    def link_visits(self, execute: "Execute | None" = None) -> list[str]:
        """Redo the eyes whose scans have changed. Returns the scans that this changed."""
        return self.visits.update(execute) if self._has_visits() else []

    def lock(self) -> AbstractContextManager[None]:
        """Hold the folder, so that no run or review writes to it meanwhile."""
        self.__dict__.pop("summaries", None)
        return layout.lock(self.folder)

    def stale_scans(self) -> list[str]:
        """Those with edits or grades that their numbers do not include yet."""
        return [name for name, own in self.summaries.items() if is_stale(self.folder / name, own)]

    def refresh_scans(self) -> None:
        """Measure stale scans again. The caller holds the folder."""
        for name in self.stale_scans():
            stored = self.stored(name)
            with suppress(SourceMoved):  # only one of format version 1 needs its source
                stored.save(stored.measure(stored.history))
            self.summaries[name] = summary_of(stored.record)

    def save_tables(self, keep_current: bool = False) -> list[str]:
        """Returns notes on visits that could not be linked."""
        self.summaries |= follow_volumes(self.folder, self.summaries)
        self.link_visits()
        overview, of_visits = None, {}
        if self._has_visits():
            overview, of_visits = (visits := self.visits).overview(), visits.tables()
        if not (keep_current and are_current(self.folder, self.cohort(), of_visits)):
            save_tables(self.folder, self.cohort(), of_visits, overview)
        return overview.notes if overview else []

    def refresh(self) -> None:
        """Bring scans and tables up to date after a kill. The caller holds the folder."""
        self.refresh_scans()
        if (self.folder / layout.STALE_TABLES).exists():
            self.save_tables()

    def __repr__(self) -> str:
        statuses = [record.status for record in self.summaries.values()]
        counts = ", ".join(f"{statuses.count(s)} {s}" for s in ("ok", "review", "failed"))
        return f"<Study: {self.folder.name}; {counts}>"


def open_results(folder: str | PathLike[str]) -> Study:
    """Open what `foveal analyze` or `foveal octa` wrote, in this or any earlier release.

    The folder is only read, unless a review was killed before its last edits had been measured.

    Parameters
    ----------
    folder : path

    Returns
    -------
    Study

    Raises
    ------
    InputError
        If it is no results folder, or one that a run left half replaced.

    Examples
    --------
    >>> foveal.open_results("results").scans[["scan", "status"]].values.tolist()
    [['volume', 'ok']]
    """
    study = Study(folder)
    layout.require_results(study.folder)
    if (study.folder / layout.UNFINISHED_RUN).exists():
        raise InputError(
            f"a run has replaced only some of the results in {folder}; let it finish, or repeat it"
        )
    if study.stale_scans():
        with study.lock():
            study.refresh()
    elif (study.folder / layout.STALE_TABLES).exists():
        # Its own tables come from the records, so a folder in use or read-only can wait.
        with suppress(InputError, OSError), study.lock():
            study.refresh()
    if behind := study.stale_scans():
        raise InputError(
            f"the numbers of {behind[0]} lack its last corrections, and its source has moved; "
            "point to it in foveal review"
        )
    return study
