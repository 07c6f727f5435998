"""How numbers are written: a table's cells, the scale of its times, and the size of a change."""

import math
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from typing import Protocol

from truetick.quantities import Unit, format_amount, scale_for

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

    def __init__(
        self, main: float, unit: Unit, digits: int = 3, doubt: float | None = None, like: float | None = None
    ) -> None:
        """`doubt` is the half-width of the table's narrowest interval. Digits far below it are left out.

        `like` is a time elsewhere in the report, whose unit this one shares.
        """
        self.name, self.size = scale_for(like or main, unit)
        self._decimals = max(0, digits - len(str(int(abs(main) / self.size))))
        if doubt:
            self._decimals = min(self._decimals, _decimals_for(doubt / self.size))

    def for_row(self, main: float, digits: int = 3) -> "Scale":
        """The same unit, with the digits that suit a row whose times may be far from the others'."""
        row = copy(self)
        row._decimals = digits - 1 - math.floor(math.log10(main / self.size)) if main > 0 else 0
        return row

    def number(self, value: float, signed: bool = False, is_bound: bool = False) -> str:
        """Only the bound of a change keeps a minus sign when it rounds to zero."""
        rounded = round(value / self.size, self._decimals) if self._decimals < 0 else value / self.size
        sign = "z" if not signed else "+" if is_bound else "+z"
        return f"{rounded:{sign},.{max(0, self._decimals)}f}"

    def time(self, value: float) -> str:
        return f"{self.number(value)} {self.name}"

    def alone(self, value: float) -> str:
        """For a sentence: three figures, whatever the decimals of the table."""
        return self.for_row(value).time(value)

    def cell(self, value: float | None, signed: bool = False) -> Cell:
        return "" if value is None else Number(value, lambda value: self.number(value, signed))

    def bounds(self, low: float | None, high: float | None, signed: bool = False) -> Cell:
        if low is None or high is None:
            return ""
        return Bounds(
            low, high, lambda *ends: " to ".join(self.number(end, signed, is_bound=True) for end in ends)
        )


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


def change_cells(estimate: Estimated, least_decimals: int = 0) -> tuple[Number, Cell]:
    """The change and its interval, with the digits that the interval supports.

    `least_decimals` is for a change that will be read against a limit.
    """
    ratio, low, high = estimate.ratio, estimate.low, estimate.high
    if not (low and high):
        end, way = (low, "more") if low else (high, "less")
        return Number(ratio, format_change), f"{format_change(end, is_bound=True)} or {way}" if end else ""
    # Near -100% the leading nines say nothing, so they are not counted.
    most = max(2, -math.floor(math.log10(ratio))) if ratio < 10 else 0
    decimals = min(most, max(least_decimals, _decimals_for(50 * (high - low) or 0.5)))

    def interval(*ends: float) -> str:
        return " to ".join(format_change(end, decimals, is_bound=True) for end in ends)

    return Number(ratio, lambda ratio: format_change(ratio, decimals)), Bounds(low, high, interval)


def format_change(ratio: float, decimals: int | None = None, is_bound: bool = False) -> str:
    """The one way to write a change: in percent of the baseline, so +100% is twice and -50% is half.

    With no `decimals` it is a rough figure. A bound is never rounded to zero, which would hide its sign.
    """
    percent = 100 * (ratio - 1)
    if decimals is None:
        decimals = int(round(abs(percent), 1) < 10)
    while decimals < _MOST_DECIMALS and (
        (is_bound and percent and not round(percent, decimals))
        # A large speed-up keeps two figures of what is left.
        or 0 < 100 * ratio < 10 ** (1 - decimals)
    ):
        decimals += 1
    return f"{percent:+z,.{decimals}f}%"


def interval_text(interval: Cell, confidence: float) -> str:
    return f"{interval_name(confidence)} {interval}" if interval else "no interval"


def confidence_text(confidence: float) -> str:
    """Rounded down, so that it never claims more."""
    decimals = max(0, 1 - math.floor(math.log10(100 * max(1 - confidence, 1e-9))))
    return f"{math.floor(round(confidence * 10 ** (2 + decimals), 6)) / 10**decimals:.9g}%"


def interval_name(confidence: float) -> str:
    return f"{confidence_text(confidence)} interval"
