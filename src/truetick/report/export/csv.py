"""Any result as one table of CSV, with its numbers unrounded."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from truetick.catalog.metrics import LATENCY
from truetick.quantities import format_shape
from truetick.report.parts import levels_of
from truetick.report.readings import COUNTED, readings_of
from truetick.report.render.text import printable
from truetick.results.bisection import Bisection
from truetick.results.comparison import Change, Comparison
from truetick.results.document import Document
from truetick.results.measurement import Measurement
from truetick.results.profile import Profile
from truetick.results.searches.tuning import Tuning
from truetick.results.suite import Suite, SuiteHistory

_CsvRow = dict[str, object]
_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_LATENCY = "unit median low high mean min max p90 p99 count first_run peak_memory"
_IN_COLUMNS = (LATENCY, "mean", "p90", "p99", "first-run", "memory")
_FITNESS = "unit clock_step clock_resolution run_noise drift pair_noise"
_ESTIMATE = "ratio low high"
_CHANGE = "baseline candidate verdict ratio low high confidence basis unit"


def as_csv(result: Document) -> str:
    columns, rows_of = _SHEETS["check" if isinstance(result, Suite) and result.summary.check else result.kind]
    sheet = io.StringIO()
    rows = [{column: _cell(value) for column, value in row.items()} for row in rows_of(result)]
    # Metrics that have no column of their own follow the others.
    names = dict.fromkeys([*columns.split(), *(column for row in rows for column in row)])
    writer = csv.DictWriter(sheet, names, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    text = sheet.getvalue()
    # Excel reads UTF-8 only after this mark, and some scripts trip on it.
    return text if text.isascii() else "\ufeff" + text


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text


def _fields(record: object, names: str) -> _CsvRow:
    return {name: getattr(record, name) for name in names.split()}


def _readings(result: Measurement) -> Iterator[_CsvRow]:
    common: _CsvRow = {"workload": result.subject.label, "unit": result.summary.unit}
    for reading in readings_of(result.processes, result.subject.clocks):
        # In a column of their own, so that a plain mean of `time` is right.
        column = "time" if reading.phase in COUNTED else "excluded_time"
        device = _fields(reading, "wall device enqueue") if column == "time" else {}
        yield common | _fields(reading, "process phase batch reason") | {column: reading.time} | device
    if not result.processes:
        figure = "median" if result.summary.mean is None else "mean"
        yield common | {"phase": f"stated-{figure}", "time": getattr(result.summary, figure)}


def _operators(result: Profile) -> Iterator[_CsvRow]:
    summary = result.summary

    def timed(row: str, time: float) -> _CsvRow:
        share = summary.share(time) if summary.total else None
        return {"row": row, "time": time, "unit": summary.unit, "share": share}

    if run := summary.sampling:
        # From other runs than the operators, so their rows are a table of their own that sums to its total.
        for function in summary.functions or ():
            yield {"row": "function", "unit": "ns"} | _fields(
                function, "name time module kind within executes"
            )
        rest = {
            "system": run.system,
            "waiting": run.waiting,
            "unsampled": run.unsampled,
            "overlap": -run.overlap,
        }
        yield from ({"row": "no-function", "unit": "ns", "name": n, "time": time} for n, time in rest.items())
        if not summary.operators:
            return
    for operator in summary.operators:
        yield (
            timed("operator", operator.time)
            | _fields(operator, "name type calls kernel provider dtype parent source")
            | _fields(operator, "module flops bytes bound efficiency headroom")
            | {"inputs": " ".join(map(format_shape, operator.input_shapes))}
        )
    yield timed("unattributed", summary.unattributed)
    if summary.overlap:
        yield timed("overlap", -summary.overlap) | {"share": None}


def _changes(result: Comparison) -> Iterator[_CsvRow]:
    for change in result.summary.comparisons:
        yield {"row": "latency", "workload": change.workload} | _change(change)
        for metric in (metric for metric in change.metrics or () if metric.name != LATENCY):
            figures = {"baseline_value": metric.baseline, "candidate_value": metric.candidate}
            named = {"row": "metric"} | _fields(change, "workload baseline candidate")
            yield named | _fields(metric, f"name unit verdict {_ESTIMATE}") | figures
        for budget in change.budgets or ():
            named = {"row": "budget", "candidate_value": budget.value} | _fields(
                change, "workload baseline candidate"
            )
            yield named | _fields(budget, "name unit outcome limit")
        rows = [("operator", operator) for operator in change.operators]
        if change.explanation:
            rows.append(("remainder", change.explanation.remainder))
        for row, part in rows:
            yield (
                _fields(change, "workload baseline candidate unit")
                | _fields(part, "name type delta module")
                | {"row": row, "baseline_time": part.baseline, "candidate_time": part.candidate}
                | {"delta_low": part.low, "delta_high": part.high}
            )
        yield from _function_changes(change)
    for failure in result.failures:
        yield {"row": "failure", "workload": failure.workload, "reason": failure.message}


def _function_changes(change: Change) -> Iterator[_CsvRow]:
    run = change.sampling
    for part in (
        [*(change.functions or ()), run.system, run.waiting, run.unsampled, run.overlap] if run else ()
    ):
        yield (
            _fields(change, "workload baseline candidate unit")
            | _fields(part, "name delta module kind within")
            | {
                "row": "function" if part.kind else "no-function",
                "delta_low": part.low,
                "delta_high": part.high,
            }
            | {"baseline_time": part.baseline, "candidate_time": part.candidate}
        )


def _change(change: Change) -> _CsvRow:
    medians: _CsvRow = {"baseline_time": change.baseline_median, "candidate_time": change.candidate_median}
    means: _CsvRow = {f"mean_{name}": getattr(change.mean, name, None) for name in _ESTIMATE.split()}
    gate: _CsvRow = {"outcome": change.gate.outcome, "limit": change.gate.limit} if change.gate else {}
    gate |= {"gated_metric": change.gate.metric} if change.gate and change.gate.metric else {}
    return _fields(change, _CHANGE) | medians | means | gate


def _workloads(suite: Suite) -> Iterator[_CsvRow]:
    for result in suite.results:
        assert isinstance(result, Measurement)
        others = {
            metric.name: metric.value
            for metric in result.summary.metrics or ()
            if metric.name not in _IN_COLUMNS
        }
        yield {"workload": result.subject.label} | _fields(result.summary, _LATENCY) | others
    for failure in suite.failures:
        yield {"workload": failure.workload, "reason": failure.message}


def _entries(suite: Suite) -> Iterator[_CsvRow]:
    assert suite.summary.check
    for entry in suite.summary.check.entries:
        row = {"workload": entry.name} | _fields(entry, "outcome reason")
        result = None if entry.result is None else suite.results[entry.result]
        if isinstance(result, Measurement):
            row |= {"unit": result.summary.unit, "candidate_time": result.summary.median}
        elif result:
            row = _change(result.summary.comparisons[0]) | row
        yield row | (_fields(entry.gate, "limit basis ratio low high confidence") if entry.gate else {})


def _candidates(result: Tuning) -> Iterator[_CsvRow]:
    for candidate in result.summary.candidates:
        row = _fields(candidate, "label status pairs reason") | {"race_ratio": candidate.ratio}
        if candidate.comparison is not None:
            row |= _fields(result.comparisons[candidate.comparison].summary.comparisons[0].leading, _ESTIMATE)
        yield row | {metric.name: metric.value for metric in candidate.metrics}


def _revisions(result: Bisection) -> Iterator[_CsvRow]:
    summary = result.summary
    for search in result.searches:
        rows: dict[str, _CsvRow] = {summary.good: {"role": "good", "level": 1.0}}
        rows |= {id: {"role": "measured", "level": ratio} for id, ratio in levels_of(result, search).items()}
        for role, steps in (("culprit", summary.culprits), ("fix", summary.fixes)):
            for step in (step for step in steps if step.workload == search.workload):
                found = _fields(step, "ratio low high subject") | {"skipped": " ".join(step.skipped)}
                rows[step.bad] = rows.get(step.bad, {}) | found | {"role": role}
        rows |= {skip.revision: {"role": "skipped", "reason": skip.reason} for skip in search.skipped}
        for revision, row in rows.items():
            yield {"workload": search.workload, "outcome": search.outcome, "revision": revision} | row
    for failure in result.failures:
        yield {"workload": failure.workload, "outcome": "failed", "reason": failure.message}


_FIGURES = f"{_CHANGE} baseline_time candidate_time mean_ratio mean_low mean_high outcome limit"


def _series(result: SuiteHistory) -> Iterator[_CsvRow]:
    for series in result.summary.series:
        for point in series.points:
            yield _fields(series, "name metric machine") | _fields(point, f"commit place {_ESTIMATE}")


_SHEETS: dict[str, tuple[str, Callable[[Any], Iterable[_CsvRow]]]] = {
    "measurement": (
        "workload process phase time excluded_time unit batch wall device enqueue reason",
        _readings,
    ),
    "profile": ("row name type time unit share calls kernel provider dtype inputs parent source", _operators),
    "comparison": (f"row workload {_FIGURES} name type delta delta_low delta_high reason", _changes),
    "suite": (f"workload {_LATENCY} reason", _workloads),
    "check": (f"workload {_FIGURES} reason", _entries),
    "tuning": (f"label status {_ESTIMATE} race_ratio pairs reason", _candidates),
    "bisection": ("workload outcome revision role level ratio low high subject skipped reason", _revisions),
    "history": (f"name metric machine commit place {_ESTIMATE}", _series),
    "checkup": (_FITNESS, lambda checkup: [_fields(checkup.summary, _FITNESS)]),
}
