"""Places many candidates on one scale, from pairs in which each met only some of the others."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from truetick.analysis.intervals import t_quantile


class Meeting(NamedTuple):
    """One pair of processes, of the candidates with these numbers."""

    first: int
    second: int
    #: How much worse the second was, as a log ratio.
    worse_by: float
    #: The standard error that the pair itself shows.
    error: float = 0


class Standings:
    """A least-squares fit. It steers a race, which picks its own evidence, so it proves nothing.

    All pairs share one estimate of the noise, so a single pair can rule out a candidate that is far behind.
    Until candidates have met again, that estimate is `usual_noise`.
    """

    def __init__(self, meetings: Sequence[Meeting], usual_noise: float) -> None:
        """The meetings must link every candidate in them to candidate 0."""
        numbers = sorted({0, *(number for meeting in meetings for number in meeting[:2])})
        self._column = {number: column for column, number in enumerate(numbers)}
        design = np.array([self._contrast(m.second, m.first) for m in meetings]).reshape(-1, len(numbers))
        seen = np.array([meeting.worse_by for meeting in meetings])
        self.repeats = len(meetings) - (len(numbers) - 1)
        residuals = seen - design @ np.linalg.pinv(design.T @ design, 1e-10) @ design.T @ seen
        variance = (usual_noise**2 + residuals @ residuals) / (1 + self.repeats)
        weighted = design.T / np.maximum(variance, [meeting.error**2 for meeting in meetings])
        self._covariance = np.linalg.pinv(weighted @ design, 1e-10)
        self._levels = self._covariance @ weighted @ seen

    def __contains__(self, number: int) -> bool:
        return number in self._column

    def behind(self, number: int, other: int = 0) -> float:
        return float(self._contrast(number, other) @ self._levels)

    def doubt(self, number: int, other: int) -> float:
        """How far `behind` may be off."""
        contrast = self._contrast(number, other)
        return t_quantile(1 + self.repeats) * math.sqrt(max(0, contrast @ self._covariance @ contrast))

    def _contrast(self, number: int, other: int) -> np.ndarray:
        contrast = np.zeros(len(self._column))
        contrast[self._column[number]] += 1
        contrast[self._column[other]] -= 1
        return contrast
