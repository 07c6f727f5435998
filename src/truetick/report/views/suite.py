"""A suite, in a terminal."""

from collections.abc import Sequence

from truetick.report.render.screen import Screen
from truetick.report.views.gate import draw_check
from truetick.report.views.measurement import batching_notes, draw_failures, latency_digits, latency_interval
from truetick.report.views.scale import shared_scales
from truetick.report.views.wording import defaulted_sizes, measurements_sentence
from truetick.results.measurement import Measurement
from truetick.results.quantities import format_bytes
from truetick.results.suite import Suite


def draw_suite(screen: Screen, suite: Suite) -> None:
    if suite.summary.check:
        draw_check(screen, suite, suite.summary.check)
        return
    results = [result for result in suite.results if isinstance(result, Measurement)]
    screen.line(measurements_sentence(results, len(suite.failures)), "bold")
    if results:
        screen.line()
        _draw_table(screen, results)
    concerned: dict[str, list[str]] = {}
    for result in results:
        subject = result.subject
        for note in (*batching_notes(result.summary), *subject.notes, *defaulted_sizes(subject)):
            concerned.setdefault(note, []).append(subject.label)
    for note, labels in concerned.items():
        screen.line(note if len(labels) == len(results) > 1 else f"{', '.join(labels)}: {note}", "dim")
    for result in results:
        if result.findings:
            screen.line()
            screen.line(result.subject.label, "bold")
            screen.findings(result.findings)
    draw_failures(screen, suite.failures)


def _draw_table(screen: Screen, results: Sequence[Measurement]) -> None:
    summaries = [result.summary for result in results]
    scales = shared_scales((summary.median, summary.unit) for summary in summaries)
    headings = ["workload", "median", "95% interval", "mean", "p99", "samples"]
    has_memory = any(summary.peak_memory for summary in summaries)
    rows = []
    for result, summary in zip(results, summaries, strict=True):
        scale = scales[summary.unit].for_row(summary.median, latency_digits(summary))
        row = [result.subject.label, scale.time(summary.median), latency_interval(summary, scale)]
        row += ["" if value is None else scale.number(value) for value in (summary.mean, summary.p99)]
        row.append(f"{summary.count:,}")
        if has_memory:
            row.append(format_bytes(summary.peak_memory) if summary.peak_memory else "")
        rows.append(row)
    screen.table(headings + ["memory"] * has_memory, rows, "l" + "r" * (len(rows[0]) - 1))
