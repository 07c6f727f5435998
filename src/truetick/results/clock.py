"""Clocks, and the one place where raw readings become time."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from truetick.quantities import Unit, format_time

NS_PER_SECOND = 1_000_000_000

Positive = Annotated[int, Meta(gt=0)]


class Clock(Struct, frozen=True, kw_only=True):
    """A counter. All arithmetic is on unbounded integers, so nothing here can overflow."""

    name: str
    #: `rate[0]` ticks pass in `rate[1]` seconds. None where the rate is unknown.
    rate: tuple[Positive, Positive] | None = (NS_PER_SECOND, 1)
    #: Readings lie in [0, modulus). None for a counter that never wraps.
    modulus: Positive | None = None
    direction: Literal["up", "down"] = "up"
    #: The larger of its resolution and the cost of reading it, in ticks.
    step: Positive = 1

    @property
    def unit(self) -> Unit:
        return "ticks" if self.rate is None else "ns"

    def elapsed(self, start: int, end: int, wraps: int | None = None) -> int:
        """Ticks between two readings.

        `wraps` is how often the counter rolled over between them. Without it, the span is taken to be
        shorter than one period.
        """
        ticks = end - start if self.direction == "up" else start - end
        if self.modulus is None:
            return ticks
        return ticks % self.modulus if wraps is None else ticks + wraps * self.modulus

    def to_unit(self, ticks: int) -> int:
        """Ticks as the nearest whole ns, or unchanged where the rate is unknown."""
        if self.rate is None:
            return ticks
        count, seconds = self.rate
        return (2 * ticks * seconds * NS_PER_SECOND + count) // (2 * count)

    def format(self, ticks: float, digits: int = 3) -> str:
        return format_time(self.to_unit(round(ticks)), self.unit, digits)
