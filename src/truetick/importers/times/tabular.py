"""Finds the one column of times in a CSV table or in JSON, and refuses to choose among several."""

import json
import re
from collections import Counter
from typing import Any

from truetick.errors import UsageError
from truetick.importers.common.numerals import QUANTITY, TIME_WORD, unit_in, unit_in_title
from truetick.importers.common.tables import split_cells
from truetick.importers.times.column import SUMMARY_WORD, Column, add_titles
from truetick.quantities import counted

_SAMPLES = re.compile(r"(?i)samples|results|values?|measurements")
NOT_TIME = re.compile(
    r"(?i)throughput|fps|bytes|memory|accuracy|loss|(?:/|per[ _]?)s(?:ec(?:ond)?)?\b|\b[kmg]i?b\b"
)
_NOT_A_DURATION = re.compile(
    r"(?i)stamp|\bdate|start|begin|(?<![a-z])end(?!.?to)|epoch|warm|(?:count|size|threads)\b"
)
_COUNTER = re.compile(
    r"(?i)(?:run|iter|iteration|index|idx|sample|trial|step|id|i|n|no|#|)[ _.]?(?:id|no|#)?"
)
_SUBJECT = re.compile(
    r"(?i)(?:op|operator|layer|node|kernel|model|command|benchmark|name|(?:unique )?tag"
    r"|percentile|quantile|statistic|metric)(?:[ _]?(?:name|type))?"
)
_MOST_OTHER_ROWS = 10
_LONGEST_HEADING = 80


def column_in_table(lines: list[str], name: str, hinted: bool) -> Column | None:
    """A user who gave a unit has `hinted` that an only column of numbers is time, whatever its heading."""
    for delimiter in (";", "\t", "|", ",", " "):
        if 2 * sum(delimiter in line for line in lines[:200]) <= len(lines[:200]) or len(lines) < 2:
            continue
        if delimiter == " " and any(line[-1].isalpha() and QUANTITY.fullmatch(line) for line in lines[:200]):
            continue
        rows = [line.split() if delimiter == " " else split_cells(line, delimiter) for line in lines]
        if column := _column_in_rows(rows, name, delimiter, hinted):
            return column
    return None


def _column_in_rows(rows: list[list[str]], name: str, delimiter: str, hinted: bool) -> Column | None:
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
    if odd := next((row for row in data if len(row) != count), None):
        raise UsageError(
            f"{name} has {count} columns, but {len(odd)} in the row {delimiter.join(odd)[:60]!r}. Mend "
            "that row."
        )
    headings = above[-1] if headed else [f"column {number + 1}" for number in range(count)]
    cells = [[row[index] for row in data] for index in range(count)]
    column = _choose([Column(*pair) for pair in zip(headings, cells, strict=True)], name, hinted)
    if column is None:
        return None
    if not unit_in(column.heading):
        titles = (" ".join(row) for row in above[: len(above) - headed])
        column.heading += next((f" {unit}" for unit in map(unit_in_title, titles) if unit), "")
    if len(body) > len(data):
        column.notes.append(f"Left out: {counted(len(body) - len(data), 'row')} of text or totals.")
        runs = set(map(id, data))
        kept = (row for row in body if id(row) in runs or not _has_numbers(row))
        add_titles(column, (None if id(row) in runs else " ".join(row).strip() for row in kept), name)
    if delimiter == ";" and any("," in cell for cell in column.cells):
        column.decimal_mark = ","
    return column


def _has_numbers(row: list[str]) -> bool:
    return any(map(QUANTITY.fullmatch, row))


def _runs_among(rows: list[list[str]]) -> list[list[str]]:
    """Without the totals and statistics that people add, in any language where the runs are numbered."""
    numbered = [row for row in rows if row[0].isdecimal()]
    if 2 * len(numbered) >= len(rows) > len(numbered) and _counts_up([row[0] for row in numbered]):
        return numbered
    # One that many rows have, such as "max-autotune", is a setting.
    words = Counter(cell for row in rows for cell in row if SUMMARY_WORD.match(cell))
    summaries = {word for word, count in words.items() if count < max(3, len(rows) / 3)}
    return [row for row in rows if summaries.isdisjoint(row)]


def _is_plainly_a_table(rows: list[list[str]], delimiter: str, titled: bool) -> bool:
    """Without headings, "30,41" may be one number, and "took 30 ms" a sentence."""
    if delimiter == " ":
        return all(all(map(QUANTITY.fullmatch, row)) for row in rows) and _counts_up([r[0] for r in rows])
    if delimiter == "," and any(QUANTITY.fullmatch(",".join(row)) for row in rows):
        return not titled and len(rows) > 5 and _counts_up([row[0] for row in rows])
    return len(rows) > 1


def _counts_up(cells: list[str]) -> bool:
    return len(cells) > 2 and any(cells == [str(n) for n in range(at, at + len(cells))] for at in (0, 1))


def _choose(columns: list[Column], name: str, hinted: bool) -> Column | None:
    numeric = [c for c in columns if 2 * sum(map(bool, map(QUANTITY.fullmatch, c.cells))) > len(c.cells)]
    signs = _NOT_A_DURATION.search, NOT_TIME.search, _COUNTER.fullmatch
    possible = [c for c in numeric if not any(sign(c.heading) for sign in signs)]
    with_unit = [c for c in possible if unit_in(c.heading) or c.cells[0][-1:].isalpha()]
    named = with_unit or [c for c in possible if TIME_WORD.search(c.heading) or _SAMPLES.fullmatch(c.heading)]
    chosen = named or [c for c in possible if not _counts_up(c.cells) and hinted]
    headings = ", ".join(repr(column.heading[:30]) for column in (chosen or numeric)[:6])
    if not chosen and numeric:
        raise UsageError(
            f"No column of {name} is headed as a time ({headings}). Head it like time_ms, or give --unit."
        )
    if chosen[1:]:
        raise UsageError(
            f"{name} has several columns that may be the time of a run: {headings}. Keep one, for example "
            "with cut or jq, and pipe it to `truetick show -`."
        )
    if not chosen:
        return None
    for column in columns:
        kinds = sorted(set(column.cells))
        if _SUBJECT.fullmatch(column.heading) and len({re.sub(r"^run\W?\d+$", "", k) for k in kinds}) > 1:
            raise UsageError(
                f"The rows of {name} differ in {column.heading!r} ({kinds[0][:30]!r}, {kinds[1][:30]!r}), "
                "so they are not runs of one workload. Keep the rows of one."
            )
        if column.heading.lower() in ("unit", "units") and len(column.cells) == len(chosen[0].cells):
            pairs = zip(chosen[0].cells, column.cells, strict=True)
            chosen[0].cells = [f"{cell} {unit}".strip() if cell else cell for cell, unit in pairs]
    if columns[1:]:
        chosen[0].notes.append(f"Read from {chosen[0].heading!r}.")
        chosen[0].beside = [column for column in columns if column is not chosen[0]]
    return chosen[0]


def column_in_json(text: str, name: str, hinted: bool) -> Column | None:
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
    unit = next((v for key, v in fields if re.fullmatch(r"(?i)(?:(?:time|latency)_?)?units?", key)), None)
    column = _choose(columns, name, hinted)
    if column is None:
        raise UsageError(
            f'{name} is JSON, but holds no list of times. Write one like {{"times_ms": [2.1, 2.0]}}.'
        )
    column.heading += f" {unit}" if isinstance(unit, str) else ""
    column.decimal_mark = "."
    return column


def _columns_of(value: object) -> list[Column]:
    if isinstance(value, dict):
        columns = []
        for key, member in value.items():
            if isinstance(member, list) and member and not isinstance(member[0], dict | list):
                columns.append(Column(key, [str(item) for item in member]))
            else:
                columns += _columns_of(member)
        return columns
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        keys = [key for key, member in value[0].items() if isinstance(member, str)][:100]
        return [Column(key, [str(item.get(key)) for item in value]) for key in keys]
    return []
