"""Finds what contradicts itself in a result of any kind. Each contradiction is a clause."""

import math
from collections.abc import Iterator
from statistics import median
from typing import get_args

from truetick.analysis.consistency.changes import in_change, in_claims, in_gate
from truetick.analysis.operators.accounting import break_down, used_runs
from truetick.errors import UsageError
from truetick.quantities import format_amount
from truetick.results.bisection import Bisection
from truetick.results.checkup import Checkup
from truetick.results.comparison import Comparison
from truetick.results.document import Document
from truetick.results.measurement import Measurement
from truetick.results.profile import Profile
from truetick.results.readings import pooled_samples, samples, timed_samples
from truetick.results.suite import Check, EntryOutcome, Suite

#: For a tool that rounds the numbers as it copies a file.
_ROUNDING = 0.002


def require_consistent(result: Document, source: str) -> None:
    """`source` names the file in the message."""
    for contradiction in _in(result):
        raise UsageError(
            f"{source} contradicts itself: {contradiction}. It was edited or damaged after it was saved. "
            "Use the original, or measure again."
        )


def _in(result: Document) -> Iterator[str]:
    if isinstance(result, Measurement):
        yield from _in_measurement(result)
    elif isinstance(result, Profile):
        yield from _in_profile(result)
    elif isinstance(result, Comparison):
        for change, sides in zip(result.summary.comparisons, result.sides, strict=True):
            yield from in_change(change, sides)
    elif isinstance(result, Suite):
        yield from _differing("count of results", result.summary.measured, len(result.results), "")
        for part in result.results:
            yield from _in(part)
        if result.summary.check:
            yield from _in_check(result.summary.check, result)
    elif isinstance(result, Bisection):
        yield from _in_bisection(result)
    elif isinstance(result, Checkup):
        yield from _in_checkup(result)


def _differing(
    what: str, stated: float | None, found: float | None, unit: str, slack: float = 0
) -> Iterator[str]:
    """A figure that either lacks is no contradiction: releases differ in which they give."""
    if stated is None or found is None:
        return
    if not math.isclose(stated, found, rel_tol=_ROUNDING if unit else 0, abs_tol=slack):
        one, other = (format_amount(value, unit) if unit else f"{value:,}" for value in (stated, found))
        yield f"the {what} is given as {one}, but the readings give {other}"


def _in_measurement(result: Measurement) -> Iterator[str]:
    stated, name = result.summary, result.subject.label
    if not any(process.turns for process in result.processes):
        return  # As for another tool's own figures.
    from truetick.analysis.samples.latency import summarise_latency  # A profile does without numpy.

    found = summarise_latency(result.processes, result.subject.clocks)
    if found is None or found.unit != stated.unit:
        yield f"{name} has no valid reading in {stated.unit}"
        return
    for figure in ("median", "mean", "min", "max", "p90", "p99"):
        yield from _differing(
            f"{figure} of {name}", getattr(stated, figure), getattr(found, figure), found.unit
        )
    yield from _differing(f"count of samples of {name}", stated.count, found.count, "")
    values = {metric.name: metric.value for metric in found.all_metrics()}
    for metric in stated.all_metrics():
        yield from _differing(
            f"{metric.label} of {name}", metric.value, values.get(metric.name), metric.unit or " "
        )
    for time in ("wall", "device", "enqueue") if stated.device and found.device else ():
        times = getattr(stated.device, time), getattr(found.device, time)
        yield from _differing(f"{time} time of {name}", *times, "ns")
    slack = _ROUNDING * found.max
    if any(not found.min - slack <= mode.median <= found.max + slack for mode in stated.modes):
        yield f"a mode of {name} lies outside its readings"
    if stated.low is not None and stated.high is not None:
        if not stated.low <= found.median * (1 + _ROUNDING) or stated.high < found.median * (1 - _ROUNDING):
            yield f"the interval of {name} does not hold its median"
        elif stated.high < stated.low * math.exp(_least_width(result)) * (1 - _ROUNDING):
            yield f"the interval of {name} is narrower than its processes allow"


def _least_width(result: Measurement) -> float:
    """In log time: two standard errors, which is about half of what any 95% interval takes."""
    times = (pooled_samples(process.turns, result.subject.clocks) for process in result.processes)
    logs = [math.log(level) for each in times if each and (level := median(each)) > 0]
    if len(logs) < 2:
        return 0
    centre = sum(logs) / len(logs)
    return 2 * math.sqrt(sum((value - centre) ** 2 for value in logs) / (len(logs) - 1) / len(logs))


def _in_profile(result: Profile) -> Iterator[str]:
    stated, unit = result.summary, result.trace.clock.unit
    if not used_runs(result.trace) or stated.unit != unit:
        yield f"its trace has no run in {stated.unit}"
        return
    found = break_down(result.trace)
    slack = _ROUNDING * found.total
    yield from _differing("count of runs", stated.runs, found.runs, "")
    for figure in ("total", "median", "unattributed", "overlap", "before", "between", "after"):
        yield from _differing(f"{figure} time", getattr(stated, figure), getattr(found, figure), unit, slack)
    operators = [{row.name: row.time for row in each.operators} for each in (stated, found)]
    types = [{row.type: row.time for row in each.types} for each in (stated, found)]
    for given, true in (operators, types) if stated.types else (operators,):
        for name in given | true:
            yield from _differing(f"time of {name}", given.get(name, 0), true.get(name, 0), unit, slack)
    if plain := timed_samples(result.processes, result.subject.clocks):
        yield from _differing("latency", stated.latency, median(plain), unit)


def _in_checkup(result: Checkup) -> Iterator[str]:
    from truetick.analysis.samples.fitness import noise_of

    stated, sides = result.summary, (result.sides.baseline, result.sides.candidate)
    turns = [samples(t, side.subject.clocks) for side in sides for p in side.processes for t in p.turns]
    if any(time > 0 for turn in turns for time in turn):
        run_noise, drift = noise_of(turns)
        yield from _differing("noise of runs", 100 * stated.run_noise, 100 * run_noise, "%")
        yield from _differing("drift", 100 * stated.drift, 100 * drift, "%")


def _in_check(check: Check, suite: Suite) -> Iterator[str]:
    for entry in check.entries:
        if entry.result is not None and not 0 <= entry.result < len(suite.results):
            yield f"the result of {entry.name} is not there"
            continue
        part = None if entry.result is None else suite.results[entry.result]
        gates = [change.gate for change in part.summary.comparisons] if isinstance(part, Comparison) else []
        if entry.gate:
            yield from in_gate(entry.gate, entry.name)
            if gates and entry.gate not in gates:
                yield f"the gate of {entry.name} is not that of its comparison"
        judged = {gate.outcome for gate in (entry.gate, *gates) if gate}
        if entry.outcome in ("passed", "regressed") and judged != {entry.outcome}:
            yield f"{entry.name} is said to have {entry.outcome}, which its gate does not say"
    worst = min((entry.outcome for entry in check.entries), key=get_args(EntryOutcome).index, default=None)
    if worst not in (None, check.outcome):
        yield f"the check's outcome is {check.outcome}, but that of its worst entry is {worst}"


def _in_bisection(result: Bisection) -> Iterator[str]:
    summary = result.summary
    for part in result.comparisons:
        yield from _in(part)
    for search in result.searches:
        yield from in_claims(search.ends)
    if (summary.outcome == "found") != bool(summary.culprits):
        yield f"its outcome is {summary.outcome}, which does not fit its list of culprits"
    for step in (*summary.culprits, *summary.fixes):
        if not 0 <= step.comparison < len(result.comparisons):
            yield f"the comparison of {step.bad} is not there"
            continue
        for change in result.comparisons[step.comparison].summary.comparisons:
            for end in ("ratio", "low", "high"):
                yield from _differing(f"{end} of {step.bad}", getattr(step, end), getattr(change, end), "x")
