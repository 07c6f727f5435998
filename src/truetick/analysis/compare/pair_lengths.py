"""Divides a comparison's time between more pairs and longer ones."""

import math
from dataclasses import dataclass, field
from statistics import fmean, median

from truetick.analysis.compare.verdict import Pair
from truetick.analysis.intervals import mean_and_spread

_SHORTEST_SECONDS = 0.15
#: Up to so many pairs of a large change are kept short, as they are needed only for their number.
_QUICK_PAIRS = 6
#: Bounds on a pair's timed part, as multiples of what starting it cost.
_LEAST_SHARE, _FIRST_SHARE, _MOST_SHARE = 0.4, 0.7, 3.0


@dataclass
class PairLengths:
    pairs: list[Pair]
    threshold: float
    #: Seconds that each pair took to start, and was timed for.
    startups: list[float] = field(default_factory=list)
    timed: list[float] = field(default_factory=list)

    def planned(self) -> float:
        """Seconds of turns that, with the cost of starting a pair, buy the most certainty for the time."""
        startup, share = min(self.startups), _FIRST_SHARE
        if self.clearly_different() and len(self.pairs) < _QUICK_PAIRS:
            return max(_SHORTEST_SECONDS / 3, _LEAST_SHARE * startup)
        if len(self.pairs) >= 2:
            within = median(pair.error for pair in self.pairs) ** 2
            # Bias far below the threshold is as good as none, so there is no call to average it away.
            between = max(self._bias() ** 2, within / 4, (self.threshold / 5) ** 2)
            best = math.sqrt(startup * within * median(self.timed) / between)
            share = min(max(best / max(startup, 1e-6), _LEAST_SHARE), _MOST_SHARE)
        return max(_SHORTEST_SECONDS, share * startup)

    def longest(self) -> float:
        return _MOST_SHARE * min(self.startups)

    def is_sharp(self, pair: Pair) -> bool:
        """Its own error is small beside the processes' bias, the threshold or the change."""
        return pair.error <= max(self._bias(), self.threshold / 4, abs(pair.typical) / 20)

    def clearly_different(self) -> bool:
        """Then the many runs that `same` needs would be wasted on slow work."""
        if not self.pairs:
            return False
        change = abs(fmean(pair.typical for pair in self.pairs))
        return change > 5 * max(median(pair.error for pair in self.pairs), self.threshold)

    def _bias(self) -> float:
        """The spread between pairs that their own errors do not explain."""
        if len(self.pairs) < 2:
            return 0
        _, spread = mean_and_spread([pair.typical for pair in self.pairs])
        return math.sqrt(max(0, spread**2 - fmean(pair.error**2 for pair in self.pairs)))
