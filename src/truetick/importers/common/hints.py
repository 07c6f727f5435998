"""What the user says about a file that does not say it itself."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from truetick.analysis.samples.wraps import format_rate
from truetick.catalog.settings import ROW_KINDS
from truetick.errors import UsageError, unknown
from truetick.quantities import NS_IN, first_few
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
    #: One of the file's benchmarks, columns or kinds of time.
    pick: str | None = None
    #: One of `ROW_KINDS`.
    rows: str | None = None
    #: The same command's earlier output held runs, so times that are far apart are only noise.
    seen_runs: bool = False

    @property
    def given(self) -> bool:
        return bool(self.unit or self.tick_rate)

    def clock(self, name: str) -> Clock:
        """For a file of ticks. Its rate is None where the user gave none."""
        rate = Fraction(NS_PER_SECOND, NS_IN[self.unit]) if self.unit else self.tick_rate
        return Clock(name=name, rate=(rate.numerator, rate.denominator) if rate else None)

    def choose(self, names: Sequence[str]) -> str | None:
        """The one that --pick spells, or else the only one that it is whole words of."""
        if self.pick is None or self.pick in names:
            return self.pick
        wanted = self.pick.strip().casefold()
        within = re.compile(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])")
        fitting = [name for name in names if name.casefold() == wanted]
        fitting = fitting or [name for name in names if within.search(name.casefold())]
        return fitting[0] if len(set(fitting)) == 1 else None

    def notes(self) -> list[str]:
        if self.tick_rate:
            return [f"Ticks are converted to time at {format_rate(self.tick_rate)} (--tick-rate)."]
        return [f"The file's numbers are read as {self.unit} (--unit)."] if self.unit else []


def pick_one(name: str, what: str, names: Sequence[str], hints: Hints) -> UsageError:
    """Advice to cut the file down instead would lose the names that tell what its rows are."""
    listed = first_few([repr(each[:60]) for each in names], 8)
    unmet = (
        "" if hints.pick is None else f"--pick {shlex.quote(hints.pick)} does not match exactly one of them. "
    )
    return UsageError(
        f"{name} has {what}: {listed}. {unmet}Choose one, as in --pick {shlex.quote(names[0])}."
    )


def parse_hints(
    unit: str | None,
    tick_rate: str | float | None,
    etrecord: str | None = None,
    pick: str | None = None,
    rows: str | None = None,
) -> Hints:
    if rows is not None and rows not in ROW_KINDS:
        raise unknown("kind of row", str(rows), ROW_KINDS)
    pick = None if pick is None else str(pick)
    if unit is not None and tick_rate is not None:
        raise UsageError(
            "The numbers are either times (--unit) or ticks (--tick-rate). Use only one of the two options."
        )
    unit = "us" if unit in ("\u00b5s", "\u03bcs") else unit
    if unit is not None and unit not in NS_IN:
        raise unknown("unit", str(unit), NS_IN)
    if tick_rate is None:
        return Hints(unit, None, etrecord, pick, rows)
    match = _RATE.fullmatch(str(tick_rate))
    rate = Fraction(match[1]) * 1000 ** " kmg".index(match[2].lower() or " ") if match else 0
    if not Fraction(1, 1000) <= rate <= _FASTEST:
        raise UsageError(f"--tick-rate takes a rate such as 80MHz or 32768Hz, not {tick_rate!r}.")
    return Hints(None, Fraction(rate).limit_denominator(10**5), etrecord, pick, rows)
