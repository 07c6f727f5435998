"""Holds a change against a limit. The typical run and the mean must both stay under it."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from truetick.analysis.intervals import Interval
from truetick.analysis.verdict import FEWEST_RUNS_FOR_SAME, Judgement, Pair
from truetick.results.comparison import Change, Sides
from truetick.results.gate import Gate, GateOutcome
from truetick.results.quantities import counted
from truetick.results.readings import pooled_samples

#: The chance of any false regression in a whole suite.
FALSE_ALARM_RATE = 0.05
#: What runs three times as slow can add to the mean, times the number of runs that miss them once in 200.
_UNSEEN_TAIL = 2 * math.log(200)


def alpha_for(comparisons: int) -> float:
    """Bonferroni's bound, which holds however the entries' noise is related.

    Each has two intervals, and only one end of each can raise a false alarm, so they count as one.
    """
    return FALSE_ALARM_RATE / max(1, comparisons)


def judge_gate(judgement: Judgement, pairs: Sequence[Pair], limit: float, alpha: float) -> Gate:
    bar, runs = math.log1p(limit), sum(pair.runs for pair in pairs)
    typical, mean = judgement.typical, judgement.mean

    def gate(outcome: GateOutcome, interval: Interval, outlook: str | None = None) -> Gate:
        basis: Literal["typical", "mean"] = "typical" if interval is typical else "mean"
        return Gate(
            outcome=outcome,
            limit=limit,
            basis=basis,
            ratio=math.exp(interval.centre),
            low=_ratio(interval.low, interval),
            high=_ratio(interval.high, interval),
            confidence=1 - alpha,
            outlook=outlook,
        )

    for interval in (typical, mean):
        if interval.low > bar:
            return gate("regressed", interval)
    if _ratio(typical.high, typical) is None:
        were = counted(len(pairs), "pair")
        return gate("undecided", typical, f"{were} gave no interval. Allow more time.")
    if typical.high > bar:
        return gate("undecided", typical, f"The interval holds the limit. {_advice(typical, bar)}")
    if mean.high > bar:
        reason = "The typical run is under the limit, but the mean, which the slow runs move, may not be."
        return gate("undecided", mean, f"{reason} {_advice(mean, bar)}")
    if not _enough_runs(runs, bar - mean.high):
        return gate("undecided", typical, _too_few(runs))
    return gate("passed", typical)


def gate_recordings(change: Change, sides: Sides, limit: float) -> Gate:
    """Files have no pairs, and can get no more runs. Their mean is taken at its face value."""
    gate = Gate(
        outcome="undecided",
        limit=limit,
        basis=change.basis,
        ratio=change.ratio,
        low=change.low,
        high=change.high,
    )
    old, new = (
        pooled_samples((turn for process in side.processes for turn in process.turns), side.subject.clocks)
        for side in (sides.baseline, sides.candidate)
    )
    runs = min(len(old), len(new))
    if change.low is None or change.high is None:
        gate.outlook = change.outlook or "The files support no interval. Record more runs."
    elif change.low > 1 + limit:
        gate.outcome = "regressed"
    elif change.high > 1 + limit:
        gate.outlook = "The interval holds the limit. Record more runs."
    elif not runs:
        gate.outlook = "The files hold no times of whole runs, so a change in the slow ones cannot be seen."
    elif (mean := fmean(new) / fmean(old)) > 1 + limit:
        gate.outlook = (
            f"The typical run is under the limit, but the mean reads {mean - 1:+.1%}. Record more runs."
        )
    elif not _enough_runs(runs, math.log((1 + limit) / max(mean, change.high))):
        gate.outlook = _too_few(runs)
    else:
        gate.outcome = "passed"
    return gate


def _ratio(bound: float, interval: Interval) -> float | None:
    # Just above the fewest pairs, an interval can be finite and yet span more than a float does.
    return math.exp(bound) if interval.half_width < math.log(1e6) else None


def _enough_runs(runs: int, room: float) -> bool:
    """Fewer will do where slow runs that went unseen could not use up the `room` under the limit."""
    return runs >= FEWEST_RUNS_FOR_SAME or math.log1p(_UNSEEN_TAIL / runs) <= room


def _too_few(runs: int) -> str:
    return (
        f"The typical run is under the limit, but {counted(runs, 'run')} a side cannot rule out a change "
        f"in the slow ones: that takes {FEWEST_RUNS_FOR_SAME}."
    )


def _advice(interval: Interval, bar: float) -> str:
    gap = abs(interval.centre - bar)
    if interval.half_width > 10 * gap:
        return "It reads too near the limit for a little more time to help."
    return "More time or a quieter machine should decide it."
