"""Reads rows that are the operators of a run, or of several runs, from a plain file."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from statistics import fmean, median

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import QUANTITY, unit_in
from truetick.importers.common.records import Operators
from truetick.importers.common.rows import Row, from_rows, from_runs
from truetick.importers.times.column import Closing, Column
from truetick.importers.times.named import labels_of
from truetick.importers.times.values import ns_of
from truetick.importers.times.words import (
    are_stages,
    layer_kind,
    names_the_model,
    names_the_whole,
    statistic_in,
    words_of,
)
from truetick.quantities import counted
from truetick.results.trace import Operator

_CALLS = {"calls", "ncalls", "count", "instances", "called", "invocations"}
_TYPED = re.compile(r"(.+?) ?\((\w{1,40})\)")
#: ONNX and LiteRT have operators of these names too.
_ALSO_OPERATORS: dict[str, Callable[[list[float]], float]] = {
    "sum": math.fsum,
    "mean": fmean,
    "min": min,
    "max": max,
    "median": median,
}
#: People round what they type.
_CLOSE = 0.01
#: A whole run is seldom longer than this, over the sum of its operators.
_MOST_OVERHEAD = 1.25


def operators_of(
    column: Column, names: list[Column], settings: list[Column], runs: list[Column], name: str, hints: Hints
) -> Operators:
    """`settings` may tell one model's rows from another's, and `runs` number the runs."""
    timed = _time_in_a_run(column, name)
    labels, kinds = _names_and_types(names)
    for setting in settings:
        if len(set(labels)) < len(labels) or {"model", "network"} & set(words_of(setting.heading)):
            raise UsageError(
                f"The operators in {name} differ in {setting.heading[:40]!r} too, so they come from several "
                "models. Keep the rows of one model, with all of their columns."
            )
    closing = column.closing if timed is column else []
    times = ns_of(replace(timed, cells=[*timed.cells, *(row.cell for row in closing)]), column, name, hints)
    rows = [
        Row(Operator(name=label, type=kind), time)
        for label, kind, time in zip(labels, kinds, times, strict=False)
        if time is not None
    ]
    if len(rows) < 2:
        raise UsageError(
            f"{name} has a time for only {counted(len(rows), 'operator')}. Provide the time of every "
            "operator."
        )
    missing = len(labels) - len(rows)
    figures = times[len(labels) :]
    for end in (-1, 0):
        label = rows[end].operator.name
        is_stage = names_the_model(label) and are_stages(set(labels))
        if rows[2:] and not runs and names_the_whole(label) and not is_stage:
            row = rows.pop(end)
            closing, figures = [*closing, Closing(row.operator.name, "")], [*figures, row.time]
    length = _run_length([row.operator.name for row in rows], runs, name)
    if length < len(rows):
        found = from_runs(rows, length, name)
    else:
        whole, stated = _closing_rows(rows, closing, figures, name)
        if whole and whole > _MOST_OVERHEAD * math.fsum(row.time for row in rows):
            _require_no_stage(rows, closing, name)
        if hints.rows is None:
            _require_own_times(rows, name)
        found = from_rows(rows, whole, stated, rounding=_CLOSE * (stated or 0) / len(rows))
    found.notes += column.notes
    if hints.rows is None:
        found.notes.append(
            f"The rows are read as the operators of one run, named by {names[0].heading[:40]!r}. If each "
            "was timed separately, use --rows benchmarks."
        )
    if statistic_in(timed.title or timed.heading) == "total":
        found.notes.append("If the file's totals cover several runs, these figures do too.")
    if missing:
        message = f"Left out for having no number: {counted(missing, 'operator')}. The total may be too low."
        found.warn("impossible-sample", message)
    found.findings += column.findings
    found.hinted = hints.given and not unit_in(column.heading)
    return found


def _time_in_a_run(column: Column, name: str) -> Column:
    """A mean is of one call, so means add up only where each operator is called as often."""
    figures = column.figures or {statistic_in(column.title) or "total": column}
    uneven = any(_CALLS & set(words_of(each.heading)) and len(set(each.cells)) > 1 for each in column.beside)
    for kind in ["total"] if uneven else ["mean", "total", "median"]:
        if kind in figures:
            return figures[kind]
    raise UsageError(
        f"The figures under {column.title[:40]!r} in {name} do not add up to a run. Provide each operator's "
        "total time in a run, over all of its calls."
    )


def _names_and_types(columns: list[Column]) -> tuple[list[str], list[str]]:
    """The column that tells rows apart best has their names, and goes first."""
    columns.sort(
        key=lambda each: (bool(QUANTITY.fullmatch(each.cells[0])), -len(set(each.cells)), _is_type(each))
    )
    labels = [re.sub(r"=(?=\d+$)", " ", label) for label in labels_of(columns[:1])]
    if typed := next(filter(_is_type, columns[1:]), None):
        return labels, labels_of([typed])
    matches = [_TYPED.fullmatch(label) for label in labels]
    if all(matches):
        return [match[1] for match in matches if match], [match[2] for match in matches if match]
    return labels, [label.rstrip("0123456789_-. #") or label for label in labels]


def _is_type(column: Column) -> bool:
    return bool({"type", "kind", "op"} & set(words_of(column.heading)))


def _run_length(names: list[str], runs: list[Column], name: str) -> int:
    if runs:
        return runs[0].cells.count(runs[0].cells[0])
    if len(set(names)) == len(names):
        return len(names)
    length = [*names, names[0]].index(names[0], 1)
    repeats = length < len(names) and names[length:] == names[:-length]
    # A name with a number is one node's. Any other may be a type, which a model has many of.
    numbered = [each for each in names if re.search(r"\d$", each)]
    if repeats and numbered and len(set(names)) == length:
        return length
    if repeats or len(set(numbered)) < len(numbered) or 2 * len(set(names)) <= len(names):
        raise UsageError(
            f"Operators recur in {name}, so it may hold one run or several. Give each operator of a run its "
            "own name, and number the runs in a column headed run."
        )
    return len(names)


def _closing_rows(
    rows: list[Row], closing: list[Closing], figures: list[float | None], name: str
) -> tuple[float | None, float | None]:
    """The file's time of a whole run, and its sum. Those that turn out to be operators join `rows`."""
    times, whole, stated = [row.time for row in rows], None, None
    for (label, cell, below), time in zip(closing, figures, strict=True):
        work_out = _ALSO_OPERATORS.get(label.lower())
        if time is None:
            continue
        if work_out and not below:
            rows.append(Row(Operator(name=label, type=label), time))
        elif work_out and not math.isclose(time, work_out(times), rel_tol=_CLOSE):
            raise UsageError(
                f"The last rows of {name} have {label!r}, whose value is not that statistic of the other "
                "rows. If that row is an operator, give it a longer name. Otherwise remove the row."
            )
        elif statistic_in(label) == "total":
            stated = time
        elif statistic_in(label) is None and time >= max(times):
            whole = time
        elif not cell:
            rows.append(Row(Operator(name=label, type=label), time))
    return whole, stated


def _require_no_stage(rows: list[Row], closing: list[Closing], name: str) -> None:
    """A row such as "inference" that is far longer than the rest may hold them, or run beside them."""
    label = next((row.label for row in closing if names_the_model(row.label)), None)
    if label and not any(layer_kind(row.operator.name) for row in rows):
        raise UsageError(
            f"In {name}, the row {label[:60]!r} may be the whole run or one stage of it. Rename that row "
            "'total' if it includes the other rows, or 'model stage' if it does not."
        )


def _require_own_times(rows: list[Row], name: str) -> None:
    """A module's time usually holds that of those inside it, and a total may be under any name."""
    total, names = math.fsum(row.time for row in rows), {row.operator.name for row in rows}
    holders = []
    for operator, time in [rows[0], rows[-1]] if rows[3:] else []:
        most = 1 + _CLOSE if layer_kind(operator.name) else _MOST_OVERHEAD
        if (1 - _CLOSE) * (total - time) <= time <= most * (total - time):
            holders.append(operator.name)
    paths = (inner[: part.start()] for inner in names for part in re.finditer(r"[./]", inner[:200]))
    if holders := holders or sorted(names.intersection(paths)):
        raise UsageError(
            f"In {name}, the time of {holders[0][:60]!r} may include that of other rows. Remove the parent "
            "rows, or use --rows operators if every row is self time."
        )
