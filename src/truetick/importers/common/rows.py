"""Makes a trace of a table that gives durations but no starts, and checks it against its own total."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from truetick.analysis.operators.unit_fit import SLACK, unit_factor, unit_mismatch
from truetick.errors import UsageError
from truetick.importers.common.assembly import LooseEvent, LooseRun, assemble_runs
from truetick.importers.common.records import FILE_CLOCK, Operators
from truetick.quantities import counted, format_time
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.trace import Operator, Trace

_LONGEST = 2.0**62
_NO_WHOLE = "The file has no time for a whole run, so the total is the sum of its rows."


class Row(NamedTuple):
    operator: Operator
    #: In one run, over all its calls.
    time: float


def from_rows(
    rows: Sequence[Row],
    wall: float | None = None,
    stated_sum: float | None = None,
    *,
    rounding: float = 0,
    tool: str | None = None,
    skipped: dict[str, int] | None = None,
    count: int | None = None,
    extremes: tuple[float, float] | None = None,
) -> Operators:
    """Times are in ns. `wall` is the time of a whole run, and `stated_sum` the file's own sum of the rows.

    Each row may be off by `rounding`. `count` and `extremes` are of the runs that the rows are means of.
    """
    possible = [row for row in rows if 0 <= row.time < _LONGEST]
    findings = [] if len(possible) == len(rows) else [_impossible(rows)]
    wall, stated_sum = (time if time and 0 < time < _LONGEST else None for time in (wall, stated_sum))
    summed, leeway = sum(row.time for row in possible), rounding * (len(rows) + 1)
    whole = wall or stated_sum
    if whole and summed > SLACK * whole + leeway and (factor := unit_factor(summed, whole)):
        findings.append(unit_mismatch(summed, whole, factor, "the run", "ns"))
        possible = [Row(row.operator, row.time * factor) for row in possible]
    elif stated_sum is not None and abs(summed - stated_sum) > leeway + stated_sum / 1000:
        findings.append(totals_disagree(summed, stated_sum))
        wall = wall or stated_sum
    elif wall is not None and summed > SLACK * wall + leeway:
        findings.append(totals_disagree(summed, wall))
    trace = lay_out([row.operator for row in possible], [[round(row.time) for row in possible]], FILE_CLOCK)
    trace.runs[0].end = max(trace.runs[0].end, round(wall or 0))
    trace.mean_of = count if count and 0 < count < _LONGEST else None
    if extremes and 0 <= extremes[0] <= trace.runs[0].end <= extremes[1] < _LONGEST:
        trace.extremes = round(extremes[0]), round(extremes[1])
    trace.skipped = dict(+Counter({"with an impossible time": len(rows) - len(possible), **(skipped or {})}))
    notes = [] if wall else [_NO_WHOLE]
    return Operators(tool=tool, trace=trace, findings=findings, notes=notes)


def from_runs(rows: Sequence[Row], length: int, name: str, tool: str | None = None) -> Operators:
    """Of rows that list the same `length` operators for one run after another."""
    names = [row.operator.name for row in rows]
    if names[length:] != names[:-length]:
        raise UsageError(f"The runs in {name} have different operators. Provide the runs of one model.")
    if len(rows) == length:
        return from_rows(rows, tool=tool)
    if not all(0 <= row.time < _LONGEST for row in rows):
        raise UsageError(f"{name} has a negative or absurd time. Check the timer, and record again.")
    times = [round(row.time) for row in rows]
    runs = [times[start : start + length] for start in range(0, len(rows) - length + 1, length)]
    trace = lay_out([row.operator for row in rows[:length]], runs, FILE_CLOCK)
    trace.truncated = bool(len(rows) % length)
    return Operators(tool=tool, trace=trace, notes=[_NO_WHOLE])


def check_shares(found: Operators, percents: Sequence[float]) -> None:
    """A table with no total still shows by its shares, each rounded to 0.1%, whether rows are missing."""
    summed, percent = found.trace.runs[0].end, sum(percents)
    if summed and 0.001 < percent < 1e9 and abs(percent - 100) > 0.5 + len(percents) / 20:
        found.findings.append(totals_disagree(summed, summed * 100 / percent))


def lay_out(operators: Sequence[Operator], runs: Sequence[Sequence[int]], clock: Clock) -> Trace:
    """Each run has a duration for each operator."""
    loose, now = [], 0
    for durations in runs:
        start, events = now, []
        for index, duration in enumerate(durations):
            events.append(LooseEvent(index, now, now + duration, can_contain=False))
            now += duration
        loose.append(LooseRun(start, now, events))
    trace = assemble_runs(clock, loose, operators.__getitem__)
    trace.timeline = False
    return trace


def totals_disagree(
    summed: float, stated: float, clock: Clock = FILE_CLOCK, rows: str = "The rows"
) -> Finding:
    unit = clock.unit
    summed, stated = (clock.to_unit(round(ticks)) for ticks in (summed, stated))
    cause = "Rows are missing" if summed < stated else "Rows are stale, repeated or inside one another"
    message = (
        f"{rows} come to {format_time(summed, unit, 5)}, but the file's own total is "
        f"{format_time(stated, unit, 5)}. {cause}, or the file was edited. Record it again before you rely "
        "on either figure."
    )
    return Finding("totals-disagree", "warning", message)


def _impossible(rows: Sequence[Row]) -> Finding:
    names = [row.operator.name for row in rows if not 0 <= row.time < _LONGEST]
    message = (
        f"Left out for a negative or absurd time: {counted(len(names), 'row')}, starting with {names[0]}. "
        "The total may be too low. Check the timer, and record again."
    )
    return Finding("impossible-sample", "warning", message)
