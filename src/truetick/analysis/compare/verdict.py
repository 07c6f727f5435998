"""From pairs of processes to one of the four verdicts. Everything here is in log ratios."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, median, median_low
from typing import Literal

from truetick.analysis.compare.rounds import compared_rounds, neighbours_times
from truetick.analysis.intervals import (
    ALPHA,
    FEWEST_PAIRS,
    Interval,
    mean_and_spread,
    sequential_half_width,
    trimmed_mean,
)
from truetick.results.clock import Clock
from truetick.results.comparison import Verdict
from truetick.results.readings import Series

#: A change in one run of ten goes unseen in this many runs once in 200 times.
FEWEST_RUNS_FOR_SAME = 50
#: The interval leaves room for one unseen pair that is off by this many thresholds.
UNSEEN_PAIR = 2
#: Means are noisier than typical times. For `same`, their interval may reach this many thresholds.
MEAN_REACH = 2.5


@dataclass(frozen=True)
class Pair:
    """One piece of evidence: candidate over baseline, in two fresh processes."""

    typical: float
    #: The standard error of `typical` that the turns within the pair show.
    error: float
    mean: float
    #: On the side that had fewer.
    runs: int
    #: Each side's samples, as they were compared.
    times: tuple[list[float], list[float]] = field(default=([], []), compare=False, repr=False)
    #: Those of each side's long run, if it had one. They count only toward percentiles.
    loops: tuple[list[float], list[float]] = field(default=([], []), compare=False, repr=False)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    #: Of the statistic that the verdict rests on.
    interval: Interval
    basis: Literal["typical", "mean"]
    typical: Interval
    mean: Interval
    #: More pairs would not change the answer, or usefully sharpen it.
    settled: bool


def summarise_pair(
    baseline: Sequence[Series], candidate: Sequence[Series], clocks: Sequence[list[Clock]]
) -> Pair | None:
    """From each side's turns. None if no turn has a neighbour with a time above zero."""
    ratios = []
    totals, runs = [0.0, 0.0], [0, 0]
    kept: tuple[list[float], list[float]] = [], []
    for turns in compared_rounds(baseline, candidate, clocks):
        times = neighbours_times(turns, clocks)
        # Halfway between two runs, one slow run would count. The lower one is fair between equal turns.
        middle = median_low if len(times[0]) == len(times[1]) else median
        levels = [(middle(values) or fmean(values)) if values else 0 for values in times]
        if min(levels) > 0:
            ratios.append(math.log(levels[1] / levels[0]))
            for side in (0, 1):
                totals[side] += math.fsum(times[side]) * turns[side].batch
                runs[side] += len(times[side]) * turns[side].batch
                kept[side].extend(times[side])
    if not ratios:
        return None
    typical, error = trimmed_mean(ratios)
    return Pair(typical, error, math.log((totals[1] / runs[1]) / (totals[0] / runs[0])), min(runs), kept)


def spread_of(pairs: Sequence[Pair]) -> float:
    """Between pairs. It cannot truly be less than the error within them, whatever a few pairs suggest."""
    _, between = mean_and_spread([pair.typical for pair in pairs])
    return max(between, median(pair.error for pair in pairs))


def judge(pairs: Sequence[Pair], threshold: float, alpha: float = ALPHA) -> Judgement:
    limit = math.log1p(threshold)
    count = len(pairs)
    spread = spread_of(pairs)
    unseen = UNSEEN_PAIR * limit
    typical = Interval(fmean(p.typical for p in pairs), sequential_half_width(count, spread, unseen, alpha))
    mean_centre, mean_spread = mean_and_spread([pair.mean for pair in pairs])
    mean = Interval(mean_centre, sequential_half_width(count, max(spread, mean_spread), unseen, alpha))

    def directed(interval: Interval, basis: Literal["typical", "mean"], settled: bool) -> Judgement:
        return Judgement(
            "slower" if interval.centre > 0 else "faster", interval, basis, typical, mean, settled
        )

    if typical.excludes(0) and not typical.within(limit) and not gain_is_in_doubt(typical, mean, limit):
        return directed(typical, "typical", _sharp_enough(typical, limit))
    if tail_changed(typical, mean, threshold) and mean.excludes(0):
        return directed(mean, "mean", mean.half_width <= max(limit, abs(mean.centre) / 2))
    tail_agrees = abs(mean.centre) <= limit and mean.within(MEAN_REACH * limit)
    same = typical.within(limit) and tail_agrees and sum(p.runs for p in pairs) >= FEWEST_RUNS_FOR_SAME
    return Judgement("same" if same else "undecided", typical, "typical", typical, mean, same)


def gain_is_in_doubt(typical: Interval, mean: Interval, limit: float) -> bool:
    """Work is not `faster` while its slow runs may cost more than the others gain."""
    return typical.centre < 0 and mean.centre > limit


def tail_changed(typical: Interval, mean: Interval, threshold: float) -> bool:
    """The mean moved apart from the typical run, by more than the threshold and more than chance."""
    gap = abs(mean.centre - typical.centre)
    return gap > math.log1p(threshold) and gap > math.hypot(mean.half_width, typical.half_width)


def _sharp_enough(interval: Interval, limit: float) -> bool:
    """Its half-width is under the threshold, or under a tenth of the change."""
    return interval.half_width <= max(limit, -math.expm1(-abs(interval.centre)) / 10)


def smallest_change(count: int, spread: float) -> float:
    """The change that `count` pairs find about nine times in ten, with the threshold set to it."""
    if count < FEWEST_PAIRS:
        return math.inf
    # The estimate must clear the half-width, with room for the unseen pair, by 1.28 standard errors.
    change = half_width = sequential_half_width(count, spread)
    for _ in range(20):
        change = math.hypot(half_width, UNSEEN_PAIR * change / count) + 1.28 * spread / math.sqrt(count)
    return math.expm1(change)
