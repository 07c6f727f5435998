"""The bars that a page draws in a table's rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

from truetick.report.blocks import Bar, Table
from truetick.report.numbers import Cell, Number
from truetick.results.comparison import Change


def lengths(cells: Sequence[Cell]) -> list[Bar | None]:
    """A bar from zero for each that is a number."""
    longest = max((cell.value for cell in cells if isinstance(cell, Number)), default=0) or 1
    return [Bar(0, cell.value / longest, "time") if isinstance(cell, Number) else None for cell in cells]


def with_intervals(table: Table, changes: Sequence[Change | None]) -> Table:
    """`table` has a row for each. The axis is logarithmic, so that twice and half are equally far."""
    spans = [_spans(change) if change and _is_of_latency(change) else None for change in changes]
    logs = [math.log(ratio) for span in spans if span for ratio in span]
    if not logs:
        return table
    margin = (max(logs) - min(logs)) / 20 or 1
    low, width = min(logs) - margin, max(logs) - min(logs) + 2 * margin
    marks = []
    for span in spans:
        start, point, end, *band, same = [(math.log(r) - low) / width for r in span or (1,) * 6]
        marks.append(Bar(start, end, "interval", point, (band[0], band[1]), same) if span else None)
    gated = any(change and change.gate for change in changes)
    shaded = "is within the limit" if gated else "counts as the same"
    return replace(table, marks=marks, caption=f"Right of the line is slower. The shaded band {shaded}.")


def _is_of_latency(change: Change) -> bool:
    return not (change.gate.metric if change.gate else change.metric)


def _spans(change: Change) -> tuple[float, ...]:
    """The estimate within its interval, the ends of the band, and no change."""
    judged = change.gate or change
    allowed = 1 + (change.gate.limit if change.gate else change.threshold)
    band = (1 if change.gate else 1 / allowed), allowed
    return judged.low or judged.ratio, judged.ratio, judged.high or judged.ratio, *band, 1
