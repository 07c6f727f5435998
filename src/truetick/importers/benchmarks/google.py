"""Google Benchmark's JSON, CSV and table: a row for each repetition, then statistics, each with its unit."""

import math
import re
from collections import defaultdict
from decimal import Decimal
from statistics import fmean
from typing import Annotated, Literal

import msgspec

from truetick.catalog.metrics import METRICS
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import floats, whole_number
from truetick.importers.common.records import Failed, Recorded, Statistics, Times, damaged, too_new
from truetick.importers.common.source import Source
from truetick.importers.common.stated import stated
from truetick.importers.common.tables import find_table, whole_rows
from truetick.quantities import NS_IN
from truetick.results.metrics import MetricValue

_TOOL = "Google Benchmark"
_WHAT = f"the output of {_TOOL}"
#: The CSV and old releases mark their statistics only so.
_AGGREGATE = re.compile(r"(.+)_(mean|median|stddev|cv|BigO|RMS)")
_PRINTED = re.compile(
    r"(?P<name>\S.{0,999}?)(?<! ) ++(?:(?P<time>[\d.e+]{1,30}) (?P<unit>[mun]?s) +"
    r"(?P<cpu>[\d.e+]{1,30}) (?P=unit) +(?P<count>\d{1,18})(?: .*)?"
    r"|(?:ERROR OCCURRED|SKIPPED): (?P<error>.+))"
)
_RATES = {"items_per_second": ("throughput", "items/s"), "bytes_per_second": ("bytes_per_second", "bytes/s")}
_NOT_COUNTERS = ("real_time", "iterations")
_LARGEST = 1e30


class _Repetition(msgspec.Struct):
    name: str
    run_name: str | None = None
    run_type: Literal["iteration", "aggregate"] | None = None
    aggregate_name: str | None = None
    iterations: Annotated[int, msgspec.Meta(ge=0, lt=2**62)] = 0
    real_time: float | None = None
    time_unit: str | None = None
    error_message: str | None = None
    skip_message: str | None = None
    #: Its cpu_time and its counters, which the reader fills in.
    figures: dict[str, float] = msgspec.field(default_factory=dict, name="truetick's figures")


class _AllColumns(msgspec.Struct):
    benchmarks: list[dict[str, object]]


class _Context(msgspec.Struct):
    json_schema_version: int = 1


class _Output(msgspec.Struct):
    benchmarks: list[_Repetition]
    context: _Context = msgspec.field(default_factory=_Context)


def read(source: Source, hints: Hints) -> list[Recorded]:
    output = source.parse_json(_Output, _WHAT)
    if output.context.json_schema_version > 1:
        raise too_new(source.name, f"from a newer {_TOOL}")
    for row, fields in zip(output.benchmarks, source.parse_json(_AllColumns, _WHAT).benchmarks, strict=True):
        # It writes every counter with a decimal point, and its own indexes and counts without one.
        row.figures = {key: value for key, value in fields.items() if isinstance(value, float)}
    return _benchmarks(output.benchmarks, source.name)


def read_csv(source: Source, hints: Hints) -> list[Recorded]:
    wanted = ("name", "iterations", "realtime", "timeunit", "errormessage")
    layout, lines = find_table(source.lines, wanted, source.name, _WHAT)
    records = list(whole_rows(layout, lines, source.name, _WHAT))
    # All are read together, as any of them may show the decimal mark.
    times = iter(floats([record[2] for record in records if record[2]], source.name))
    rows = []
    for name, count, time, unit, error in records:
        row = _Repetition(name, iterations=whole_number(count) or 0, time_unit=unit.lower())
        row.real_time, row.error_message = next(times) if time else None, error
        rows.append(row)
    return _benchmarks(rows, source.name)


def read_table(source: Source, hints: Hints) -> list[Recorded]:
    rows = []
    for line in source.lines:
        if match := _PRINTED.fullmatch(line):
            row = _Repetition(match["name"], iterations=int(match["count"] or 0), time_unit=match["unit"])
            row.error_message = match["error"]
            row.real_time = floats([match["time"]], source.name)[0] if match["time"] else None
            if re.fullmatch(r"\d+(\.\d+)?", match["cpu"] or ""):
                row.figures = {"cpu_time": float(match["cpu"])}
            rows.append(row)
        elif re.search(r"\d \S?s {2,}\S|\d \S?s$", line) and "   " in line:
            raise damaged(source.name, _WHAT, f"the row {line[:60]!r} is incomplete")
    return _benchmarks(rows, source.name)


def _benchmarks(rows: list[_Repetition], name: str) -> list[Recorded]:
    by_name: defaultdict[str, list[_Repetition]] = defaultdict(list)
    for row in rows:
        if row.run_type is None and (match := _AGGREGATE.fullmatch(row.name)):
            row.run_type, row.run_name, row.aggregate_name = "aggregate", match[1], match[2]
        if row.run_type in (None, "iteration") or row.aggregate_name in ("mean", "median"):
            by_name[row.run_name or row.name].append(row)
    if not by_name or "" in by_name:
        raise damaged(name, _WHAT, "a result has no name" if by_name else "it has no results")
    found = [_benchmark(own, name) for own in by_name.values()]
    for label, recorded in zip(by_name, found, strict=True):
        recorded.tool, recorded.label, recorded.named = _TOOL, label, True
        recorded.metrics = _metrics(by_name[label])
    return found


def _metrics(rows: list[_Repetition]) -> list[MetricValue]:
    """Means over the repetitions, of the figures that every one of them has."""
    rows = [row for row in rows if row.run_type != "aggregate"] or [
        r for r in rows if r.aggregate_name == "mean"
    ]
    metrics = []
    for key in rows[0].figures if rows else ():
        values = [row.figures.get(key, math.nan) for row in rows]
        if key in _NOT_COUNTERS or not all(abs(value) < _LARGEST for value in values):
            continue
        mean, units = fmean(values), {row.time_unit or "" for row in rows}
        if key == "cpu_time":
            metrics += [stated("cpu", mean, unit) for unit in units if len(units) == 1 and unit in NS_IN]
        elif key in _RATES:
            metrics.append(stated(_RATES[key][0], mean, _RATES[key][1]))
        else:
            metrics.append(MetricValue(name=f"counter.{key}" if key in METRICS else key, unit="", value=mean))
    return metrics


def _benchmark(rows: list[_Repetition], name: str) -> Recorded:
    if why := next(filter(None, (row.error_message or row.skip_message for row in rows)), None):
        return Failed(why[:200])
    runs = [row for row in rows if row.run_type != "aggregate"]
    if not runs:
        given = {row.aggregate_name: float(_ns(row, name)) for row in rows}
        note = "These are statistics of the repetitions' real_time. Each repetition is a mean of many runs."
        return Statistics(given.get("mean"), given.get("median"), notes=[note])
    if len(runs) == 1:
        note = "For an interval, run with --benchmark_repetitions=10."
        return Statistics(float(_ns(runs[0], name)), count=runs[0].iterations, notes=[note])
    counts = {row.iterations for row in runs}
    batch = max(1, min(counts)) if len(counts) == 1 else 1
    note = "Each sample is the real_time of one repetition."
    return Times(values=[_ns(row, name) for row in runs], processes=[(len(runs), batch)], notes=[note])


def _ns(row: _Repetition, name: str) -> Decimal:
    if row.real_time is None or row.time_unit not in NS_IN:
        raise damaged(name, _WHAT, f"{row.name[:60]!r} has no real_time with a known time_unit")
    return Decimal(repr(row.real_time)) * NS_IN[row.time_unit]
