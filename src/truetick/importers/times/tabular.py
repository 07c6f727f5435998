"""Finds the one column of times in a CSV table or in JSON, and refuses to choose among several."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints, pick_one
from truetick.importers.common.numerals import QUANTITY, TIME_WORD, WITH_A_UNIT, unit_in, unit_in_title
from truetick.importers.common.tables import split_cells
from truetick.importers.times.column import Closing, Column, add_titles, require_one_unit
from truetick.importers.times.log import column_in_log
from truetick.importers.times.spreads import without_spreads
from truetick.importers.times.values import MISSING
from truetick.importers.times.words import NOT_TIME, names_a_statistic, statistic_in, subject_of
from truetick.quantities import counted

_SAMPLES = re.compile(r"(?i)(?:.*\.)?(?:samples|results|values?|measurements)")
_NOT_A_DURATION = re.compile(
    r"(?i)stamp|\bdate|start|begin|(?<![a-z])end(?!.?to)|epoch|warm|(?:count|size|threads)\b"
)
_COUNTER = re.compile(
    r"(?i)(?:run|iter|iteration|index|idx|sample|trial|step|id|i|n|no|#|)[ _.]?(?:id|no|#)?"
)
_UNIT_HEADING = re.compile(r"(?i)(?:(?:time|latency)[ _]?)?units?")
_UNHEADED = re.compile(r"column \d+")
#: Cells that may hold spaces, with two or more between them.
_ALIGNED = "  "
_RULE = re.compile(r"[-=+|: \u2500-\u257f]{3,}")
_MOST_OTHER_ROWS = 10
_LONGEST_HEADING = 80
#: A list no longer than this may be a setting.
_LONGEST_SHAPE = 6


def column_in_table(lines: list[str], name: str, hints: Hints) -> Column | None:
    lines = [
        line.replace("\u2502", "|").replace("\u2503", "|") for line in lines if not _RULE.fullmatch(line)
    ]
    for delimiter in (";", "\t", "|", ",", _ALIGNED, " "):
        if 2 * sum(delimiter in line for line in lines[:200]) <= len(lines[:200]) or len(lines) < 2:
            continue
        if delimiter == " " and any(line[-1].isalpha() and QUANTITY.fullmatch(line) for line in lines[:200]):
            continue
        rows = [_cells(line, delimiter) for line in lines]
        centres = {number for row in rows[:200] for cell in row for number in without_spreads(cell)[1]}
        if centres:
            rows = [[without_spreads(cell)[0] for cell in row] for row in rows]
        if column := _column_in_rows(rows, name, delimiter, hints):
            had_spreads = any(cell.partition(" ")[0] in centres for cell in column.cells[:200])
            if had_spreads and statistic_in(column.title) in (None, "spread"):
                column.title = "median" if "median" in column.title.lower() else "mean"
            return column
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == _ALIGNED:
        return re.split(r"  +", line)
    return line.split() if delimiter == " " else split_cells(line, delimiter)


def _column_in_rows(rows: list[list[str]], name: str, delimiter: str, hints: Hints) -> Column | None:
    width = Counter(len(row) for row in rows if _has_numbers(row)).most_common(1)
    if not width or width[0][0] < 2:
        return None
    count = width[0][0]
    first = next(i for i, row in enumerate(rows) if len(row) == count and _has_numbers(row))
    above = [row for row in rows[:first] if any(cell.strip("-:= ") for cell in row)]
    headed = bool(above) and len(above[-1]) == count and not _has_numbers(above[-1])
    body = [row for row in rows[first:] if not (headed and row == above[-1])]
    data = _runs_among([row for row in body if _has_numbers(row)])
    # Prose has delimiters and numbers too.
    if len(data) < (len(rows) - _MOST_OTHER_ROWS) / 2 or (
        headed and max(map(len, above[-1])) > _LONGEST_HEADING
    ):
        return None
    if not data or (not headed and not _is_plainly_a_table(data, delimiter, bool(above))):
        return None
    # The headings show that this delimiter is only inside a cell of a table with commas.
    if (
        not headed
        and above
        and not above[-1][1:]
        and 2 < above[-1][0].count(",") == "".join(data[0]).count(",")
    ):
        return None
    if odd := next((row for row in data if len(row) != count), None):
        # So do the lines of a log, whose times stand among words.
        if not headed and any(WITH_A_UNIT.search(cell) and not QUANTITY.fullmatch(cell) for cell in odd):
            return None
        raise UsageError(
            f"{name} has {count} columns, but {len(odd)} in the row {delimiter.join(odd)[:60]!r}. Correct "
            "that row."
        )
    headings = above[-1] if headed else [f"column {number + 1}" for number in range(count)]
    cells = [[row[index] for row in data] for index in range(count)]
    columns = [Column(*pair, of_records=True) for pair in zip(headings, cells, strict=True)]
    column = _choose(columns, name, hints)
    if column is None:
        return None
    if not unit_in(column.heading):
        titles = (" ".join(row) for row in above[: len(above) - headed])
        column.heading += next((f" {unit}" for unit in map(unit_in_title, titles) if unit), "")
    if len(body) > len(data):
        column.notes.append(f"Left out: {counted(len(body) - len(data), 'row')} of text or totals.")
        runs, place = set(map(id, data)), next(i for i, each in enumerate(columns) if each is column)
        last = max(index for index, row in enumerate(body) if id(row) in runs)
        column.closing = [
            Closing(
                " ".join(cell for cell in row if not QUANTITY.fullmatch(cell)).strip(), row[place], at > last
            )
            for at, row in enumerate(body)
            if id(row) not in runs and len(row) > place and QUANTITY.fullmatch(row[place])
        ]
        kept = (row for row in body if id(row) in runs or not _has_numbers(row))
        add_titles(column, (None if id(row) in runs else " ".join(row).strip() for row in kept))
        require_one_unit(column, name)
    if delimiter == ";" and any(
        "," in cell for each in (column, *column.figures.values()) for cell in each.cells
    ):
        column.decimal_mark = ","
    return column


def _has_numbers(row: list[str]) -> bool:
    """Or a mark such as NaN in a number's place."""
    return any(map(QUANTITY.fullmatch, row)) or any(cell[2:] and MISSING.fullmatch(cell) for cell in row)


def _runs_among(rows: list[list[str]]) -> list[list[str]]:
    """Without the totals and statistics that people add, in any language where the runs are numbered."""
    numbered = [row for row in rows if row[0].isdecimal()]
    if 2 * len(numbered) >= len(rows) > len(numbered) and _counts_up([row[0] for row in numbered]):
        return numbered
    words = Counter(cell for row in rows for cell in row if not QUANTITY.fullmatch(cell))
    # One that many rows have, such as "max", is a setting.
    summaries = {w for w, count in words.items() if count < max(3, len(rows) / 3) and names_a_statistic(w)}
    others = [row for row in rows if summaries.isdisjoint(row)]
    # Where statistics are the most, they are what the table is about.
    return others if len(others) > sum(statistic_in(word) != "total" for word in summaries) else rows


def _is_plainly_a_table(rows: list[list[str]], delimiter: str, titled: bool) -> bool:
    """Without headings, "30,41" may be one number, and "took 30 ms" a sentence."""
    if delimiter in (" ", _ALIGNED):
        return all(all(map(QUANTITY.fullmatch, row)) for row in rows) and _counts_up([r[0] for r in rows])
    if delimiter == "," and any(QUANTITY.fullmatch(",".join(row)) for row in rows):
        return not titled and len(rows) > 5 and _counts_up([row[0] for row in rows])
    return len(rows) > 1


def _counts_up(cells: list[str]) -> bool:
    return len(cells) > 2 and any(cells == [str(n) for n in range(at, at + len(cells))] for at in (0, 1))


def _choose(columns: list[Column], name: str, hints: Hints) -> Column | None:
    numeric = [c for c in columns if 2 * sum(map(bool, map(QUANTITY.fullmatch, c.cells))) > len(c.cells)]
    if not numeric:
        return None
    if (heading := hints.choose([column.heading for column in numeric])) is not None:
        chosen = next(column for column in numeric if column.heading == heading)
        chosen.picked = True
    else:
        chosen = _time_among(numeric, columns, name, hints)
    if not _UNHEADED.fullmatch(chosen.heading):
        chosen.title = chosen.heading
    for column in columns:
        if len(column.cells) != len(chosen.cells) or column is chosen:
            continue
        if _UNIT_HEADING.fullmatch(column.heading):
            for timed in chosen.figures.values() or [chosen]:
                pairs = zip(timed.cells, column.cells, strict=True)
                timed.cells = [f"{cell} {unit}".strip() if cell else cell for cell, unit in pairs]
        else:
            chosen.beside.append(column)
    if columns[1:] and not chosen.figures:
        chosen.notes.append(f"Read from {chosen.heading!r}.")
    return chosen


def _time_among(numeric: list[Column], columns: list[Column], name: str, hints: Hints) -> Column:
    signs = _NOT_A_DURATION.search, NOT_TIME.search, _COUNTER.fullmatch
    possible = [c for c in numeric if not any(sign(c.heading) for sign in signs)]
    with_unit = [c for c in possible if unit_in(c.heading) or c.cells[0][-1:].isalpha()]
    named = with_unit or [c for c in possible if TIME_WORD.search(c.heading) or _SAMPLES.fullmatch(c.heading)]
    named = named or [c for c in possible if names_a_statistic(c.heading)]
    if not named:
        # A unit says that the numbers are times only where there is nothing else that it could mean.
        others = [c for c in columns if not (_counts_up(c.cells) or _COUNTER.fullmatch(c.heading))]
        lone = [c for c in possible if any(c is other for other in others)]
        if hints.given and len(lone) == 1 and (len(others) == 1 or _UNHEADED.fullmatch(lone[0].heading)):
            return lone[0]
        headings = ", ".join(repr(column.heading[:30]) for column in numeric[:6])
        raise UsageError(
            f"No column of {name} is headed as a time ({headings}). If a column holds times, give it a "
            "heading such as time_ms, or choose it with --pick and --unit."
        )
    if len(named) == 1:
        return named[0]
    named = [column for column in named if statistic_in(column.heading) != "spread"] or named
    figures = {statistic_in(column.heading) or "": column for column in named}
    alike = len({(subject_of(column.heading), len(column.cells)) for column in named}) == 1
    middle = figures.get("median") or figures.get("mean")
    if middle and alike and "" not in figures and len(figures) == len(named):
        middle.figures = figures
        return middle
    # The first is the example in the advice.
    named.sort(key=lambda column: statistic_in(column.heading) not in (None, "median", "mean"))
    raise pick_one(name, "several columns that may be the time", [c.heading for c in named], hints)


def column_in_json(text: str, name: str, hints: Hints) -> Column | None:
    """An object with a list of times, or a list of objects with one time each, or one such object a line."""
    if not re.match(r"\s*(?:\[\s*)?\{|\s*\[\s*\[", text):
        return None
    as_text: dict[str, Any] = {"parse_float": str, "parse_int": str, "parse_constant": str, "strict": False}
    try:
        value = json.loads(text, **as_text)
    except ValueError as error:
        try:
            value = [json.loads(line, **as_text) for line in text.split("\n")]
        except ValueError:
            raise UsageError(f"{name} is damaged or cut-off JSON: {error}. Save it again.") from error
    columns = _columns_of(value)
    fields = value.items() if isinstance(value, dict) else []
    unit = next((v for key, v in fields if re.fullmatch(_UNIT_HEADING, key)), None)
    column = _choose(columns, name, hints)
    if column is None and isinstance(value, dict):
        column = column_in_log(
            [f"{key.replace('.', ' ')}: {field}" for key, field in _fields_of(value)], name, hints
        )
    if column is None:
        raise UsageError(
            f'{name} is JSON, but holds no list of times. Write one like {{"times_ms": [2.1, 2.0]}}.'
        )
    column.heading += f" {unit}" if isinstance(unit, str) else ""
    column.decimal_mark = "."
    return column


def _columns_of(value: object, path: str = "") -> list[Column]:
    if isinstance(value, dict):
        columns = []
        for key, member in value.items():
            if isinstance(member, list) and member and not isinstance(member[0], dict | list):
                columns.append(Column(f"{path}{key}", [str(item) for item in member]))
            else:
                # Two lists of one name are told apart by where they are.
                columns += _columns_of(member, f"{path}{key}." if isinstance(member, dict) else path)
        return columns
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        records = [dict(_fields_of(item)) for item in value]
        keys = list(dict.fromkeys(key for record in records for key in record))[:100]
        return [Column(key, [str(record.get(key)) for record in records], of_records=True) for key in keys]
    return []


def _fields_of(record: dict[str, object], path: str = "") -> Iterator[tuple[str, object]]:
    """With those inside others, which may be all that tells one benchmark from the next."""
    for key, member in record.items():
        if isinstance(member, dict):
            yield from _fields_of(member, f"{path}{key}.")
        elif member is not None and not (isinstance(member, list) and len(member) > _LONGEST_SHAPE):
            yield f"{path}{key}", member
