"""Holds a change against a limit. The typical run and the mean must both stay under it."""

import math
from collections.abc import Sequence

from truetick.analysis.compare.verdict import FEWEST_RUNS_FOR_SAME, Judgement, Pair
from truetick.quantities import counted
from truetick.results.comparison import Change, Estimate, Side, Sides
from truetick.results.gate import Gate, GateOutcome
from truetick.results.readings import timed_samples

#: The chance of any false regression in a whole suite.
FALSE_ALARM_RATE = 0.05
#: What runs three times as slow can add to the mean, times the number of runs that miss them once in 200.
UNSEEN_TAIL = 2 * math.log(200)
#: Why a gate is undecided.
NO_INTERVAL = "Too little was measured to give an interval."
EITHER_SIDE = "The change could be under the limit, or over it."


def alpha_for(comparisons: int) -> float:
    """Bonferroni's bound, which holds however the entries' noise is related.

    Each has two intervals, and only one end of each can raise a false alarm, so they count as one.
    """
    return FALSE_ALARM_RATE / max(1, comparisons)


def judge_gate(judgement: Judgement, pairs: Sequence[Pair], limit: float, alpha: float) -> Gate:
    runs = sum(pair.runs for pair in pairs)
    gate = _decide(judgement.typical.as_ratio(), judgement.mean.as_ratio(), runs, limit)
    gate.confidence = 1 - alpha
    return gate


def gate_recordings(change: Change, sides: Sides, limit: float) -> Gate:
    """For files, which have no pairs."""
    typical = change.typical or Estimate(change.ratio, change.low, change.high)
    runs = min(_runs_in(sides.baseline), _runs_in(sides.candidate))
    gate = _decide(typical, change.mean, runs, limit)
    gate.outlook = gate.outlook and f"{gate.outlook} Record the times of more runs."
    return gate


def _decide(typical: Estimate, mean: Estimate | None, runs: int, limit: float) -> Gate:
    def gate(outcome: GateOutcome, estimate: Estimate, reason: str | None = None) -> Gate:
        return Gate(
            outcome=outcome,
            limit=limit,
            basis="typical" if estimate is typical else "mean",
            ratio=estimate.ratio,
            low=estimate.low,
            high=estimate.high,
            outlook=reason,
        )

    bar, under = 1 + limit, "The typical run is under the limit, but"
    for estimate in (typical, mean):
        if estimate and estimate.low and estimate.low > bar:
            return gate("regressed", estimate)
    if typical.high is None:
        return gate("undecided", typical, NO_INTERVAL)
    if typical.high > bar:
        return gate("undecided", typical, EITHER_SIDE)
    if mean is None or mean.high is None or mean.high > bar:
        return gate("undecided", mean or typical, f"{under} the slowest runs may put the mean over it.")
    # Fewer runs will do where slow ones that went unseen could not use up the room under the limit.
    if runs < FEWEST_RUNS_FOR_SAME and mean.high * (1 + UNSEEN_TAIL / max(runs, 1)) > bar:
        reason = f"{counted(runs, 'run')} a side cannot rule out a change in the slowest runs"
        return gate("undecided", typical, f"{under} {reason}. That needs {FEWEST_RUNS_FOR_SAME}.")
    return gate("passed", typical)


def _runs_in(side: Side) -> int:
    samples = timed_samples(side.processes, side.subject.clocks)
    return len(samples) or sum(len(trace.runs) for trace in side.traces)
