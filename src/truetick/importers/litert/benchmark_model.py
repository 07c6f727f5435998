"""What LiteRT's benchmark_model prints, as text or as its CSV. Rows are in ms, and summaries in us."""

import re

from truetick.analysis.operators.unit_fit import SLACK
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import floats
from truetick.importers.common.records import Recorded, Statistics, damaged, several
from truetick.importers.common.rows import Row, from_rows
from truetick.importers.common.source import Source
from truetick.importers.common.stated import StatedMetric, stated_in
from truetick.importers.common.text import STRAY
from truetick.results.trace import Operator

_TOOL = "LiteRT benchmark_model"
_WHAT = f"the output of {_TOOL}"
_REGULAR = "Operator-wise Profiling Info"
#: Older releases say "Average inference timings".
_CLOSING = "nference timings in us"
_DELEGATE = re.compile(r"Delegate(?:V\d)?$")
_VALUE = rf"-?\d{{1,20}}(?:\.\d{{1,20}})?(?:e[-+]?\d{{1,2}})?(?![\d.e+-]{{0,50}}{STRAY})"
_GAP = r"[,\s]{1,40}"
#: A type may hold commas and a name anything, so a row is known by the numbers between them.
_ROW = re.compile(
    rf"(?P<type>\S.{{0,200}}?)(?:{_GAP}{_VALUE}){{1,2}}{_GAP}(?P<mean>{_VALUE}){_GAP}(?P<share>{_VALUE}|-?nan)%"
    rf"{_GAP}(?:{_VALUE}|-?nan)%{_GAP}{_VALUE}{_GAP}(?P<calls>\d{{1,9}}){_GAP}(?P<name>.+)"
)
_METRICS = (
    StatedMetric("load", "Init: {}, First inference", "us"),
    StatedMetric("first-run", "First inference: {}, ", "us"),
    StatedMetric("memory", r"peak memory footprint \(MB\) via periodic monitoring: {}\n", "MiB"),
    StatedMetric("memory-growth", r"emory footprint[ a-z]{0,40}\(MB\): init=\S{1,20} overall={}\n", "MiB"),
)


def read(source: Source, hints: Hints) -> list[Recorded]:
    found = _read(source.text, source.name)
    found[0].metrics = stated_in(source.text, _METRICS)
    return found


def _read(text: str, name: str) -> list[Recorded]:
    if max(text.count(_REGULAR), text.count(_CLOSING)) > 1:
        raise several(name, "several runs of benchmark_model")
    if "BENCHMARK RESULTS" in text and re.search(r"\(microseconds\): count=\d+ curr=\d+\s", text):
        return [_profile_of_all_runs(text, name)]
    before, profiled, tables = text.partition(_REGULAR)
    if not profiled and "Run Order" in text and "Benchmark Initialization" not in text:
        before, tables = "", text
    summaries = re.findall(r"(?m)^count=\d.*", before)
    # The summary of the warm-up comes first, and looks the same.
    whole = _statistics(summaries[-1], name) if summaries[1:] or (_CLOSING in before and summaries) else None
    if tables:
        return [_profile(tables, whole, name)]
    if whole is None:
        return [_mean_alone(text, name)]
    whole.notes.append("To see its operators, provide the output of a run with --enable_op_profiling=true.")
    if "Benchmark Initialization" in before or not (_CLOSING in before or "BENCHMARK RESULTS" in before):
        whole.warn("truncated-trace", "The log is cut off after the summary of its runs. Copy all of it.")
    return [whole]


def _mean_alone(text: str, name: str) -> Recorded:
    """The Android app logs only the closing line."""
    mean = re.search(rf"{_CLOSING}:.*(?:Inference(?: \(avg\))?|no stats): ({_VALUE})", text)
    if not mean:
        raise damaged(name, _WHAT, "it ends before the benchmark did")
    found = from_rows([], 1000 * float(mean[1]), tool=_TOOL)
    found.notes = ["This is the tool's mean. The file does not say how much the runs vary."]
    return found


def _statistics(line: str, name: str) -> Statistics:
    texts = dict(re.findall(rf"(\w+)=({_VALUE})", line))
    figures = dict(zip(texts, floats(list(texts.values()), name, "."), strict=True))
    # Runs that all took the same are printed as one figure.
    single = "curr" in figures and ("all same" in line or figures.get("count") == 1)
    if single:
        figures |= dict.fromkeys(("avg", "min", "max", "median"), figures["curr"])
    if not {"count", "avg", "min", "max"} <= figures.keys() or not (single or "std" in figures):
        raise damaged(name, _WHAT, f"the line {line[:60]!r} is incomplete")
    mean, low, high = (1000 * figures[key] for key in ("avg", "min", "max"))
    median = 1000 * figures["median"] if "median" in figures else None
    return Statistics(mean, median, low, high, int(figures["count"]), as_profile=True, tool=_TOOL)


def _profile(text: str, whole: Statistics | None, name: str) -> Recorded:
    parts = text.split("= Run Order =")[1:]
    tables = [re.split(r"= Top by|= Summary by|Number of nodes", part, maxsplit=1) for part in parts]
    if not tables or len(tables[0]) == 1:
        raise damaged(name, _WHAT, "its table of operators is cut off")
    matches, *inner = ([m for line in _as_written(t[0]) if (m := _ROW.match(line))] for t in tables)
    if not matches:
        raise damaged(name, _WHAT, "its table of operators has no rows")
    timings = re.search(r"Timings \(microseconds\): (.*)\n", parts[0])
    summed = _statistics(timings[1], name) if timings else None
    rows = [_row(match, summed) for match in matches]
    stated_sum, wall = summed.mean if summed else None, whole.mean if whole else None
    internal = [_row(match, None) for match in inner[-1]] if inner and "Delegate internal" in text else []
    opened = _inside_delegates(rows, internal, wall)
    if opened:
        rows, wall, stated_sum = opened, wall or stated_sum, None
    runs, nested = whole or summed, len(matches) + sum(map(len, inner)) - len(rows)
    found = from_rows(
        rows,
        wall,
        stated_sum,
        rounding=500 * max((row.operator.calls for row in rows), default=1),
        count=runs.count if runs else None,
        extremes=(runs.min or 0, runs.max or 0) if runs else None,
        tool=_TOOL,
        skipped={"of subgraphs or delegates whose time other rows hold": nested},
    )
    if summed is None:
        message = "The output is cut off before the line with the table's total. Copy all of it."
        found.warn("truncated-trace", message)
    return found


def _profile_of_all_runs(text: str, name: str) -> Recorded:
    """With --use_profiler, the newer tool counts each operator's calls over all runs, warm-up included."""
    before, _, table = text.partition("= Top by")[0].partition("= Run Order =")
    phases = [_statistics(line, name) for line in re.findall(r"\bcount=\d.*", before)]
    matches = [match for line in _as_written(table) if (match := _ROW.match(line))]
    runs = sum(phase.count or 0 for phase in phases)
    if not runs or runs not in (int(match["calls"]) for match in matches):
        raise damaged(name, _WHAT, "its table of operators is not of the runs that it reports")
    rows = []
    for match in matches:
        kind, calls = match["type"].strip().removeprefix("Delegate/"), int(match["calls"]) / runs
        operator = Operator(name=f"{kind} {match['name'].strip()}", type=kind, calls=max(1, round(calls)))
        rows.append(Row(operator, float(match["mean"]) * 1e6 * calls))
    wall = sum((phase.mean or 0) * (phase.count or 0) for phase in phases) / runs
    found = from_rows(rows, wall, rounding=500, count=runs, tool=_TOOL)
    found.notes.append("These means include the tool's warm-up runs.")
    return found


def _inside_delegates(rows: list[Row], internal: list[Row], wall: float | None) -> list[Row] | None:
    """With a delegate's own operators in its place. Releases list them beside it, or in a table apart."""
    calls = [row for row in rows if _DELEGATE.search(row.operator.type)]
    others = [row for row in rows if not _DELEGATE.search(row.operator.type)]
    if len({row.operator.type for row in calls}) != 1:
        return None
    if internal:
        fit = sum(row.time for row in internal) <= SLACK * sum(row.time for row in calls)
        return others + internal if fit else None
    beside = any(row.operator.name.startswith("Delegate/") for row in others)
    return others if beside and wall and sum(row.time for row in rows) > wall else None


def _as_written(table: str) -> list[str]:
    """Its lines, without what a spreadsheet does to the CSV."""
    if re.search(r'node type"?;', table):
        table = re.sub("; *", ", ", re.sub(r"(?<=\d),(?=\d)", ".", table))
    return [line.strip(", \t") for line in table.replace('"', "").split("\n")]


def _row(match: re.Match[str], summed: Statistics | None) -> Row:
    calls = int(match["calls"])
    # The mean is of one call, and an operator that only some runs reach has 0 calls.
    time = float(match["mean"]) * 1e6 * calls
    if not calls and summed and summed.mean:
        time = float(match["share"]) / 100 * summed.mean
    name = match["name"].strip().replace("\t", ",")
    kind = match["type"].strip()
    if kind == "DelegateOpInvoke":
        kind = re.sub(r"^Delegate/|:\d+$", "", name)
    return Row(Operator(name=name, type=kind, calls=max(1, calls)), time)
