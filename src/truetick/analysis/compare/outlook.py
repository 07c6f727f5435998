"""Why a comparison or a gate is undecided, and how much time would decide it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from truetick.analysis.compare.verdict import (
    FEWEST_RUNS_FOR_SAME,
    MEAN_REACH,
    UNSEEN_PAIR,
    Pair,
    gain_is_in_doubt,
    judge,
)
from truetick.analysis.intervals import Interval, fewest_values, sequential_half_width
from truetick.quantities import counted, format_percent

_MOST_PAIRS_FORESEEN = 2000
#: A few pairs give only a rough spread and centre, so advice allows for more than they suggest.
_MARGIN = 2.5
#: Of the pairs' time. Beyond it, loading is named as what the time went to.
_MOSTLY = 0.6


@dataclass(frozen=True)
class Spending:
    """What a comparison's time went to, in seconds."""

    spent: float
    allowed: float
    loading: float
    #: What a pair takes when the budget does not cut it short.
    pair: float
    #: For the long run, which `same`, `faster` and a pass need.
    long_run: float = 0
    #: The option that its time is a share of, and how many comparisons share it.
    option: str = "--max-time"
    sharers: int = 1
    fixed_runs: bool = False

    def advice(self, pairs: int) -> str:
        """For a comparison that should take about that many."""
        if self.fixed_runs:
            return "Leave out --runs, so that measuring goes on until the answer is clear."
        if pairs >= _MOST_PAIRS_FORESEEN:
            return "More time is unlikely to help. Use a quieter machine, or a larger threshold or limit."
        needed = _MARGIN * pairs * self.pair + 2 * self.long_run
        seconds = max(1, self.sharers * max(needed, 2 * self.spent, 2 * self.allowed))
        step = 10 ** math.floor(math.log10(seconds))
        loading = f"Loading took {self.loading:.1f} s of the {self.spent:.1f} s spent. "
        advice = f"Try {self.option} {math.ceil(seconds / step) * step}s."
        return loading + advice if self.loading > _MOSTLY * self.spent >= 1 else advice


def outlook(pairs: Sequence[Pair], threshold: float, alpha: float) -> tuple[str, int]:
    """Why there is no verdict yet, and how many pairs should give one."""
    judgement, count = judge(pairs, threshold, alpha), len(pairs)
    limit, runs = math.log1p(threshold), sum(pair.runs for pair in pairs)
    typical, mean, within = judgement.typical, judgement.mean, format_percent(threshold)

    def pairs_for(interval: Interval, half_width: float) -> int:
        return pairs_until(interval, count, half_width, threshold, alpha)

    if not typical.bounded:
        fewest = fewest_values(alpha)
        return f"An interval needs at least {fewest} pairs of processes, and only {count} ran.", fewest + 3
    if gain_is_in_doubt(typical, mean, limit) and typical.excludes(0):
        return (
            "The typical run is faster, but the slowest runs may have got worse "
            f"(the mean changed by {mean.as_percentages()})."
        ), pairs_for(mean, mean.centre)
    if not typical.within(limit):
        change = abs(typical.centre)
        # An estimate that is within its own error may shrink, and the harder verdict be the true one.
        sought = max(change - typical.half_width / 3, limit / 2)
        return f"The change could be zero, or over {within}.", pairs_for(typical, sought)
    if runs < FEWEST_RUNS_FOR_SAME:
        return (
            f"The typical run is within {within}, but {counted(runs, 'run')} a side are too "
            f"few to rule out a change in the slowest runs. That needs {FEWEST_RUNS_FOR_SAME}."
        ), count + 5
    change = abs(mean.centre)
    return (
        f"The typical run is within {within}, but the slowest runs may have changed "
        f"(the mean changed by {mean.as_percentages()})."
    ), pairs_for(mean, change if change > limit else MEAN_REACH * limit - change)


def pairs_until(interval: Interval, count: int, half_width: float, threshold: float, alpha: float) -> int:
    """How many pairs narrow an interval, which now has `count`, to `half_width`."""
    if not interval.bounded:
        return fewest_values(alpha) + 3
    unseen = UNSEEN_PAIR * math.log1p(threshold)
    own = math.sqrt(max(0, interval.half_width**2 - (unseen / count) ** 2))
    spread = own / sequential_half_width(count, 1, alpha=alpha)
    foreseen = range(count + 1, _MOST_PAIRS_FORESEEN)
    enough = (n for n in foreseen if sequential_half_width(n, spread, unseen, alpha) < half_width)
    return next(enough, _MOST_PAIRS_FORESEEN)
