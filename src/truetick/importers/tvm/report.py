"""TVM's profiling Report, as JSON, CSV or its printed table. It is one run, in microseconds."""

import re
from collections.abc import Iterable

import msgspec

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import floats
from truetick.importers.common.records import Recorded, damaged, several
from truetick.importers.common.rows import Row, from_rows
from truetick.importers.common.source import Source
from truetick.importers.common.tables import find_table, letters, whole_rows
from truetick.results.trace import Operator

_WHAT = "TVM's report"
_DURATION = "Duration (us)"
_OPTIONAL = ("Argument Shapes", "Device", "Count")
_TENSOR = re.compile(r"(\w+)\[([\d, ]{0,200})\]")
_CELL = re.compile(r"\S+(?: \S+)*")


class _TvmMetric(msgspec.Struct):
    string: str | None = None
    count: int | None = None
    microseconds: float | None = None


class _TvmReport(msgspec.Struct):
    calls: list[dict[str, _TvmMetric]]
    device_metrics: dict[str, dict[str, _TvmMetric]] = {}


def read_json(source: Source, hints: Hints) -> list[Recorded]:
    report = source.parse_json(_TvmReport, _WHAT)

    def cells(row: dict[str, _TvmMetric]) -> dict[str, str]:
        values = {key: (m.string, m.microseconds, m.count) for key, m in row.items()}
        return {key: str(v) for key, options in values.items() for v in options if v is not None}

    totals = [cells(row) for row in report.device_metrics.values()]
    return [_report([cells(call) for call in report.calls], totals, None, source.name, ".")]


def read_csv(source: Source, hints: Hints) -> list[Recorded]:
    layout, lines = find_table(source.lines, ("name", "durationus"), source.name, _WHAT)
    keys = ["Name", _DURATION, *(key for key in _OPTIONAL if letters(key) in map(letters, layout.headings))]
    layout, lines = find_table(source.lines, list(map(letters, keys)), source.name, _WHAT)
    rows = [dict(zip(keys, cells, strict=True)) for cells in whole_rows(layout, lines, source.name, _WHAT)]
    # The tool writes no such row, but people add one.
    added = [row for row in rows if any(cell.lower() in ("total", "sum") for cell in row.values())]
    calls = [row for row in rows if row not in added[:2]]
    return [_report(calls, [], added[0] if added else None, source.name, None)]


def read_table(source: Source, hints: Hints) -> list[Recorded]:
    lines = source.lines
    starts = [index for index, line in enumerate(lines) if re.match(r"Name  .*(?:Duration \(us\)|::)", line)]
    if starts[1:]:
        raise several(source.name, f"{len(starts)} reports")
    heading = lines[starts[0]]
    # Every column but the first is aligned to the right, and any cell may be empty.
    by_end = {cell.end(): cell[0] for cell in _CELL.finditer(heading)}
    calls: list[dict[str, str]] = []
    below: list[dict[str, str]] | None = None
    for line in filter(None, lines[starts[0] + 1 :]):
        first, *rest = _CELL.findall(line) or [""]
        row = {"Name": first} | {by_end.get(c.end(), ""): c[0] for c in list(_CELL.finditer(line))[1:]}
        if _DURATION not in row and list(by_end.values())[1:2] == [_DURATION] and rest:
            row[_DURATION] = rest[0]
        if line.startswith("-----"):
            below = below or []
        elif below is None:
            calls.append(row)
        elif first in ("Sum", "Total"):
            below.append(row)
    sums, totals = ([row for row in below or [] if row["Name"] == name] for name in ("Sum", "Total"))
    found = _report(calls, totals, sums[0] if sums else None, source.name, None)
    if not any(_DURATION in total for total in totals):
        message = "The table has no Total row, so it is cut off and calls may be missing. Copy all of it."
        found.warn("truncated-trace", message)
    return [found]


def _report(
    calls: list[dict[str, str]],
    totals: list[dict[str, str]],
    stated_sum: dict[str, str] | None,
    name: str,
    decimal_mark: str | None,
) -> Recorded:
    if not calls:
        raise damaged(name, _WHAT, "it has no rows")
    if not any(_DURATION in call for call in calls):
        counters = ", ".join(key for key in calls[0] if key != "Name")[:120] or "nothing"
        raise UsageError(
            f"{name} is a TVM report of counts ({counters}), which are not time. Print it with its "
            f"{_DURATION!r} column."
        )
    footer = [row for row in [*totals, *([stated_sum] if stated_sum else [])] if _DURATION in row]
    texts = [row.get(_DURATION, "") for row in calls + footer]
    times = [1000 * microseconds for microseconds in floats(texts, name, decimal_mark)]
    summed = times.pop() if stated_sum and _DURATION in stated_sum else None
    # Each device's timer runs around the whole run.
    wall = max(times[len(calls) :], default=None)
    return from_rows(_merged(zip(calls, times, strict=False)), wall, summed, rounding=5, tool="TVM report")


def _merged(calls: Iterable[tuple[dict[str, str], float]]) -> list[Row]:
    """As the printed table merges them, so that the forms agree."""
    rows: dict[tuple[str, ...], Row] = {}
    for call, time in calls:
        name, shapes, device = (call.get(key, "") for key in ("Name", "Argument Shapes", "Device"))
        count = int(re.sub(r"[.,]0$|\D", "", call.get("Count", ""), flags=re.ASCII)[:12] or 1)
        if earlier := rows.get((name, shapes, device)):
            earlier.operator.calls += count
            rows[name, shapes, device] = Row(earlier.operator, earlier.time + time)
            continue
        tensors = _TENSOR.findall(shapes[:2000])
        sizes = [[int(size) for size in re.findall(r"\d{1,15}", listed)] for _, listed in tensors]
        operator = Operator(
            name=name,
            type=kernel_type(name),
            provider=device or None,
            dtype=tensors[0][0] if tensors else None,
            input_shapes=sizes[:-1],
            output_shapes=sizes[-1:],
            calls=count,
        )
        rows[name, shapes, device] = Row(operator, time)
    return list(rows.values())


def kernel_type(name: str) -> str:
    """Without the module's prefix, or the number that tells equal kernels apart."""
    return re.sub(r"^(?:tvmgen_\w+?_)?fused?_+|_\d+$", "", name[:300]).strip("_") or name
