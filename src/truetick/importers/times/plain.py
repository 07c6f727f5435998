"""Times with no tool's format around them: a list, labelled lines of a log, a CSV column or JSON."""

import re
import unicodedata
from decimal import Decimal

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import (
    QUANTITY,
    TIME_WORD,
    UNITS,
    parse_numbers,
    unit_in,
    unit_in_title,
)
from truetick.importers.common.records import Recorded, Times
from truetick.importers.common.source import MOST_LINES, Source
from truetick.importers.times.column import Column, add_titles, mixed_conditions
from truetick.importers.times.labelled import column_in_log
from truetick.importers.times.tabular import NOT_TIME, column_in_json, column_in_table
from truetick.quantities import NS_IN, counted
from truetick.results.document import Finding

_MISSING = re.compile(r"(?i)[-+]?(?:nan|inf|infinity)|none|null|#?n/?a|#[a-z/0]{3,6}[!?]|-|")
#: A few lines of title, a name, a call such as array(, and the list itself.
_BRACKETED = re.compile(
    r"((?:[^\n\[\d][^\n\[]{0,200}\n){0,3}(?:[^\n=:\[]{1,80}[=:]\s*)?)(?:[\w.]{0,20}\()?\s*"
    r"[\[(]([^\[\]]*)(\][^\[\]\n]*)?"
)
#: Between two rows of numbers, as pandas prints it.
_ELLIPSIS = re.compile(r"\d\n(?:\.\.|\u2026)[. \t]{0,200}\n\d")
_NUMBERED = re.compile(r"#\d+\b|#[,;\t]")
_WRAPPED = re.compile(r"(?:np|numpy)\.\w+\(([^()]*)\)")


def read(source: Source, hints: Hints) -> list[Recorded]:
    name = source.name
    lines, comments = [], []
    for line in source.lines:
        if line.startswith(("#", "//")) and not _MISSING.fullmatch(line) and not _NUMBERED.match(line):
            comments.append(line)
        elif line.strip('\t ,;"'):
            lines.append(line)
    text = "\n".join(lines)
    if _ELLIPSIS.search(text):
        raise UsageError(f"{name} was shortened with '...', so runs are missing. Print all of it.")
    column = (
        column_in_json(text, name, hints.given)
        or _pasted_list(text, name)
        or column_in_table(lines, name, hints.given)
        or _bare_numbers(lines, name)
        or column_in_log(lines, name)
    )
    if column is None:
        raise UsageError(
            f"{name} is no profile or list of times that truetick knows. `truetick show --help` lists the "
            "formats; the simplest is one time a line."
        )
    column.heading = column.heading or next((line for line in comments[:5] if unit_in_title(line)), "")
    column.notes += _left_out([line for line in comments if line != column.heading])
    return [times_of(column, name, hints)]


def times_of(column: Column, name: str, hints: Hints) -> Times:
    if len(column.cells) > MOST_LINES:
        raise UsageError(f"{name} has over {MOST_LINES:,} times, which is the limit. Split it.")
    matches = [QUANTITY.fullmatch(cell) for cell in column.cells]
    for cell, match in zip(column.cells, matches, strict=True):
        if not match and not _MISSING.fullmatch(cell):
            raise UsageError(f"{name} has {cell[:40]!r} among its times. Correct or remove it.")
    found = [match for match in matches if match]
    numbers = parse_numbers([match[1] for match in found], name, column.decimal_mark)
    heading_unit = unit_in(column.heading)
    stated = [UNITS.get(match[2].lower()) if match[2] else heading_unit for match in found]
    units = set(stated)
    if len(units) > 1 and ("ticks" in units or (None in units and not hints.unit)):
        raise UsageError(
            f"{name} gives some of its numbers a unit of time and not others. Give --unit, or write them "
            "alike."
        )
    if units <= {"ticks"} or (units == {None} and not hints.unit):
        times = _as_ticks(numbers, name, hints)
    else:
        if hints.unit and units != {None} and len(units) == 1 and hints.unit not in units and heading_unit:
            raise UsageError(
                f"{name} is headed {column.heading[:60]!r}, but --unit says {hints.unit}. Drop one of them."
            )
        powers = {unit: len(str(NS_IN[unit or hints.unit or "ns"])) - 1 for unit in units}
        values = [number.scaleb(powers[unit]) for number, unit in zip(numbers, stated, strict=True)]
        times = Times(values=values, hinted=None in units)
    times.notes = list(column.notes)
    times.findings = column.findings + mixed_conditions(column, [float(value) for value in times.values])
    if missing := len(matches) - len(found):
        message = (
            f"Left out for holding no number: {counted(missing, 'sample')}. Check why those runs failed."
        )
        times.warn("impossible-sample", message)
    return times


def _as_ticks(numbers: list[Decimal], name: str, hints: Hints) -> Times:
    fraction = next((number for number in numbers if number != number.to_integral_value()), None)
    if fraction is not None and not hints.given:
        raise UsageError(f"{name} does not say what unit {fraction} is in. Give --unit s, ms, us or ns.")
    if fraction is not None and abs(fraction) < 100:
        raise UsageError(f"{name} holds {fraction}, which is no count of ticks. Give its unit with --unit.")
    return Times(clock=hints.clock("file"), values=numbers, raw=True, hinted=True)


def _pasted_list(text: str, name: str) -> Column | None:
    """As Python or NumPy prints one, perhaps assigned to a name."""
    text = _WRAPPED.sub(r"\1", re.sub(r"\AOut\[\d+\]:\s*", "", text))
    # Copied without its brackets.
    if re.match(r"[-\d.]+, [-\d., ]*,\n", text):
        text = f"[{text}]"
    match = _BRACKETED.fullmatch(text)
    if not match:
        return None
    body = match[2].rstrip()
    closed = bool(match[3]) or body.endswith(")")
    if "..." in body:
        raise UsageError(f"{name} is a list that was shortened with '...'. Print all of it, with .tolist().")
    separator = "," if "," in body else r"\s+"
    cells = [cell.strip("'\" \n\t") for cell in re.split(separator, body.rstrip(")").strip())]
    if not QUANTITY.fullmatch(cells[0]) and not any(map(QUANTITY.fullmatch, cells[1:9])):
        return None
    heading = match[1] if unit_in_title(match[1]) else ""
    if closed:
        return Column(heading, cells if cells[-1] else cells[:-1], ".")
    message = "The list has no end, so its last number may be cut short and is left out. Copy all of it."
    return Column(heading, cells[:-1], ".", findings=[Finding("truncated-trace", "warning", message)])


def _bare_numbers(lines: list[str], name: str) -> Column | None:
    """One a line, or all on one line, perhaps under a title and above a summary."""
    cells = [line.strip("\t ,;\"'") for line in lines]
    numeric = [index for index, match in enumerate(map(QUANTITY.fullmatch, cells)) if match]
    titled = len(lines) == 2 and not re.match(r"[-+.]?\d", cells[0])
    if (titled or len(lines) == 1) and (not numeric or cells[-1].count(",") > 1):
        label, _, listed = cells[-1].rpartition(": ")
        for separator in (";", "\t", ", ", ",", " "):
            row = [cell.strip() for cell in listed.split(separator) if cell.strip()]
            if row[1:] and all(map(QUANTITY.fullmatch, row)):
                if separator == "," and "." not in listed and all(len(cell) == 3 for cell in row[1:]):
                    break
                return Column(" ".join([*cells[:-1], label]), row, None if separator in ";\t " else ".")
    others = len(lines) - len(numeric)
    if not numeric or others > max(3, len(numeric)):
        return None
    above = [cell for cell in cells[: numeric[0]] if not _MISSING.fullmatch(cell)]
    places = set(numeric) if others else range(len(cells))
    remarks = [None if i in places or _MISSING.fullmatch(cell) else cell for i, cell in enumerate(cells)]
    values = [cell for cell, remark in zip(cells, remarks, strict=True) if remark is None]
    strays = [remark for remark in remarks if remark is not None]
    # A line that starts like a number is a damaged time, not a remark. A title, such as "10 runs", has words.
    for index, stray in enumerate(strays):
        is_title = index < len(above) and re.search(r"[^\W\d]{2}", stray)
        if re.match(r"[-+]?\.?\d", unicodedata.normalize("NFKC", stray)) and not is_title:
            raise UsageError(f"{name} has {stray[:40]!r} among its times. Correct or remove it.")
    if not above and all(re.fullmatch(r"[1-9]\d*,\d+", value) for value in values):
        raise UsageError(
            f"In {name}, {values[0]!r} may be one number with a comma in it, or two columns. Add a heading "
            "row, or save the numbers with a decimal point."
        )
    heading = next((line for line in reversed(above) if unit_in_title(line)), "")
    if above and not heading and NOT_TIME.search(above[-1]) and not TIME_WORD.search(above[-1]):
        raise UsageError(f"{name} is headed {above[-1][:60]!r}, which is no time. Give the time of each run.")
    column = Column(heading, values, notes=_left_out([stray for stray in strays if stray != heading]))
    if strays[len(above) :]:
        add_titles(column, (r for i, r in enumerate(remarks) if r is None or i > numeric[0]), name)
    return column


def _left_out(lines: list[str]) -> list[str]:
    return [f"Left out: {counted(len(lines), 'line')} of text, such as {lines[0][:40]!r}."] if lines else []
