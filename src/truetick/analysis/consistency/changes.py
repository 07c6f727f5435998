"""Finds what contradicts itself in a comparison.

Releases differ in which turns they compare and how, so nothing is computed again. A figure need only lie
where some such procedure could have put it, and `undecided` fits any interval.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, median_high, median_low
from typing import NamedTuple

from truetick.analysis.operators.accounting import run_lengths
from truetick.catalog.metrics import METRICS
from truetick.quantities import format_time
from truetick.results.comparison import Change, Side, Sides
from truetick.results.gate import Gate
from truetick.results.readings import samples

#: As factors: beyond what the readings allow, and for a tool that rounds the numbers as it copies a file.
_SLACK, _ROUNDING = 1.05, 1.002
#: Of the turns at either end. No typical time rests on these alone.
_EXTREME = 0.1


class _Stretch(NamedTuple):
    """Some samples, with what their levels may be once any wait for a core is taken off."""

    size: int
    least_median: float
    median: float
    least_mean: float
    mean: float


def in_change(change: Change, sides: Sides) -> Iterator[str]:
    yield from in_claims(change)
    old, new = _turns(sides.baseline), _turns(sides.candidate)
    medians = change.baseline_median, change.candidate_median
    for side, turns, stated in zip((sides.baseline, sides.candidate), (old, new), medians, strict=True):
        # A file's side is measured by its profiled runs, where the other side has no others.
        traced = [] if change.pairs else [_stretch(run_lengths(trace)) for trace in side.traces]
        found = [turn for turn in (*(turn for process in turns for turn in process), *traced) if turn]
        if found and stated is not None:
            least, most = min(turn.least_median for turn in found), max(turn.median for turn in found)
            if not least / _SLACK <= stated <= most * _SLACK:
                given, usual = (
                    format_time(time, change.unit) for time in (stated, median_low(t.median for t in found))
                )
                yield f"the median of {side.subject.label} is given as {given}, but it read about {usual}"
    if change.pairs:
        ratios = _possible_ratios(old, new)
    else:
        ratios = [medians[1] / medians[0]] if medians[0] and medians[1] and change.basis == "typical" else []
    for claim in (change, change.gate if change.gate and not change.gate.metric and change.pairs else None):
        if claim and ratios:
            low, high = claim.low or claim.ratio, claim.high or claim.ratio
            if high < min(ratios) / _SLACK or low > max(ratios) * _SLACK:
                yield f"{change.title} has a ratio of {claim.ratio:.3g}, which its readings rule out"


def in_claims(change: Change) -> Iterator[str]:
    """Those that need no readings to be held against."""
    name, limit = change.title, (1 + change.threshold) * _ROUNDING
    if not _fits(change.verdict, change.low, change.high, limit):
        yield f"the verdict on {name} is `{change.verdict}`, which its interval does not show"
    basis = change.mean if change.basis == "mean" else change.typical
    ends = [(getattr(change, end), getattr(basis, end)) for end in ("ratio", "low", "high") if basis]
    if any(one and other and not 1 / _ROUNDING <= one / other <= _ROUNDING for one, other in ends):
        yield f"{name} is given two different estimates of one ratio"
    for metric in change.metrics or ():
        known = METRICS.get(metric.name)
        meant = {"worse": "slower", "better": "faster"} if known and known.better == "lower" else {}
        meant = meant or {"worse": "faster", "better": "slower"}
        if known and metric.verdict in meant and not _fits(meant[metric.verdict], metric.low, metric.high, 0):
            yield f"the {metric.label} of {name} is `{metric.verdict}`, which its interval does not show"
    if change.gate:
        yield from in_gate(change.gate, name)


def in_gate(gate: Gate, name: str) -> Iterator[str]:
    known = METRICS.get(gate.metric) if gate.metric else None
    if gate.outcome == "undecided" or (gate.metric and not known):
        return
    sign = -1 if known and known.better == "higher" else 1
    worse_by = [sign * (end - 1) for end in (gate.low, gate.high) if end is not None]
    slack = _ROUNDING - 1
    if gate.outcome == "passed":
        fits = bool(worse_by) and max(worse_by) <= gate.limit + slack
    else:
        fits = bool(worse_by) and min(worse_by) >= gate.limit - slack
    if not fits:
        yield f"{name} is said to have {gate.outcome}, which its interval and its limit do not show"


def _fits(verdict: str, low: float | None, high: float | None, limit: float) -> bool:
    low, high = low or 0, high or math.inf
    if verdict == "same":
        return low * limit >= 1 and high <= limit
    return {"slower": low >= 1, "faster": high <= 1}.get(verdict, True)


def _turns(side: Side) -> list[list[_Stretch | None]]:
    """By process."""
    clocks = side.subject.clocks
    return [
        [_stretch(samples(turn, clocks), (turn.waited_ns or 0) / turn.batch) for turn in process.turns]
        for process in side.processes
    ]


def _stretch(times: Sequence[float], waited: float = 0) -> _Stretch | None:
    if not times:
        return None
    mean, middle = fmean(times), median_low(times)
    least_mean = mean - waited / len(times) if waited < mean * len(times) else mean
    # The wait came off the slowest samples, which it cannot have brought below both of these.
    least_median = min(middle, max(middle - waited, min(least_mean, *times)))
    # A clock that is too coarse for the runs reads zero for most, and then the mean stands in.
    return _Stretch(len(times), least_median, median_high(times) if middle else max(times), least_mean, mean)


def _possible_ratios(old: list[list[_Stretch | None]], new: list[list[_Stretch | None]]) -> list[float]:
    """A ratio of typical runs or of means lies among these, whichever waits were taken off."""
    ratios = []
    for processes in zip(old, new, strict=False):
        rounds = [
            (a, b) for a, b in zip(*processes, strict=False) if a and b and min(a.mean, b.mean, a.median) > 0
        ]
        if not rounds:
            continue
        lows = sorted(b.least_median / a.median for a, b in rounds)
        highs = sorted(b.median / a.least_median if a.least_median > 0 else math.inf for a, b in rounds)
        cut = int(_EXTREME * len(rounds))
        (a_least, a_mean), (b_least, b_mean) = (
            [fmean(levels, [t.size for t in turns]) for levels in zip(*(t[-2:] for t in turns), strict=True)]
            for turns in zip(*rounds, strict=True)
        )
        ratios += [lows[cut], highs[-1 - cut], b_least / a_mean, b_mean / a_least]
    return ratios
