"""Intervals for the mean of independent values: 95%, unless an `alpha` says otherwise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from truetick.results.comparison import Estimate

#: The sequence is defined from this many values on.
FEWEST_PAIRS = 3
#: The chance that an interval misses.
ALPHA = 0.05
#: In log ratio. A wider interval says nothing, and its ends may not fit a float.
WIDEST = math.log(1e6)
_MIXTURE_PRECISION = 0.1
_T_975 = (12.7062, 4.3027, 3.1824, 2.7764, 2.5706, 2.4469, 2.3646, 2.3060, 2.2622)
_Z_975 = 1.959964


@dataclass(frozen=True)
class Interval:
    centre: float
    #: Infinite where the values support no interval.
    half_width: float

    @property
    def low(self) -> float:
        return self.centre - self.half_width

    @property
    def high(self) -> float:
        return self.centre + self.half_width

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.half_width)

    def excludes(self, value: float) -> bool:
        return abs(self.centre - value) > self.half_width

    def as_ratio(self) -> Estimate:
        """Of an interval in log ratios."""
        if self.half_width > WIDEST:
            return Estimate(math.exp(self.centre), None, None)
        return Estimate(math.exp(self.centre), math.exp(self.low), math.exp(self.high))

    def as_percentages(self) -> str:
        return f"{math.expm1(self.low):+.1%} to {math.expm1(min(self.high, 700)):+.1%}"

    def within(self, limit: float) -> bool:
        return abs(self.centre) + self.half_width <= limit


def mean_and_spread(values: Sequence[float]) -> tuple[float, float]:
    """The mean and the sample standard deviation, which is 0 for a single value."""
    mean = math.fsum(values) / len(values)
    return mean, math.sqrt(math.fsum((value - mean) ** 2 for value in values) / max(1, len(values) - 1))


def student_interval(values: Sequence[float]) -> Interval:
    """For a number of values that did not depend on what they showed."""
    mean, spread = mean_and_spread(values)
    if len(values) < 2:
        return Interval(mean, math.inf)
    return Interval(mean, t_quantile(len(values) - 1) * spread / math.sqrt(len(values)))


def t_quantile(degrees: int) -> float:
    """Student's t at 97.5%: from a table, then by Fisher's expansion."""
    if degrees <= len(_T_975):
        return _T_975[degrees - 1]
    z = _Z_975
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return z + sum(term / degrees**power for power, term in enumerate(terms, 1))


def sequential_half_width(count: int, spread: float, unseen: float = 0, alpha: float = ALPHA) -> float:
    """Of the Gaussian-mixture t sequence, which stays valid when it is looked at after every value.

    A few values that happen to agree say nothing of rare ones that do not. So the interval also leaves
    room for one value, not yet seen, that lies `unseen` from the rest.
    """
    r = _MIXTURE_PRECISION / (count + _MIXTURE_PRECISION)
    q = (alpha**2 * r) ** (1 / max(count, 1))
    if count < FEWEST_PAIRS or q <= r:
        return math.inf
    return math.hypot(spread / math.sqrt(count) * math.sqrt((count - 1) * (1 - q) / (q - r)), unseen / count)


def fewest_values(alpha: float) -> int:
    """That the sequence needs for an interval."""
    return next(n for n in range(1, 99) if math.isfinite(sequential_half_width(n, 1, alpha=alpha)))


def trimmed_mean(values: Sequence[float]) -> tuple[float, float]:
    """The mean without a fifth of the values at each end, and its standard error (Tukey and McLaughlin)."""
    ordered = sorted(values)
    cut = min(round(len(ordered) / 5), (len(ordered) - 1) // 2)
    kept = ordered[cut : len(ordered) - cut]
    _, spread = mean_and_spread([kept[0]] * cut + kept + [kept[-1]] * cut)
    return math.fsum(kept) / len(kept), spread * math.sqrt(len(ordered)) / len(kept)
