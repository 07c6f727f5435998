"""Several workloads that were measured."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from truetick.quantities import counted, format_time
from truetick.report.blocks import Findings, Report, Section, Table
from truetick.report.numbers import Cell, Number, amount, shared_scales
from truetick.report.views.check import check_view
from truetick.report.views.common.bars import lengths
from truetick.report.views.common.metrics import budget_lines
from truetick.report.views.common.shorthand import GAP, headline, in_document, notes
from truetick.report.views.common.wording import defaulted_sizes, not_measured
from truetick.report.views.measurement import (
    TIMES,
    batching_notes,
    is_measured,
    latency_details,
    latency_digits,
    latency_headline,
)
from truetick.results.measurement import Measurement
from truetick.results.metrics import MetricValue
from truetick.results.suite import Suite

#: Left to each workload's own section.
_DETAILS = (*TIMES, "load", "first-run", "throughput", "cpu", "model-memory", "runtime-memory")


def view(suite: Suite) -> Report:
    if suite.summary.check:
        return check_view(suite, suite.summary.check)
    everything = [result for result in suite.results if isinstance(result, Measurement)]
    results = [result for result in everything if is_measured(result)]
    blocks = [
        headline(_sentence(results, len(suite.failures) + len(everything) - len(results))),
        *([GAP, _table(results)] if results else []),
        *(line for r in results for line in budget_lines(r.summary.budgets or (), f"{r.subject.label}: ")),
        *notes(_shared_notes(results)),
        *(Findings(result.findings, result.subject.label) for result in everything),
        *not_measured(suite.failures),
        in_document(lambda: [Section(latency_headline(r).text, [*latency_details(r)]) for r in results]),
    ]
    findings = [replace(f, about=result.subject.label) for result in everything for f in result.findings]
    return Report(blocks, [*suite.findings, *findings])


def _sentence(results: Sequence[Measurement], failures: int) -> str:
    """Workloads that did not take turns cannot be ranked, so it gives only the range."""
    sentence = f"{counted(len(results), 'workload')} measured"
    if len(results) > 1 and len({(result.summary.unit, result.summary.basis) for result in results}) == 1:
        levels = sorted(result.summary.level for result in results)
        least, most = (format_time(value, results[0].summary.unit) for value in (levels[0], levels[-1]))
        sentence += f", with {results[0].summary.basis}s from {least} to {most}"
    return sentence + (f"; {failures:,} failed." if failures else ".")


def _shared_notes(results: Sequence[Measurement]) -> Iterator[str]:
    concerned: dict[str, list[str]] = {}
    for result in results:
        subject = result.subject
        for note in (*batching_notes(result), *subject.notes, *defaulted_sizes(subject)):
            concerned.setdefault(note, []).append(subject.label)
    for note, labels in concerned.items():
        yield note if len(labels) == len(results) > 1 else f"{', '.join(labels)}: {note}"


def _has_a_column(metric: MetricValue, result: Measurement) -> bool:
    is_asked = metric.name == result.subject.settings.metric or metric.counts == "items"
    return metric.name not in _DETAILS or (is_asked and metric.name not in ("mean", "p99"))


def _table(results: Sequence[Measurement]) -> Table:
    summaries = [result.summary for result in results]
    scales = shared_scales((summary.level, summary.unit) for summary in summaries)
    figures = [
        {m.name: m for m in result.summary.all_metrics() if _has_a_column(m, result)} for result in results
    ]
    metrics = list(dict.fromkeys(name for figure in figures for name in figure))
    headings = ["workload", "median", "95% interval", "mean", "p99", "samples", *metrics]
    rows, has_intervals = [], any(summary.low is not None for summary in summaries)
    for result, summary, own in zip(results, summaries, figures, strict=True):
        scale = scales[summary.unit].for_row(summary.level, latency_digits(summary))
        level = Number(summary.level, scale.time)
        median, mean = ("", level) if summary.median is None else (level, scale.cell(summary.mean))
        row: list[Cell] = [
            result.subject.label,
            median,
            scale.bounds(summary.low, summary.high) or "none" * has_intervals,
        ]
        row += [mean, scale.cell(summary.p99), Number(summary.count) if summary.count else ""]
        row += [amount(own[name].value, own[name].shown_unit) if name in own else "" for name in metrics]
        rows.append(row)
    # Ticks and time share no axis.
    marks = lengths([row[1] or row[3] for row in rows]) if len(scales) == 1 else ()
    return Table(
        headings, rows, "l" + "r" * (len(headings) - 1), marks=marks, searchable=True
    ).without_empty_columns()
