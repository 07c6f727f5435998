"""What each series did over the commits: its levels and its jumps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from truetick.analysis.history.levels import Levels, Links, solve_levels
from truetick.analysis.history.steps import Jump, find_jumps
from truetick.results.values import Array

#: An exact metric has no error but that of its stored digits.
_LEAST_ERROR = 1e-5
#: As chi-squared: what leaving out a link must do for the agreement of the rest.
_CONTRADICTION = 9


@dataclass(frozen=True)
class Course:
    #: From the oldest commit that has a path to the newest.
    levels: Levels
    jumps: list[Jump]
    #: Older commits have no such path.
    is_broken: bool
    #: Links that were left out, as the others contradict them.
    strays: int


def weights_for(errors: Array) -> Array:
    """`errors` has a row for each series, with NaN where it lacks a link.

    An error that comes from a few pairs is often small by luck, so none counts as under its series' usual.
    """
    usual = np.array([np.median(row[~np.isnan(row)]) for row in errors])
    weights: Array = np.maximum(errors, np.maximum(usual, _LEAST_ERROR)[:, None]) ** -2.0
    weights[np.isnan(weights)] = 0
    return weights


def courses_of(links: Links, thresholds: Sequence[float], since: int = 0) -> list[Course]:
    """Each series needs a link that ends at `since` or later. Thresholds are shares."""
    found = [find_jumps(links.of(row), math.log1p(share)) for row, share in enumerate(thresholds)]
    firsts, levels = _linked_levels(links, since)
    strays = np.array([is_stray for _, is_stray in found])
    left_out = np.zeros(len(found), int)
    rest = replace(links, weights=links.weights * ~strays) if strays.any() else links
    rows = np.flatnonzero(strays.any(1) & rest.weights[:, links.newer >= since].any(1))
    for row, without in zip(rows, _linked_levels(rest.of(rows), since)[1] if rows.size else (), strict=True):
        # A creep also makes links stray from level stretches, but then they agree with each other.
        whole = levels[row]
        is_better = whole.misfit - without.misfit > _CONTRADICTION * max(1, whole.loops - without.loops)
        if is_better and (without.commits[[0, -1]] == whole.commits[[0, -1]]).all():
            levels[row], left_out[row] = without, strays[row].sum()
    return [
        Course(own, [jump for jump in jumps if jump.bad > since], bool(own.commits[0] > first), int(count))
        for own, (jumps, _), first, count in zip(levels, found, firsts, left_out, strict=True)
    ]


def _linked_levels(links: Links, since: int) -> tuple[Array, list[Levels]]:
    """Each series' oldest commit, and its levels back to the last break in its links."""
    commits = (links.of(row).commits() for row in range(len(links.weights)))
    firsts, lasts = np.array([(each[each >= since][0], each[-1]) for each in commits]).T
    levels = solve_levels(links, firsts)
    broken = np.flatnonzero([own.commits[-1] != last for own, last in zip(levels, lasts, strict=True)])
    if broken.size:
        backwards = solve_levels(links.of(broken), lasts[broken])
        origins = np.array([own.commits[own.commits >= since][0] for own in backwards])
        for row, own in zip(broken, solve_levels(links.of(broken), origins), strict=True):
            levels[row] = own
    return firsts, [_from(own, since) for own in levels]


def _from(levels: Levels, since: int) -> Levels:
    kept = slice(np.searchsorted(levels.commits, since), None)
    return replace(
        levels, commits=levels.commits[kept], levels=levels.levels[kept], errors=levels.errors[kept]
    )
