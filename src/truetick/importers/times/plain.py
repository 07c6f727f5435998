"""Times with no tool's format around them: a list, labelled lines of a log, a CSV column or JSON."""

import re
import unicodedata

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import QUANTITY, TIME_WORD, WITH_A_UNIT, unit_in_title
from truetick.importers.common.records import Recorded
from truetick.importers.common.source import Source
from truetick.importers.times.column import Column, add_titles, require_one_unit
from truetick.importers.times.log import column_in_log
from truetick.importers.times.meaning import recorded_in
from truetick.importers.times.tabular import column_in_json, column_in_table
from truetick.importers.times.values import MISSING
from truetick.importers.times.words import NOT_TIME
from truetick.quantities import counted
from truetick.results.document import Finding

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
    filled = [line for line in source.lines if line.strip('\t ,;"')]
    for line in filled:
        if line.startswith(("#", "//")) and not MISSING.fullmatch(line) and not _NUMBERED.match(line):
            comments.append(line)
        else:
            lines.append(line)
    text = "\n".join(lines)
    if _ELLIPSIS.search(text):
        raise UsageError(f"{name} was shortened with '...', so runs are missing. Print all of it.")
    column = (
        column_in_json(text, name, hints)
        or _pasted_list(text, name)
        or column_in_table(lines, name, hints)
        or _bare_numbers(lines, name)
        or column_in_log(lines, name, hints)
    )
    if column is None:
        raise UsageError(
            f"{name} is not a profile or a list of times that truetick can read. `truetick show --help` "
            "lists the formats; the simplest is one time a line."
        )
    column.heading = column.heading or next((line for line in comments[:5] if unit_in_title(line)), "")
    column.notes += _left_out([line for line in comments if line != column.heading])
    if comments and not column.titles and len(lines) - len(column.cells) in (0, 1):
        # A comment may be all that names the times below it.
        remarks = set(comments)
        around = [line if line in remarks else None for line in filled]
        if len(lines) > len(column.cells):
            around.remove(None)
        add_titles(column, around)
        require_one_unit(column, name)
    return recorded_in(column, name, hints)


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
    heading, title = match[1] if unit_in_title(match[1]) else "", _title(match[1].strip().split("\n"))
    if closed:
        return Column(heading, cells if cells[-1] else cells[:-1], ".", title=title)
    message = "The list has no end, so its last number may be cut short and is left out. Copy all of it."
    return Column(
        heading, cells[:-1], ".", title=title, findings=[Finding("truncated-trace", "warning", message)]
    )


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
                heading = " ".join([*cells[:-1], label])
                return Column(heading, row, None if separator in ";\t " else ".", title=_title([heading]))
    others = len(lines) - len(numeric)
    if not numeric or others > max(3, len(numeric)):
        return None
    above = [cell for cell in cells[: numeric[0]] if not MISSING.fullmatch(cell)]
    places = set(numeric) if others else range(len(cells))
    remarks = [None if i in places or MISSING.fullmatch(cell) else cell for i, cell in enumerate(cells)]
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
        raise UsageError(
            f"{name} is headed {above[-1][:60]!r}, which is not a time. Provide the time of each run."
        )
    column = Column(heading, values, notes=_left_out([stray for stray in strays if stray != heading]))
    column.title = _title(above)
    add_titles(column, remarks)
    require_one_unit(column, name)
    return column


def _title(above: list[str]) -> str:
    """A line with a time of its own, such as "mean: 2 ms", does not speak of those below it."""
    return "" if not above or WITH_A_UNIT.search(above[-1]) else above[-1]


def _left_out(lines: list[str]) -> list[str]:
    return [f"Left out: {counted(len(lines), 'line')} of text, such as {lines[0][:40]!r}."] if lines else []
