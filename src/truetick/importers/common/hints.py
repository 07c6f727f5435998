"""What the user says about a file that does not say it itself."""

import re
from dataclasses import dataclass
from fractions import Fraction

from truetick.analysis.samples.wraps import format_rate
from truetick.errors import UsageError, unknown
from truetick.quantities import NS_IN
from truetick.results.clock import NS_PER_SECOND, Clock

_RATE = re.compile(r"\s*(\d{1,15}(?:\.\d{0,15})?(?:e[-+]?\d{1,2})?)\s*([kmg]?)(?:hz)?\s*", re.IGNORECASE)
_FASTEST = 10**13


@dataclass(frozen=True)
class Hints:
    unit: str | None = None
    #: In Hz.
    tick_rate: Fraction | None = None
    #: The path of an ExecuTorch ETRecord.
    etrecord: str | None = None

    @property
    def given(self) -> bool:
        return bool(self.unit or self.tick_rate)

    def clock(self, name: str) -> Clock:
        """For a file of ticks. Its rate is None where the user gave none."""
        rate = Fraction(NS_PER_SECOND, NS_IN[self.unit]) if self.unit else self.tick_rate
        return Clock(name=name, rate=(rate.numerator, rate.denominator) if rate else None)

    def notes(self) -> list[str]:
        if self.tick_rate:
            return [f"Ticks are taken to come at {format_rate(self.tick_rate)}, as --tick-rate says."]
        return [f"The file's numbers are taken as {self.unit}, as --unit says."] if self.unit else []


def parse_hints(unit: str | None, tick_rate: str | float | None, etrecord: str | None = None) -> Hints:
    if unit is not None and tick_rate is not None:
        raise UsageError("The numbers are either times (--unit) or ticks (--tick-rate). Give only one.")
    unit = "us" if unit in ("\u00b5s", "\u03bcs") else unit
    if unit is not None and unit not in NS_IN:
        raise unknown("unit", str(unit), NS_IN)
    if tick_rate is None:
        return Hints(unit, None, etrecord)
    match = _RATE.fullmatch(str(tick_rate))
    rate = Fraction(match[1]) * 1000 ** " kmg".index(match[2].lower() or " ") if match else 0
    if not Fraction(1, 1000) <= rate <= _FASTEST:
        raise UsageError(f"--tick-rate takes a rate such as 80MHz or 32768Hz, not {tick_rate!r}.")
    return Hints(None, Fraction(rate).limit_denominator(10**5), etrecord)
