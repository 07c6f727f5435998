"""Estimates how much each segment of a history adds, from comparisons that overlap. All in log ratios."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np

from truetick.analysis.intervals import FEWEST_PAIRS, mean_and_spread

#: Two places in a history, the older first.
Segment = tuple[int, int]
#: One pair of processes: its log ratio, and the standard error that its own turns show.
PairRatio = tuple[float, float]

#: Unlike work meets the machine's moods unlike, so large ratios add up only to within this share.
_MISFIT = 0.03
#: For the same reason, a ratio this much larger than another is noisier too.
_UNLIKE = 0.25


@dataclass(frozen=True)
class SegmentChange:
    span: Segment
    size: float
    error: float


class SegmentFit:
    """Weighted least squares: a comparison observes the sum of the segments that it covers."""

    def __init__(self, evidence: Mapping[Segment, Sequence[PairRatio]], least_spread: float) -> None:
        self.places = sorted({place for span in evidence for place in span})
        self.spans = list(pairwise(self.places))
        moments = [mean_and_spread([value for value, _ in readings]) for readings in evidence.values()]
        degrees = [len(readings) - 1 for readings in evidence.values()]
        variances = []
        for readings, (mean, spread) in zip(evidence.values(), moments, strict=True):
            within = median(error for _, error in readings)
            spread = max(spread, within, least_spread, _borrowed_spread(mean, moments, degrees))
            variances.append(spread**2 / len(readings) + (_MISFIT * mean) ** 2)
        covers = np.array([self._within(span) for span in evidence], dtype=float)
        weighted = covers.T / variances
        self._covariance = np.linalg.inv(weighted @ covers)
        self._sizes = self._covariance @ weighted @ [mean for mean, _ in moments]

    def each(self) -> list[SegmentChange]:
        errors = np.sqrt(np.diag(self._covariance))
        return list(map(SegmentChange, self.spans, self._sizes.tolist(), errors.tolist()))

    def over(self, span: Segment, without: Sequence[Segment] = ()) -> SegmentChange:
        chosen = np.array(self._within(span)) & np.array([own not in without for own in self.spans])
        return SegmentChange(span, float(self._sizes @ chosen), math.sqrt(chosen @ self._covariance @ chosen))

    def _within(self, span: Segment) -> list[bool]:
        return [span[0] <= older and newer <= span[1] for older, newer in self.spans]


def _borrowed_spread(mean: float, moments: Sequence[tuple[float, float]], degrees: Sequence[int]) -> float:
    """A few pairs say little of their own spread, so they take that of the comparisons like them."""
    every = [(d, size, spread) for d, (size, spread) in zip(degrees, moments, strict=True)]
    alike = [(d, size, spread) for d, size, spread in every if abs(size) < abs(mean) + _UNLIKE]
    pool = alike if sum(d for d, _, _ in alike) >= FEWEST_PAIRS - 1 else every
    return math.sqrt(sum(d * spread**2 for d, _, spread in pool) / max(1, sum(d for d, _, _ in pool)))
