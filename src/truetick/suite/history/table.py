"""Lays the stored ratios of one line of commits out as series."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from truetick.analysis.history.course import Course, courses_of, weights_for
from truetick.analysis.history.levels import Links
from truetick.catalog.metrics import METRICS, Metric
from truetick.suite.history.lineage import current_names
from truetick.suite.history.store import LoadedRatios, StoredEntry


class SeriesKey(NamedTuple):
    name: str
    metric: str
    machine: str

    @property
    def threshold(self) -> float:
        return METRICS.get(self.metric, Metric("", "")).threshold


@dataclass(frozen=True)
class TracedSeries:
    key: SeriesKey
    course: Course
    #: As its newest commit stored them.
    entry: StoredEntry
    value: float


class RatioTable:
    def __init__(self, records: Sequence[LoadedRatios], line: Sequence[str]) -> None:
        self.line = line
        self.places = places = {commit: place for place, commit in enumerate(line)}
        on_line = (r for r in records if places.get(r.file.base, len(line)) < places.get(r.file.commit, 0))
        self.records = sorted(on_line, key=lambda record: places[record.file.commit])
        self.names = current_names(self.records)
        #: For each distinct list of entries, the series of each of its numbers.
        self._columns = {
            layout: [
                (SeriesKey(self.names.get(entry.name, entry.name), metric, entry.machine), entry)
                for entry in entries
                for metric in entry.metrics
            ]
            for layout, entries in {id(record.entries): record.entries for record in self.records}.items()
        }
        self.keys = {key for columns in self._columns.values() for key, _ in columns}

    def traced(self, keys: set[SeriesKey], since: int) -> Iterator[TracedSeries]:
        """Those of `keys` that have a ratio after `since`. Machines of different kinds share nothing."""
        recent = {id(r.entries) for r in self.records if self.places[r.file.commit] > since}
        keys = keys & {key for layout in recent for key, _ in self._columns[layout]}
        for machine in sorted({key.machine for key in keys}):
            yield from self._traced(sorted(key for key in keys if key.machine == machine), since)

    def _traced(self, keys: list[SeriesKey], since: int) -> Iterator[TracedSeries]:
        rows = {key: row for row, key in enumerate(keys)}
        # The last row takes the numbers that are not wanted.
        targets = {
            layout: np.array([rows.get(key, len(keys)) for key, _ in columns], int)
            for layout, columns in self._columns.items()
        }
        wanted = {layout for layout, target in targets.items() if (target < len(keys)).any()}
        records = [record for record in self.records if id(record.entries) in wanted]
        ratios, errors = (
            np.ones((len(records), len(keys) + 1)),
            np.full((len(records), len(keys) + 1), np.nan),
        )
        newest = np.zeros(len(keys) + 1, int)
        for index, record in enumerate(records):
            target = targets[id(record.entries)]
            ratios[index, target], errors[index, target], _ = record.numbers
            newest[target] = index
        older, newer = np.array([(self.places[r.file.base], self.places[r.file.commit]) for r in records]).T
        links = Links(older, newer, np.log(ratios.T[:-1], order="C"), weights_for(errors.T[:-1].copy()))
        for row, course in enumerate(courses_of(links, [key.threshold for key in keys], since)):
            record = records[newest[row]]
            column = int(np.flatnonzero(targets[id(record.entries)] == row)[0])
            entry = self._columns[id(record.entries)][column][1]
            yield TracedSeries(keys[row], course, entry, float(record.numbers[2, column]))
