"""How numbers are written: a table's cells, the scale of its times, and the size of a change."""

import math
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from truetick.quantities import Unit, format_amount, scale_for

#: From here on a factor reads better than a percentage.
_FACTOR_FROM = 1.5
_MOST_DECIMALS = 6


@dataclass(frozen=True)
class Number:
    value: float
    format: Callable[[float], str] = "{:,}".format

    def __str__(self) -> str:
        return self.format(self.value)


@dataclass(frozen=True)
class Bounds:
    low: float
    high: float
    format: Callable[[float, float], str]

    def __str__(self) -> str:
        return self.format(self.low, self.high)


Cell = str | Number | Bounds


def amount(value: float, unit: str) -> Number:
    return Number(value, lambda value: format_amount(value, unit))


def _decimals_for(half_width: float) -> int:
    """Enough to show the interval's half-width to one or two figures, and no more."""
    return max(0, -math.floor(math.log10(half_width / 3))) if half_width > 0 else 2


class Scale:
    """One unit and one number of decimals for a whole table, suited to its main figure."""

    def __init__(self, main: float, unit: Unit, digits: int = 3, doubt: float | None = None) -> None:
        """`doubt` is the half-width of the table's narrowest interval. Digits far below it are left out."""
        self.name, self.size = scale_for(main, unit)
        self._decimals = max(0, digits - len(str(int(abs(main) / self.size))))
        if doubt:
            self._decimals = min(self._decimals, _decimals_for(doubt / self.size))

    def for_row(self, main: float, digits: int = 3) -> "Scale":
        """The same unit, with the digits that suit a row whose times may be far from the others'."""
        row = copy(self)
        row._decimals = digits - 1 - math.floor(math.log10(main / self.size)) if main > 0 else 0
        return row

    def number(self, value: float, signed: bool = False) -> str:
        rounded = round(value / self.size, self._decimals) if self._decimals < 0 else value / self.size
        return f"{rounded:{'+' if signed else 'z'},.{max(0, self._decimals)}f}"

    def time(self, value: float) -> str:
        return f"{self.number(value)} {self.name}"

    def cell(self, value: float | None, signed: bool = False) -> Cell:
        return "" if value is None else Number(value, lambda value: self.number(value, signed))

    def bounds(self, low: float | None, high: float | None, signed: bool = False) -> Cell:
        if low is None or high is None:
            return ""
        return Bounds(low, high, lambda *ends: " to ".join(self.number(end, signed) for end in ends))


def shared_scales(mains: Iterable[tuple[float, Unit]]) -> dict[Unit, Scale]:
    """For rows that may lie far apart: the unit midway between them. Only ticks cannot join the rest."""
    times: dict[Unit, list[float]] = {}
    for main, unit in mains:
        times.setdefault(unit, []).extend([main] if main > 0 else [])
    return {
        unit: Scale(math.sqrt(min(some, default=0) * max(some, default=0)), unit)
        for unit, some in times.items()
    }


class Estimated(Protocol):
    """Any record of a ratio with its interval."""

    @property
    def ratio(self) -> float: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...


def percent_cells(estimate: Estimated) -> tuple[Number, Cell]:
    """For a metric that is no time, and so is neither slower nor faster."""
    size, low, high = Number(estimate.ratio, lambda ratio: f"{ratio - 1:+z.1%}"), estimate.low, estimate.high
    return size, Bounds(low, high, lambda *ends: " to ".join(map(size.format, ends))) if low and high else ""


def change_cells(estimate: Estimated, least_decimals: int = 0) -> tuple[Number, Cell]:
    """The signed change, and its interval."""
    ratio, low, high = estimate.ratio, estimate.low, estimate.high
    words = partial(size_of_change, signed=True, least_decimals=least_decimals)
    size = Number(ratio, lambda ratio: words(ratio, low, high)[0])
    return size, Bounds(low, high, lambda *ends: words(ratio, *ends)[1]) if low and high else ""


def size_of_change(
    ratio: float, low: float | None, high: float | None, signed: bool = False, least_decimals: int = 0
) -> tuple[str, str]:
    """The change and its interval, as in ("2.31x slower", "2.25x to 2.38x").

    `signed` gives "+0.3%" instead, for a change whose direction is not established.
    `least_decimals` is for percentages that will be read against a limit.
    """
    bounds = [] if low is None or high is None else [low, high]
    if max(ratio, 1 / ratio) >= _FACTOR_FROM:
        factors = [max(value, 1 / value) for value in (ratio, *bounds)]
        digits = min(2, _decimals_for(abs(factors[2] - factors[1]) / 2)) if bounds else 1
        first, *rest = (f"{_apart(factor, 1, max(digits, factor < 10))}x" for factor in factors)
        if bounds and bounds[0] <= 1 <= bounds[1]:
            rest = [f"{rest[0]} faster", f"{rest[1]} slower"]
        elif ratio < 1:
            rest.reverse()
        return f"{first} {'slower' if ratio >= 1 else 'faster'}", " to ".join(rest)
    values = [100 * (value - 1) for value in (ratio, *bounds)]
    digits = min(2, max(least_decimals, _decimals_for((values[-1] - values[1]) / 2))) if bounds else 1
    unsigned = f"{abs(values[0]):.{digits}f}% {'slower' if ratio >= 1 else 'faster'}"
    interval = " to ".join(f"{_apart(value, 0, digits, '+')}%" for value in values[1:])
    return f"{values[0]:+z.{digits}f}%" if signed else unsigned, interval


def _apart(value: float, no_change: float, digits: int, sign: str = "") -> str:
    """With more digits where rounding would put it on `no_change`, and so hide which side it is on."""
    while value != no_change and round(value, digits) == no_change and digits < _MOST_DECIMALS:
        digits += 1
    return f"{value:{sign},.{digits:d}f}"


def confidence_text(confidence: float) -> str:
    """Rounded down, so that it never claims more."""
    decimals = max(0, 1 - math.floor(math.log10(100 * max(1 - confidence, 1e-9))))
    return f"{math.floor(round(confidence * 10 ** (2 + decimals), 6)) / 10**decimals:.9g}%"


def interval_name(confidence: float) -> str:
    return f"{confidence_text(confidence)} interval"
