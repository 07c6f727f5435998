"""The level of each commit, by weighted least squares over every ratio that was measured.

A ratio links two commits. Along a chain of links the error grows, and a link to an anchor brings it down
again. Nothing is assumed of how the level moves. Everything here is in log ratios.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from truetick.results.values import Array

#: Weights that tie a commit to zero: the origin wholly, and the others just enough to have a solution.
_FIXED, _LOOSE = 1e18, 1e-12
#: A commit with a larger variance has no path to the origin.
_UNLINKED = 1e3


@dataclass(frozen=True)
class Links:
    """Ratios between commits, which are numbered from the oldest. Several series may share the links."""

    older: Array
    newer: Array
    #: A row for each series, or for one series just that row.
    changes: Array
    #: One over the variance. Zero where a series lacks the link.
    weights: Array

    def of(self, rows: int | Array) -> "Links":
        return Links(self.older, self.newer, self.changes[rows], self.weights[rows])

    def only(self, kept: Array) -> "Links":
        return Links(self.older[kept], self.newer[kept], self.changes[..., kept], self.weights[..., kept])

    def commits(self) -> Array:
        """Those that one series has, oldest first."""
        used = self.weights > 0
        return np.flatnonzero(np.bincount(np.concatenate([self.older[used], self.newer[used]])))


@dataclass(frozen=True)
class Levels:
    """Of one series: each commit that has a path to its origin, against that origin."""

    commits: Array
    levels: Array
    errors: Array
    #: How far the links contradict each other, as chi-squared, and its degrees of freedom.
    misfit: float
    loops: int


def solve_levels(links: Links, origins: Array) -> list[Levels]:
    """Where links contradict each other by more than their errors allow, the errors are widened to match."""
    levels, variances = _eliminate(links, origins)
    solved = []
    for row, (level, variance) in enumerate(zip(levels, variances, strict=True)):
        is_linked, weights = variance < _UNLINKED, links.weights[row]
        weights = weights * is_linked[links.newer]
        misfit = float(weights @ (links.changes[row] - level[links.newer] + level[links.older]) ** 2)
        commits = np.flatnonzero(is_linked)
        loops = int(np.count_nonzero(weights)) - len(commits) + 1
        errors = np.sqrt(variance[commits] * max(1, misfit / max(loops, 1)))
        solved.append(Levels(commits, level[commits], errors, misfit, loops))
    return solved


def _eliminate(links: Links, origins: Array) -> tuple[Array, Array]:
    """Gaussian elimination of all series at once, with Takahashi's recursion for the variances.

    From the newest commit down, each has only its parent and an anchor or two left as neighbours.
    """
    size, count = int(links.newer.max()) + 1, len(origins)
    ties, pulls = np.full((size, count), _LOOSE), np.zeros((size, count))
    ties[origins, np.arange(count)] = _FIXED
    neighbours: defaultdict[int, dict[int, Array]] = defaultdict(dict)
    columns = zip(links.weights.T.copy(), (links.weights * links.changes).T.copy(), strict=True)
    for older, newer, (weight, pull) in zip(links.older.tolist(), links.newer.tolist(), columns, strict=True):
        neighbours[newer][older] = neighbours[newer].get(older, 0) + weight
        pulls[newer] += pull
        pulls[older] -= pull
    for commit in reversed(range(size)):
        own = neighbours[commit]
        total = sum(own.values(), ties[commit])
        shares = {other: weight / total for other, weight in own.items()}
        for other, share in shares.items():
            ties[other] += share * ties[commit]
            pulls[other] += share * pulls[commit]
            for third in (third for third in own if third < other):
                neighbours[other][third] = neighbours[other].get(third, 0) + share * own[third]
        neighbours[commit], ties[commit] = shares, total
    levels, variances = pulls / ties, 1 / ties
    covariances: dict[tuple[int, int], Array] = {}
    for commit in range(size):
        shares = neighbours[commit]
        for other, share in shares.items():
            levels[commit] += share * levels[other]
            covariances[other, commit] = sum(
                (
                    part * covariances[min(other, k), max(other, k)]
                    for k, part in shares.items()
                    if k != other
                ),
                share * variances[other],
            )
            variances[commit] += share * covariances[other, commit]
    return levels.T.copy(), variances.T.copy()
