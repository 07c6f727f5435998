"""The unit and the digits in which a table shows its times."""

import math
from collections.abc import Iterable
from copy import copy

from truetick.report.views.wording import decimals_for
from truetick.results.clock import Unit
from truetick.results.quantities import scale_for


class Scale:
    """One unit and one number of decimals for a whole table, suited to its main figure."""

    def __init__(self, main: float, unit: Unit, digits: int = 3, doubt: float | None = None) -> None:
        """`doubt` is the half-width of the table's narrowest interval. Digits far below it are left out."""
        self.name, self.size = scale_for(main, unit)
        self._decimals = max(0, digits - len(str(int(abs(main) / self.size))))
        if doubt:
            self._decimals = min(self._decimals, decimals_for(doubt / self.size))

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


def shared_scales(mains: Iterable[tuple[float, Unit]]) -> dict[Unit, Scale]:
    """For rows that may lie far apart: the unit midway between them. Only ticks cannot join the rest."""
    times: dict[Unit, list[float]] = {}
    for main, unit in mains:
        times.setdefault(unit, []).extend([main] if main > 0 else [])
    return {
        unit: Scale(math.sqrt(min(some, default=0) * max(some, default=0)), unit)
        for unit, some in times.items()
    }
