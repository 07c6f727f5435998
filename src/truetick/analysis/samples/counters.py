"""From a board's raw readings to a time line that only rises."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from truetick.results.clock import Clock

#: An overflow count is itself a counter, of 32 bits.
_OVERFLOW_MODULUS = 2**32


@dataclass(frozen=True)
class UnwrappedTicks:
    #: Ticks since the first reading.
    ticks: list[int]
    #: The overflow count missed a roll-over that the readings show.
    repaired: bool


def wraps_between(earlier: int, later: int) -> int:
    return (later - earlier) % _OVERFLOW_MODULUS


def unwrap(clock: Clock, readings: Sequence[int], overflows: Sequence[int] | None) -> UnwrappedTicks:
    """Without `overflows`, neighbouring readings are taken to be less than one period apart."""
    modulus = clock.modulus or 0
    ticks = [0] if readings else []
    repaired = behind = False
    for index, (earlier, later) in enumerate(pairwise(readings)):
        wraps = None if overflows is None else wraps_between(overflows[index], overflows[index + 1])
        step = clock.elapsed(earlier, later, wraps)
        if step < 0:
            step, repaired, behind = step + modulus, True, True
        elif behind and step >= modulus:
            # The count has caught up, with a roll-over that is already on the line.
            step, behind = step - modulus, False
        ticks.append(ticks[-1] + step)
    return UnwrappedTicks(ticks, repaired)
