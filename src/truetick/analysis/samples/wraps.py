"""Finds the counter fault that turned an ordinary run into an absurd reading, if chance cannot have.

Every such fault adds a fixed number of ticks, so a reading is `offset / rate` away from the true time.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

_WIDTHS = (32, 24, 16, 31, 48, 56, 64)
_MHZ = (
    *(1, 2, 4, 6, 8, 10, 12, 12.5, 13, 16, 19.2, 20, 24, 25, 26, 32, 38.4, 40, 48, 50, 54, 60, 62.5, 64, 72),
    *(80, 84, 96, 100, 120, 125, 128, 133, 144, 150, 160, 168, 170, 180, 192, 200, 216, 240, 250, 300, 400),
    *(480, 500, 550, 600, 800, 1000, 1200, 1500, 2000, 2400, 3000),
)
_USUAL_RATES = [100, 1000, 1024, 10_000, 32_000, 32_768, 100_000, *(round(mhz * 10**6) for mhz in _MHZ)]
_WHOLE_MHZ = [mhz * 10**6 for mhz in range(1, 4001)]


class _Fault(NamedTuple):
    width: int
    #: The reading is `offset + sign * true`, in ticks.
    offset: Fraction
    sign: int
    how: str


@dataclass(frozen=True)
class Fit:
    #: The true time, in the reading's unit.
    time: Fraction
    width: int
    #: In Hz. None where the reading is in ticks already.
    rate: int | None
    how: str


def _faults() -> Iterator[_Fault]:
    for width in _WIDTHS:
        period = Fraction(2**width)
        yield _Fault(width, -period, 1, "wrapped during the run, so the difference came out negative")
        yield _Fault(width, period, -1, "wrapped during the run, and the difference lost its sign")
        yield _Fault(width, period, 1, "wrapped, and one period too many was added for it")
        for wider in (bits for bits in (32, 64) if bits > width + 1):
            underflow = f"wrapped during the run, and the subtraction underflowed in {wider} unsigned bits"
            yield _Fault(width, 2**wider - period, 1, underflow)
            for factor in (f for f in (10**3, 10**6, 10**9) if period * f < 2**wider):
                again = f"{underflow}, then overflowed again when it was multiplied by {factor:,}"
                yield _Fault(width, Fraction(2**wider, factor) - period, 1, again)


_FAULTS = list(_faults())


def solve(
    reading: Fraction, error: float, usual: tuple[float, float] | None, in_ns: bool, most_chance: float
) -> Fit | None:
    """The fault after which the true time lies within `usual`, or else within one period of the counter.

    `reading` is in ns or in ticks, and may be off by `error`. There is no fit unless an arbitrary reading of
    this size would find one less often than `most_chance`.
    """
    for rates in (_USUAL_RATES, _WHOLE_MHZ) if in_ns else ([10**9],):
        fits, chance = [], 0.0
        for fault in _FAULTS:
            gap = float(reading) - fault.sign * (sum(usual) / 2 if usual else 0)
            if gap * fault.offset <= 0:
                continue
            implied = float(fault.offset) * 1e9 / gap
            period = 2**fault.width * 1e9 / implied
            low, high = usual or (0, period)
            # A run that is longer than the period would have gone wrong every time.
            if low > period * 1.01 or (usual is None and abs(gap) < 100 * period):
                continue
            nearby = bisect_left(rates, implied * 1.65) - bisect_left(rates, implied / 1.65)
            chance += nearby * (high - low + 2 * error) / abs(gap)
            at = bisect_left(rates, implied)
            for rate in rates[max(0, at - 1) : at + 1]:
                time = fault.sign * (reading - fault.offset * 10**9 / rate)
                if max(low, 0) - error < time <= high + error:
                    signed = fault.offset < 0 and time * rate >= 2 ** (fault.width - 1) * 10**9
                    how = "counted past half its range, which overflowed a signed number" if signed else None
                    fits.append(Fit(time, fault.width, rate if in_ns else None, how or fault.how))
        if fits:
            best = fits[0] if usual else min(fits, key=lambda fit: abs(fit.time))
            return best if chance <= most_chance else None
    return None


def format_rate(hertz: float | Fraction) -> str:
    power = min(3, max(0, int(math.log10(hertz)) // 3))
    return f"{float(hertz) / 1000**power:.9g} {('Hz', 'kHz', 'MHz', 'GHz')[power]}"
