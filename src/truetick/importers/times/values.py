"""Turns a column's cells into times, in the unit that they, their heading or the user gives."""

import re
from decimal import Decimal

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import QUANTITY, UNITS, doubtful_point, parse_numbers, unit_in
from truetick.importers.common.records import Times
from truetick.importers.common.source import MOST_LINES
from truetick.importers.times.column import Column
from truetick.quantities import NS_IN, counted
from truetick.results.clock import NS_PER_SECOND

MISSING = re.compile(r"(?i)[-+]?(?:nan|inf|infinity)|none|null|#?n/?a|#[a-z/0]{3,6}[!?]|-|")


def times_of(column: Column, name: str, hints: Hints) -> Times:
    if len(column.cells) > MOST_LINES:
        raise UsageError(f"{name} has over {MOST_LINES:,} times, which is the limit. Split it.")
    matches = [QUANTITY.fullmatch(cell) for cell in column.cells]
    for cell, match in zip(column.cells, matches, strict=True):
        if not match and not MISSING.fullmatch(cell):
            raise UsageError(f"{name} has {cell[:40]!r} among its times. Correct or remove it.")
    found = [match for match in matches if match]
    numbers = parse_numbers([match[1] for match in found], name, column.decimal_mark)
    point = None if column.decimal_mark else doubtful_point([match[1] for match in found])
    choice = (
        f"The point in {point!r} is taken as a decimal point, and not as a separator of thousands."
        if point
        else ""
    )
    one_unit = len({match[2] for match in found}) == 1
    # Beside 980, it is more likely 1,250.
    if point and 20 * min(numbers) < max(numbers) and max(numbers).as_tuple().exponent == 0 and one_unit:
        raise UsageError(
            f"In {name}, the point of {point!r} may be a decimal point or may separate thousands. Write "
            "whole numbers with no separator, or all numbers with decimals."
        )
    heading_unit = unit_in(column.heading)
    stated = [UNITS.get(match[2].lower()) if match[2] else heading_unit for match in found]
    units = set(stated)
    if len(units) > 1 and ("ticks" in units or (None in units and not hints.unit)):
        raise UsageError(
            f"{name} gives some of its numbers a unit of time and not others. Use --unit, or write a unit "
            "after every number."
        )
    if units <= {"ticks"} or (units == {None} and not hints.unit):
        times = _as_ticks(numbers, name, hints, choice)
    else:
        if hints.unit and units != {None} and len(units) == 1 and hints.unit not in units and heading_unit:
            raise UsageError(
                f"{name} is headed {column.heading[:60]!r}, but --unit says {hints.unit}. Remove --unit, or "
                "correct the heading."
            )
        powers = {unit: len(str(NS_IN[unit or hints.unit or "ns"])) - 1 for unit in units}
        values = [number.scaleb(powers[unit]) for number, unit in zip(numbers, stated, strict=True)]
        times = Times(values=values, hinted=None in units)
    times.notes, times.findings = [*column.notes, *filter(None, [choice])], list(column.findings)
    if missing := len(matches) - len(found):
        message = f"Left out for having no number: {counted(missing, 'sample')}. Check why those runs failed."
        times.warn("impossible-sample", message)
    return times


def _as_ticks(numbers: list[Decimal], name: str, hints: Hints, choice: str) -> Times:
    choice = choice and f" {choice} If the point separates thousands, remove it."
    fraction = next((number for number in numbers if number != number.to_integral_value()), None)
    if fraction is not None and not hints.given:
        raise UsageError(
            f"{name} does not say what unit {fraction} is in. Use --unit s, ms, us or ns.{choice}"
        )
    if fraction is not None and abs(fraction) < 100:
        raise UsageError(
            f"{name} holds {fraction}, which is not a whole number of ticks. Use --unit to give its "
            f"unit.{choice}"
        )
    return Times(clock=hints.clock("file"), values=numbers, raw=True, hinted=True)


def ns_of(column: Column, main: Column, name: str, hints: Hints) -> list[float | None]:
    """For each cell. `main` is the column of its table whose decimal mark and unit were looked for."""
    heading = column.heading if unit_in(column.heading) else main.heading
    times = times_of(Column(heading, column.cells, main.decimal_mark), name, hints)
    if times.clock.rate is None and times.values:
        raise UsageError(f"{name} does not say what unit its numbers are in. Use --unit or --tick-rate.")
    main.notes += [note for note in times.notes if note not in main.notes]
    ticks, seconds = times.clock.rate or (1, 1)
    values = (float(value) * seconds * NS_PER_SECOND / ticks for value in times.values)
    return [None if MISSING.fullmatch(cell) else next(values) for cell in column.cells]
