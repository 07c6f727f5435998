"""A suite, in a terminal."""

from truetick.report.gate import draw_check
from truetick.report.measurement import batching_notes, draw_failures, latency_interval, latency_scale
from truetick.report.screen import Screen
from truetick.report.wording import defaulted_sizes
from truetick.results.measurement import Measurement
from truetick.results.quantities import format_bytes
from truetick.results.suite import Suite


def draw_suite(screen: Screen, suite: Suite) -> None:
    if suite.summary.check:
        draw_check(screen, suite, suite.summary.check)
        return
    results = [result for result in suite.results if isinstance(result, Measurement)]
    summaries = [result.summary for result in results]
    if summaries:
        fastest = min(summaries, key=lambda summary: summary.median)
        # One unit, unless that would mix ticks with time or drown the slowest row in digits.
        mixed = any(s.unit != fastest.unit or s.median > 1000 * fastest.median for s in summaries)
        rows = []
        for result, summary in zip(results, summaries, strict=True):
            scale = latency_scale(summary if mixed else fastest)
            times = ("" if value is None else scale.number(value) for value in (summary.mean, summary.p99))
            memory = format_bytes(summary.peak_memory) if summary.peak_memory else ""
            median = scale.time(summary.median)
            rows.append(
                [
                    result.subject.label,
                    median,
                    latency_interval(summary, scale),
                    *times,
                    f"{summary.count:,}",
                    memory,
                ]
            )
        screen.table(
            ["workload", "median", "95% interval", "mean", "p99", "samples", "memory"], rows, "lrrrrrr"
        )
    for result in results:
        notes = [*batching_notes(result.summary), *defaulted_sizes(result.subject)]
        screen.lines((f"{result.subject.label}: {note}" for note in notes), "dim")
    for result in results:
        if result.findings:
            screen.line()
            screen.line(result.subject.label, "bold")
            screen.findings(result.findings)
    draw_failures(screen, suite.failures)
