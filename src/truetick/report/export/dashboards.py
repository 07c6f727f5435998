"""A result in the formats that Bencher and github-action-benchmark read."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from truetick.catalog.metrics import LATENCY
from truetick.report.export.cases import ExportedCase, cases_of
from truetick.report.render.text import printable
from truetick.results.comparison import Change
from truetick.results.document import Document
from truetick.results.metrics import FROM_ZERO

#: The unit of a paired change: the candidate over the baseline.
_RATIO = "ratio"


class _ExportedFigure(NamedTuple):
    metric: str
    unit: str
    value: float
    low: float | None = None
    high: float | None = None


def as_bencher(result: Document) -> str:
    """Version 0 of the Bencher Metric Format, with every metric."""
    benchmarks: dict[str, dict[str, dict[str, float]]] = {}
    for case in cases_of(result, "--bencher"):
        for reading in _readings(case):
            # Bencher takes `latency` to be in nanoseconds.
            measure = reading.metric + (f"-{reading.unit}" if reading.unit in (_RATIO, "ticks") else "")
            figures = {"value": reading.value, "lower_value": reading.low, "upper_value": reading.high}
            known = {name: figure for name, figure in figures.items() if figure is not None}
            benchmarks.setdefault(printable(case.name), {})[measure] = known
    return json.dumps(benchmarks, indent=2) + "\n"


def as_github_benchmark(result: Document) -> str:
    """For `customSmallerIsBetter`. Each row becomes a chart, so metrics get one only on request."""
    rows = []
    for case in cases_of(result, "--github-benchmark"):
        wanted = _asked_and_lower_is_better(case)
        for reading in (reading for reading in _readings(case) if reading.metric in wanted):
            name = f"{case.name}: {reading.metric}{' ratio' if reading.unit == _RATIO else ''}"
            row = {"name": printable(name), "unit": printable(reading.unit), "value": reading.value}
            if reading.low is not None and reading.high is not None:
                row["range"] = f"{reading.low:.6g} to {reading.high:.6g}"
            rows.append(row)
    return json.dumps(rows, indent=2) + "\n"


def _readings(case: ExportedCase) -> Iterator[_ExportedFigure]:
    """What was cut short by a failure is no point for a chart."""
    figures = case.figures
    if figures is None or case.failure:
        return
    if not isinstance(figures, Change):
        yield _ExportedFigure(LATENCY, figures.unit, figures.level, figures.low, figures.high)
        others = (metric for metric in figures.all_metrics() if metric.name != LATENCY)
        yield from (_ExportedFigure(each.name, each.unit, each.value, each.low, each.high) for each in others)
        return
    # A comparison's intervals are those of its ratios, so the candidate's own figures have none.
    if figures.candidate_median is not None:
        yield _ExportedFigure(LATENCY, figures.unit, figures.candidate_median)
    latency = figures.typical or figures
    yield _ExportedFigure(LATENCY, _RATIO, latency.ratio, latency.low, latency.high)
    for metric in (metric for metric in figures.metrics or () if metric.name != LATENCY):
        yield _ExportedFigure(metric.name, metric.unit, metric.candidate)
        if abs(metric.ratio) < FROM_ZERO:
            yield _ExportedFigure(metric.name, _RATIO, metric.ratio, metric.low, metric.high)


def _asked_and_lower_is_better(case: ExportedCase) -> set[str]:
    figures = case.figures
    if figures is None:
        return set()
    asked = {LATENCY} | {budget.name for budget in figures.budgets or () if budget.better == "lower"}
    if isinstance(figures, Change):
        named = {figures.metric, *(gate.metric for gate in figures.all_gates)}
        asked |= {
            each.name for each in figures.metrics or () if each.name in named and each.better == "lower"
        }
    return asked
