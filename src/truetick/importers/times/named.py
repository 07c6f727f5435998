"""Reads rows that are benchmarks, or statistics of one, from a plain file."""

from collections import defaultdict
from dataclasses import replace
from decimal import Decimal

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import QUANTITY, unit_in, whole_number
from truetick.importers.common.records import Failed, Recorded, Statistics
from truetick.importers.times.column import Column
from truetick.importers.times.values import MISSING, ns_of, times_of
from truetick.importers.times.words import names_a_statistic, statistic_in
from truetick.quantities import first_few

_FIELDS = ("mean", "median", "min", "max", "p90", "p99")
_COUNTS = ("count", "runs", "n", "samples", "iterations")


def labels_of(columns: list[Column]) -> list[str]:
    """A number alone would not say what it is."""
    parts = [
        [
            f"{column.heading}={cell}" if column.heading and QUANTITY.fullmatch(cell) else cell
            for cell in column.cells
        ]
        for column in columns
    ]
    return [" ".join(filter(None, row)) or "unnamed" for row in zip(*parts, strict=True)]


def benchmarks_of(column: Column, names: list[Column], name: str, hints: Hints) -> list[Recorded]:
    labels = labels_of(names) or [""]
    statistic = statistic_in(column.title)
    if statistic is None or (statistic == "total" and len(set(labels)) < len(labels)):
        found = _runs_by_name(column, labels, name, hints)
    else:
        figures = {
            key: ns_of(each, column, name, hints)
            for key, each in (column.figures or {statistic: column}).items()
        }
        found = [
            Statistics(
                label=label, notes=list(column.notes), hinted=not unit_in(column.heading) and hints.given
            )
            for label in labels
        ]
        for key in figures.keys() & _FIELDS:
            for recorded, figure in zip(found, figures[key], strict=True):
                setattr(recorded, key, figure)
    for recorded in found:
        recorded.named = bool(names)
    return found


def _runs_by_name(column: Column, labels: list[str], name: str, hints: Hints) -> list[Recorded]:
    # All are read together, as any of them may show the decimal mark.
    times = times_of(column, name, hints)
    values, by_label = iter(times.values), defaultdict[str, list[Decimal]](list)
    for label, cell in zip(labels, column.cells, strict=True):
        by_label[label] += [] if MISSING.fullmatch(cell) else [next(values)]
    return [
        replace(times, label=label, values=own, notes=list(times.notes), findings=list(times.findings))
        if own
        else Failed("its cell holds no number", label=label)
        for label, own in by_label.items()
    ]


def statistics_of(column: Column, labels: Column, name: str, hints: Hints) -> Statistics:
    """Each row is one statistic, which `labels` names."""
    kinds = [statistic_in(label) if names_a_statistic(label) else None for label in labels.cells]
    places = {kind: place for place, kind in enumerate(kinds) if kind and kind in _FIELDS}
    if any(kinds.count(kind) > 1 for kind in places):
        raise UsageError(
            f"{name} has only statistics, for more than one workload. Keep the rows of one workload, with "
            "their labels."
        )
    # A label such as "mean (ms)" may be all that gives the unit.
    units = [unit_in(labels.cells[place]) or "" for place in places.values()]
    cells = [column.cells[place] for place in places.values()]
    cells = [
        cell if cell[-1:].isalpha() else f"{cell} {unit}".rstrip()
        for cell, unit in zip(cells, units, strict=True)
    ]
    found = Statistics(notes=list(column.notes), hinted=hints.given and not unit_in(column.heading))
    for kind, figure in zip(places, ns_of(replace(column, cells=cells), column, name, hints), strict=True):
        setattr(found, kind, figure)
    others = []
    for label, known, cell in zip(labels.cells, kinds, column.cells, strict=True):
        if label.lower() in _COUNTS:
            found.count = whole_number(cell)
        elif not known:
            others.append(label)
    if others:
        found.notes.append(f"Left out: {first_few([repr(label[:30]) for label in others], 3)}.")
    return found
