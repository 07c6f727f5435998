"""Intervals for a percentile of single runs, and for the ratio of two.

A value is plausible as the p99 if about one run in a hundred lies above it. Two tests judge "about", and
passing either is enough. One treats the runs as independent. The other counts only processes as independent,
so it holds when slow runs come in bursts.
"""

import math
from collections.abc import Sequence

import numpy as np

from truetick.analysis.intervals import sequential_half_width
from truetick.results.values import Array

#: An end that the runs do not bound is 0 or infinite.
Ends = tuple[float, float]
_MOST_TRIED = 400
_PARTS = 5
#: Added to the limit on the log likelihood ratio, because the interval is looked at after every process.
_FOR_REPEATED_LOOKS = 0.7


class _Ranking:
    """All runs of one side, slowest first, each with its process."""

    def __init__(self, processes: Sequence[Array]) -> None:
        self.sizes = np.array([len(times) for times in processes])
        self.count = int(self.sizes.sum())
        # Equal times, as from an emulator, must not all fall to one process.
        places = np.concatenate([np.arange(size) / size for size in self.sizes])
        times = np.concatenate(processes)
        order = np.lexsort((places, -times))
        self.times = times[order]
        self._owners = np.repeat(np.arange(len(processes)), self.sizes)[order]

    def by_process(self, slowest: Array) -> Array:
        """For each number of slowest runs, a row of how many of them each process has."""
        owners = self._owners[: slowest.max()]
        ranks = (np.flatnonzero(owners == process) for process in range(len(self.sizes)))
        return np.column_stack([np.searchsorted(own, slowest) for own in ranks])


def percentile_ends(processes: Sequence[Array], quantile: float, alpha: float) -> Ends:
    runs, tail = _Ranking(processes), 1 - quantile
    above = np.unique(np.geomspace(1, runs.count + 1, _MOST_TRIED).round().astype(int) - 1)
    surplus = runs.by_process(above) - tail * runs.sizes
    fewer, more = _nearest_ruled_out(surplus, runs.sizes, _deviance(above, tail * runs.count), alpha)
    return (
        0 if more is None else float(runs.times[above[more] - 1]),
        math.inf if fewer is None else float(runs.times[above[fewer]]),
    )


def ratio_ends(baseline: Sequence[Array], candidate: Sequence[Array], quantile: float, alpha: float) -> Ends:
    """Process i of each side is a pair.

    Divided by the true ratio, the candidate's runs take half of the places among the slowest of both sides.
    """
    old, new, tail = _Ranking(baseline), _Ranking(candidate), 1 - quantile
    shares = np.linspace(0, 1, _MOST_TRIED)
    old_above = np.round(2 * tail * old.count * (1 - shares)).astype(int)
    new_above = np.round(2 * tail * new.count * shares).astype(int)
    surplus = new.by_process(new_above) / new.count - old.by_process(old_above) / old.count
    deviance = _deviance(old_above, tail * old.count) + _deviance(new_above, tail * new.count)
    fewer, more = _nearest_ruled_out(surplus, old.sizes + new.sizes, deviance, alpha)
    return (
        0 if more is None else float(new.times[new_above[more] - 1] / old.times[old_above[more]]),
        math.inf if fewer is None else float(new.times[new_above[fewer]] / old.times[old_above[fewer] - 1]),
    )


def has_a_longer_tail(baseline: Sequence[float], candidate: Sequence[float], factor: float) -> bool:
    """A hint from two loops: all through one, runs stood out by `factor` more than any in the other."""
    if min(len(baseline), len(candidate)) < _PARTS or min(np.median(baseline), np.median(candidate)) <= 0:
        return False
    bar = factor * max(baseline) / np.median(baseline)
    # Each part is held against its own median, since a loop that merely slows down has no tail.
    parts = np.array_split(np.array(candidate), _PARTS)
    return bool(sum(part.max() > bar * np.median(part) for part in parts) > _PARTS / 2)


def fewest_runs(quantile: float, alpha: float) -> int:
    """That bound a percentile from above, if slow runs come one at a time."""
    return math.ceil(_deviance_limit(alpha) / (1 - quantile))


def _nearest_ruled_out(
    surplus: Array, sizes: Array, deviance: Array, alpha: float
) -> tuple[int | None, int | None]:
    """The rows just before and after the plausible ones. `surplus` has a column for each process."""
    weights = sizes / sizes.sum()
    # A process with few runs counts for less than a whole one.
    count = round(1 / float(weights @ weights))
    reach = math.sqrt(count) * sequential_half_width(count, 1, alpha=alpha)
    if math.isinf(reach):
        return None, None
    total = surplus.sum(axis=1)
    error = np.sqrt(((surplus - np.outer(total, weights)) ** 2).sum(axis=1) * count / (count - 1))
    within_spread = abs(total) <= reach * error
    plausible = np.flatnonzero(within_spread | (deviance <= max(_deviance_limit(alpha), deviance.min())))
    before, after = int(plausible[0]) - 1, int(plausible[-1]) + 1
    return before if before >= 0 else None, after if after < len(deviance) else None


def _deviance(counts: Array, expected: float) -> Array:
    """The log likelihood ratio of Poisson counts."""
    return np.asarray(counts * np.log(np.maximum(counts, 1e-9) / expected) - counts + expected)


def _deviance_limit(alpha: float) -> float:
    return math.log(2 / alpha) + _FOR_REPEATED_LOOKS
