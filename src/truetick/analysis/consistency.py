"""Finds where a saved summary clearly contradicts its own readings.

Releases differ in which turns they compare and what they subtract, so no comparison is estimated again. Its
figures need only lie where some such method could have put them, and `undecided` fits any interval.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, median_high

from truetick import __version__
from truetick.analysis.operators.accounting import break_down, run_lengths, used_runs
from truetick.errors import UsageError
from truetick.quantities import Unit, format_time
from truetick.results.bisection import Bisection
from truetick.results.comparison import Change, Comparison, Side, Sides
from truetick.results.document import Document, Finding
from truetick.results.measurement import Measurement
from truetick.results.profile import Profile
from truetick.results.readings import samples
from truetick.results.searches.tuning import Tuning
from truetick.results.suite import Check, Suite

#: Shares of a figure and of a limit, for a tool that rounds the numbers as it copies a file.
_ROUNDING, _LIMIT_ROUNDING = 0.01, 0.001
#: The factor by which a comparison's figure may lie beyond the range of its turns.
_SLACK = 1.25


def require_consistent(result: Document, name: str) -> None:
    """A later release may define a figure in a way that this one cannot know, so its file gets a warning."""
    contradiction = next(_contradictions(result), None)
    if contradiction is None:
        return
    if not _is_later(result.truetick):
        raise UsageError(
            f"{name} contradicts itself: {contradiction}. The file was probably edited or damaged. "
            "Use the original, or measure again."
        )
    message = (
        f"The summary of {name} cannot be confirmed: {contradiction}. The file was saved by truetick "
        f"{result.truetick}, which may compute that differently. Upgrade truetick to check it."
    )
    result.findings.insert(0, Finding("unconfirmed-summary", "warning", message))


def _is_later(release: str | None) -> bool:
    from packaging.version import InvalidVersion, Version  # A sound file does without it.

    try:
        return Version(release or "") > Version(__version__)
    except InvalidVersion:
        return False


def _contradictions(result: Document) -> Iterator[str]:
    """Each is a clause for a message."""
    if isinstance(result, Measurement):
        yield from _in_measurement(result)
    elif isinstance(result, Profile):
        yield from _in_profile(result)
    elif isinstance(result, Comparison):
        for change, sides in zip(result.summary.comparisons, result.sides, strict=True):
            yield from _in_verdict(change)
            yield from _in_metrics(change)
            yield from _in_estimate(change, sides)
    elif isinstance(result, Suite):
        for part in result.results:
            yield from _contradictions(part)
        if result.summary.check:
            yield from _in_check(result.summary.check, result)
    elif isinstance(result, Tuning):
        yield from _in_tuning(result)
    elif isinstance(result, Bisection):
        for part in result.comparisons:
            yield from _contradictions(part)
        yield from _in_bisection(result)


def _differing(what: str, stated: float | None, found: float | None, unit: Unit) -> Iterator[str]:
    if stated is not None and found is not None and not math.isclose(stated, found, rel_tol=_ROUNDING):
        yield f"{what} is {format_time(stated, unit)}, but the readings give {format_time(found, unit)}"


def _in_measurement(result: Measurement) -> Iterator[str]:
    stated, name = result.summary, result.subject.label
    if not any(process.turns for process in result.processes):
        return  # Another tool's own figures come with no readings.
    from truetick.analysis.samples.latency import summarise_latency  # A profile does without numpy.

    found = summarise_latency(result.processes, result.subject.clocks)
    if found is None or found.unit != stated.unit:
        yield f"{name} has no valid reading in {stated.unit}"
        return
    for figure in ("median", "mean", "min", "max", "p90", "p99"):
        values = getattr(stated, figure), getattr(found, figure)
        yield from _differing(f"the {figure} of {name}", *values, found.unit)
    if not _overlaps(stated.low, stated.high, found.median, found.median):
        yield f"the median of {name} lies outside its interval"


def _in_profile(result: Profile) -> Iterator[str]:
    stated, unit = result.summary, result.trace.clock.unit
    if not used_runs(result.trace) or stated.unit != unit:
        yield f"the trace has no run in {stated.unit}"
        return
    found = break_down(result.trace)
    yield from _differing("the total time", stated.total, found.total, unit)
    times = {row.label: row.time for row in found.operators}
    for row in stated.operators:
        yield from _differing(f"the time of {row.label}", row.time, times.get(row.label), unit)


def _in_verdict(change: Change) -> Iterator[str]:
    """No rounding takes an interval across 1, so `slower` and `faster` get no slack."""
    same = 1 + change.threshold + _LIMIT_ROUNDING
    allowed = {"slower": (1, math.inf), "faster": (0, 1), "same": (1 / same, same)}
    if change.verdict in allowed and not _lies_in(
        change.low, change.ratio, change.high, *allowed[change.verdict]
    ):
        yield f"the verdict on {change.title} is `{change.verdict}`, which its interval does not support"
    if (gate := change.gate) and not gate.metric:
        bar = 1 + gate.limit
        allowed = {"passed": (0, bar + _LIMIT_ROUNDING), "regressed": (bar - _LIMIT_ROUNDING, math.inf)}
        if gate.outcome in allowed and not _lies_in(gate.low, gate.ratio, gate.high, *allowed[gate.outcome]):
            yield f"the gate on {change.title} is `{gate.outcome}`, which its interval does not support"


def _in_metrics(change: Change) -> Iterator[str]:
    for metric in change.metrics or ():
        what = f"the {metric.label} of {change.title}"
        if metric.verdict in ("worse", "better") and (metric.low or 1) < 1 < (metric.high or 1):
            yield f"{what} is `{metric.verdict}`, which its interval does not support"
        worse_by = metric.ratio - 1 if metric.grows_as_it_worsens else 1 - metric.ratio
        for gate in (gate for gate in change.all_gates if gate.metric == metric.name):
            if gate.outcome == "passed" and worse_by > gate.limit + _LIMIT_ROUNDING:
                yield f"the gate on {what} is `passed`, but the change is past its limit"


def _in_estimate(change: Change, sides: Sides) -> Iterator[str]:
    ranges = []
    for side, stated in (
        (sides.baseline, change.baseline_median),
        (sides.candidate, change.candidate_median),
    ):
        least, most = _range_of(side, with_traces=not change.pairs)
        if stated is not None and not least / _SLACK <= stated <= most * _SLACK:
            given, low, high = (format_time(time, change.unit) for time in (stated, least, most))
            yield f"the median of {side.subject.label} is {given}, but the readings give {low} to {high}"
        ranges.append((least, most))
    (old_least, old_most), (new_least, new_most) = ranges
    if old_least > 0 and not _overlaps(
        change.low or change.ratio,
        change.high or change.ratio,
        new_least / old_most / _SLACK,
        new_most / old_least * _SLACK,
    ):
        yield f"the ratio of {change.title} is {change.ratio:.3g}, which the readings rule out"


def _range_of(side: Side, with_traces: bool) -> tuple[float, float]:
    """The median and the mean of any choice of turns lie within it, with or without waits for a core."""
    turns: list[tuple[Sequence[float], float]] = [
        (samples(turn, side.subject.clocks), (turn.waited_ns or 0) / turn.batch)
        for process in side.processes
        for turn in process.turns
    ]
    turns += [(run_lengths(trace), 0) for trace in side.traces if with_traces]
    turns = [(times, waited) for times, waited in turns if times]
    least = min((min(*times, fmean(times) - waited / len(times)) for times, waited in turns), default=0)
    return max(0, least), max((max(median_high(times), fmean(times)) for times, _ in turns), default=math.inf)


def _in_check(check: Check, suite: Suite) -> Iterator[str]:
    for entry in check.entries:
        if entry.result is not None and entry.result not in range(len(suite.results)):
            yield f"the result of {entry.name} is missing"
        elif entry.result is not None and isinstance(part := suite.results[entry.result], Comparison):
            gates = [entry.gate, *(change.gate for change in part.summary.comparisons)]
            if entry.outcome == "passed" and any(gate and gate.outcome != "passed" for gate in gates):
                yield f"{entry.name} is `passed`, but its gate is not"
        if check.outcome == "passed" and entry.outcome in ("regressed", "failed"):
            yield f"the check is `passed`, but {entry.name} is `{entry.outcome}`"


def _in_tuning(result: Tuning) -> Iterator[str]:
    summary, winner = result.summary, result.winner
    for part in result.comparisons:
        yield from _contradictions(part)
    if not summary.candidates or summary.offer not in (None, *range(len(summary.candidates))):
        yield "a candidate is missing"
    whole = [place for place, part in enumerate(result.comparisons) if part.summary.comparisons]
    for candidate in summary.candidates:
        if candidate.comparison not in (None, *whole):
            yield f"the comparison of {candidate.label} is missing"
    if summary.best != (winner.settings if winner else {}):
        yield "the best settings are not those of the best candidate"
    if summary.outcome == "improved":
        place = winner.comparison if winner else None
        change = None if place is None else result.comparisons[place].summary.comparisons[0]
        if not (change and change.leading_verdict == "faster"):
            yield "no comparison shows the gain of the best settings"
        elif not math.isclose(summary.ratio, change.leading.ratio, rel_tol=_ROUNDING):
            yield f"the best ratio is {summary.ratio:.3g}, but it measured {change.leading.ratio:.3g}"


def _in_bisection(result: Bisection) -> Iterator[str]:
    for search in result.searches:
        yield from _in_verdict(search.ends)
    for step in (*result.summary.culprits, *result.summary.fixes):
        if step.comparison not in range(len(result.comparisons)):
            yield f"the comparison of {step.bad} is missing"
            continue
        for change in result.comparisons[step.comparison].summary.comparisons:
            measured = change.leading
            if not _overlaps(measured.low, measured.high, step.ratio, step.ratio):
                yield f"the ratio of {step.bad} is {step.ratio:.3g}, but it measured {measured.ratio:.3g}"


def _lies_in(low: float | None, ratio: float, high: float | None, least: float, most: float) -> bool:
    return least <= (low or ratio) and (high or ratio) <= most


def _overlaps(low: float | None, high: float | None, least: float, most: float) -> bool:
    """An end that is None is open."""
    return (low is None or low <= most * (1 + _ROUNDING)) and (
        high is None or high >= least * (1 - _ROUNDING)
    )
