"""Finds the commits at which one series jumped. Everything here is in log ratios.

The series is cut into level stretches while a cut explains more than chance would. Each stretch is then
allowed a slope, so that a slow creep is not taken for a staircase.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from truetick.analysis.history.levels import Links
from truetick.results.values import Array

#: The chance that noise makes any cut in a series.
_FALSE_CUT = 0.005
#: A place whose chi-squared is within this of the best may be the true one, at 95% (Siegmund, 1988).
_AS_LIKELY = 7.35
#: In standard errors: how clear a jump must remain once slopes are allowed.
_CLEAR = 3.5
#: The links that it takes to see how much a series scatters.
_ENOUGH_LINKS = 30
_MOST_ROUNDS = 60


@dataclass(frozen=True)
class Jump:
    #: It came after the first commit, and no later than the second.
    good: int
    bad: int
    size: float
    error: float


def find_jumps(links: Links, threshold: float) -> tuple[list[Jump], Array]:
    """Those of at least `threshold`, and which links fit neither them nor the other links."""
    used, commits = np.flatnonzero(links.weights), links.commits()
    places = np.zeros(commits[-1] + 1, int)
    places[commits] = np.arange(len(commits))
    own = links.only(used)
    own = _with_scatter(replace(own, older=places[own.older], newer=places[own.newer]), threshold)
    fit = _search(own, len(commits), threshold)
    strays = np.zeros(len(links.weights), bool)
    strays[used] = fit.links.weights == 0
    if not fit.cuts.size:
        return [], strays
    spans = _placed(fit)
    sizes, errors = _sized(fit.links, np.array([best for _, best, _ in spans]), len(commits))
    jumps = [
        Jump(int(commits[first - 1]), int(commits[last]), size, error)
        for (first, _, last), size, error in zip(spans, sizes.tolist(), errors.tolist(), strict=True)
        if abs(size) >= max(threshold, _CLEAR * error)
    ]
    return jumps, strays


def _with_scatter(links: Links, threshold: float) -> Links:
    """Most commits change nothing, so the ratios of neighbours show what the stated errors left out."""
    weights = np.minimum(links.weights, (8 / threshold) ** 2)
    is_short = links.newer - links.older == 1
    if np.count_nonzero(is_short) >= _ENOUGH_LINKS:
        scores = links.changes[is_short] * np.sqrt(weights[is_short])
        weights /= max(1, 1.4826 * float(np.median(np.abs(scores - np.median(scores))))) ** 2
    return replace(links, weights=weights)


def _across(links: Links, values: Array, size: int) -> Array:
    """For a cut just before each commit, the sum of `values` over the links that cross it."""
    begun, ended = (np.bincount(ends + 1, values, size + 1) for ends in (links.older, links.newer))
    return np.cumsum(begun - ended)[:size]


class _Stretches:
    """The best fit of one level to each stretch between the cuts."""

    def __init__(self, links: Links, cuts: Array, size: int) -> None:
        self.links, self.cuts, self.size, count = links, cuts, size, len(cuts) + 1
        stretch = np.cumsum(np.bincount(cuts, minlength=size))
        self._old, self._new = old, new = stretch[links.older], stretch[links.newer]
        self._crosses = old != new
        weights = links.weights * self._crosses
        between = np.bincount(old * count + new, weights, count * count).reshape(count, count)
        between = between + between.T
        normal = np.diag(between.sum(0) + 1e-3) - between
        self._covariance = np.zeros((count, count))
        self._covariance[1:, 1:] = np.linalg.inv(normal[1:, 1:])
        pulls = weights * links.changes
        levels = self._covariance @ (np.bincount(new, pulls, count) - np.bincount(old, pulls, count))
        self.heights = np.diff(levels)
        self.residuals = links.changes - levels[new] + levels[old]

    def _variance(self, old: Array, new: Array) -> Array:
        covariance = self._covariance
        return np.asarray(covariance[old, old] + covariance[new, new] - 2 * covariance[old, new])

    def worth(self) -> Array:
        """What each cut explains, as chi-squared."""
        before = np.arange(len(self.cuts))
        return np.asarray(self.heights**2 / self._variance(before, before + 1))

    def strayness(self) -> Array:
        """What leaving out each link would explain."""
        weights = self.links.weights
        free = 1 - weights * self._variance(self._old, self._new)
        return np.asarray(weights * self.residuals**2 / np.maximum(free, 1e-4))

    def contested(self) -> Array:
        """The links that hold up a stretch which about as many stray links deny."""
        count, is_stray = len(self.cuts) + 1, self.links.weights == 0
        ends = np.concatenate([self._old, self._new])
        saw_no_change = is_stray & (np.abs(self.links.changes) < np.abs(self.residuals))
        holding, denying = (
            np.bincount(ends, np.tile(self._crosses & each, 2), count) for each in (~is_stray, saw_no_change)
        )
        is_doubtful = (denying > 0) & (holding <= denying + 1)
        return np.asarray(self._crosses & ~is_stray & (is_doubtful[self._old] | is_doubtful[self._new]))

    def gains(self) -> Array:
        """What a further cut before each commit would explain."""
        links, count, width = self.links, len(self.cuts) + 1, self.size + 1
        total = _across(links, links.weights, self.size)
        known: Array | float = 0
        if count > 1:
            weights, shared = links.weights * self._crosses, np.zeros(count * width)
            for stretch, sign in ((self._new, 1), (self._old, -1)):
                np.add.at(shared, stretch * width + links.older + 1, sign * weights)
                np.add.at(shared, stretch * width + links.newer + 1, -sign * weights)
            overlap = np.cumsum(shared.reshape(count, width), axis=1)[:, :-1]
            known = (overlap * (self._covariance @ overlap)).sum(0)
        gains = _across(links, links.weights * self.residuals, self.size) ** 2
        gains /= np.maximum(total - known, 1e-6 * total + 1)
        gains[self.cuts] = gains[0] = 0
        return gains


def _search(links: Links, size: int, threshold: float) -> _Stretches:
    bar = NormalDist().inv_cdf(_FALSE_CUT / 2 / size) ** 2
    # A change that is soon reverted would otherwise pass for two stray links.
    is_plain = (links.weights * links.changes**2 > bar) & (np.abs(links.changes) > threshold / 2)
    fit = _Stretches(links, np.unique(links.newer[is_plain & (links.newer - links.older == 1)]), size)
    for _ in range(_MOST_ROUNDS):
        gains, strayness, cuts = fit.gains(), fit.strayness(), fit.cuts
        if strayness.max() > max(1.001 * gains.max(), bar):
            is_stray = strayness > max(gains.max(), bar, 0.7 * strayness.max())
            links = replace(links, weights=links.weights * ~is_stray)
        elif gains.max() > bar:
            best = np.array([a + gains[a:b].argmax() for a, b in pairwise([0, *cuts, size])])
            cuts = np.union1d(cuts, best[gains[best] > max(bar, gains.max() / 4)])
        else:
            break
        fit = _Stretches(links, cuts, size)
    fit = _pruned(fit, bar)
    if (contested := fit.contested()).any():
        links = replace(links, weights=links.weights * ~contested)
        fit = _pruned(_Stretches(links, fit.cuts, size), bar)
    return fit


def _pruned(fit: _Stretches, bar: float) -> _Stretches:
    links, size = fit.links, fit.size
    while fit.cuts.size and (worth := fit.worth()).min() < bar:
        # Of two cuts side by side, each looks needless while the other is there.
        around = np.pad(worth, 1, constant_values=math.inf)
        fit = _Stretches(
            links, fit.cuts[(worth >= bar) | (worth > around[:-2]) | (worth >= around[2:])], size
        )
        if len(fit.cuts) == len(worth):
            break
    return fit


def _placed(fit: _Stretches) -> list[tuple[int, int, int]]:
    """For each cut, the earliest place that fits, the best, and the latest."""
    links, residuals, spans = fit.links, fit.residuals, []
    total, start = _across(links, links.weights, fit.size), 1
    for cut, height, end in zip(fit.cuts, fit.heights, [*fit.cuts[1:], fit.size], strict=True):
        residuals = residuals + height * ((links.older < cut) & (cut <= links.newer))
        pulls = _across(links, links.weights * residuals, fit.size)
        scores = (2 * height * pulls - height**2 * total)[start:end]
        best = start + int(scores.argmax())
        likely = start + np.flatnonzero(scores >= scores.max() - _AS_LIKELY)
        spans.append((int(likely[0]), best, int(likely[-1])))
        residuals = residuals - height * ((links.older < best) & (best <= links.newer))
        start = best + 1
    return spans


def _sized(links: Links, cuts: Array, size: int) -> tuple[Array, Array]:
    """The height of each cut and its error, where every stretch may slope."""
    commits, starts, ends = np.arange(size)[:, None], np.append(0, cuts), np.append(cuts, size) - 1
    slopes = (np.clip(commits, starts, ends) - starts) / np.maximum(ends - starts, 1)
    shapes, roots = np.hstack([commits >= cuts, slopes]), np.sqrt(links.weights)
    design = (shapes[links.newer] - shapes[links.older]) * roots[:, None]
    covariance = np.linalg.inv(design.T @ design + 1e-3 * np.eye(design.shape[1]))
    heights = covariance @ (design.T @ (links.changes * roots))
    return heights[: len(cuts)], np.sqrt(np.diag(covariance)[: len(cuts)])
