"""How long it takes."""

import math
from collections.abc import Iterator
from dataclasses import replace

from truetick.quantities import counted, format_amount, format_bytes, format_time, joined
from truetick.report.blocks import Block, Findings, Paragraph, Report, Table
from truetick.report.charts import Charts, Distribution
from truetick.report.numbers import Scale
from truetick.report.parts import samples_of
from truetick.report.readings import COUNTED, readings_of
from truetick.report.views.common.generation import phases_headline, token_details
from truetick.report.views.common.metrics import budget_lines, figure_interval, figure_lines
from truetick.report.views.common.reach import growth
from truetick.report.views.common.run_charts import run_charts
from truetick.report.views.common.shorthand import GAP, headline, next_step, notes, on_page
from truetick.report.views.common.traffic import (
    capacity_blocks,
    part_rows,
    traffic_headline,
    traffic_note,
    under_load,
)
from truetick.report.views.common.wording import context_line, input_lines, listed
from truetick.results.measurement import Latency, Measurement
from truetick.results.metrics import PHASE_OF, MetricValue

#: They are in the table of times.
TIMES = ("latency", "mean", "p90", "p99", "wait", "service")


def view(result: Measurement) -> Report:
    if not is_measured(result):
        return Report([latency_headline(result), Findings(result.findings)], result.findings)
    blocks = [latency_headline(result), *latency_details(result), Findings(result.findings)]
    if result.subject.workload.kind == "model":
        blocks.append(next_step("see where the time goes with truetick profile."))
    return Report(blocks, result.findings)


def is_measured(result: Measurement) -> bool:
    return not any(finding.code == "dead-clock" for finding in result.findings)


def latency_headline(result: Measurement) -> Paragraph:
    if not is_measured(result):
        return headline(f"{result.subject.label} contains no measurement.")
    summary, subject, scale = result.summary, result.subject, _scale(result.summary)
    if answer := traffic_headline(result):
        return answer
    for metric in (m for m in summary.metrics or () if m.name == subject.settings.metric):
        sentence = f"{subject.label}: {metric.label} is {format_amount(metric.value, metric.shown_unit)}"
        return headline(sentence, aside=f"({figure_interval(metric)}).")
    if phases := phases_headline(result, under_load(summary.traffic) if summary.traffic else ""):
        return phases
    interval = scale.bounds(summary.low, summary.high)
    sure = f"95% interval {interval} {scale.name}" if interval else "no interval"
    where = " on the device" if subject.settings.metric == "device" else ""
    where += under_load(summary.traffic) if summary.traffic else ""
    sentence = f"{subject.label} takes {scale.time(summary.level)}{where}"
    return headline(sentence, aside=f"({summary.basis}; {sure}).")


def latency_details(result: Measurement) -> Iterator[Block]:
    summary, subject, scale = result.summary, result.subject, _scale(result.summary)
    traffic = summary.traffic
    if traffic:
        yield from capacity_blocks(traffic)
    budgets = budget_lines(summary.budgets or ())
    yield from (replace(line, role="body") for line in budgets) if traffic and traffic.capacity else budgets
    yield from notes([context_line(subject)])
    yield from token_details(result) if subject.generation else ()
    yield on_page(lambda: run_charts(result, summary.level, summary.unit, "samples"))
    names = [n for n in ("mean", "min", "median", "p90", "p99", "max") if getattr(summary, n) is not None]
    row = [scale.name, *(scale.cell(getattr(summary, name)) for name in names)]
    rows = [row, *(part_rows(traffic, names, scale) if traffic else ())]
    yield from (GAP, Table(["", *names], rows, "l" + "r" * len(names)), GAP)
    histogram = Distribution([("samples", samples_of(result))], summary.unit, scale=scale)
    yield on_page(list, otherwise=[Charts([histogram])])
    yield from map(Paragraph, [*_device_lines(result), *_costs(summary)])
    if summary.long_run:
        yield Paragraph(growth(summary.long_run, summary.unit))
    if subject.footprint:
        sizes = ", ".join(f"{name} {format_bytes(size)}" for name, size in subject.footprint.items())
        yield Paragraph(f"Memory footprint: {sizes}.")
    if summary.modes:
        modes = " and ".join(f"{mode.share:.0%} near {scale.time(mode.median)}" for mode in summary.modes)
        yield Paragraph(f"The runs fall into two groups: {modes}.")
    yield from notes([traffic_note(traffic)] if traffic else [])
    yield from notes([_coverage(result), _percentile_note(summary), *batching_notes(result)])
    yield from notes([*subject.notes, *input_lines(subject)])
    yield on_page(lambda: _device_charts(result))


def _costs(summary: Latency) -> list[str]:
    """The metrics that are not in the table of times."""
    metrics = {
        metric.name: metric for metric in summary.all_metrics() if metric.name not in (*TIMES, *PHASE_OF)
    }
    memory, model, runtime = (
        metrics.pop(name, None) for name in ("memory", "model-memory", "runtime-memory")
    )
    return figure_lines(metrics.values()) + ([_memory(memory, model, runtime)] if memory else [])


def _memory(whole: MetricValue, model: MetricValue | None, runtime: MetricValue | None) -> str:
    parts = {"the model" if runtime else "the workload": model, "the runtime": runtime}
    sizes = {name: part.value for name, part in parts.items() if part}
    sizes |= {"Python": max(0, whole.value - sum(sizes.values()))} if sizes else {}
    shares = joined([f"{format_bytes(int(size))} for {name}" for name, size in sizes.items()])
    return f"Peak memory {format_bytes(int(whole.value))}{shares and ': '}{shares}."


def _scale(summary: Latency) -> Scale:
    return Scale(summary.level, summary.unit, latency_digits(summary))


def latency_digits(summary: Latency) -> int:
    """A fourth figure only where the interval supports it."""
    width = math.inf if summary.low is None or summary.high is None else summary.high - summary.low
    return 4 if width < 0.02 * summary.level else 3


def _coverage(result: Measurement) -> str:
    summary = result.summary
    taken = counted(summary.count, "sample")
    if result.subject.workload.kind == "file":
        return f"{taken}." if summary.count else ""  # Its notes say what the interval rests on.
    if summary.low is None:
        return f"{taken}. Raise --max-time or --runs: these are too few for an interval."
    if result.subject.workload.kind == "server":
        return f"{taken}. The interval covers this process of the server only, and a fresh one may differ."
    if summary.processes == 1:
        return f"{taken}. The interval covers one process only, and a fresh process may differ."
    return (
        f"{taken} from {summary.processes} processes. The interval covers differences between processes, "
        "but not later changes in the machine's load or temperature."
    )


def _device_lines(result: Measurement) -> list[str]:
    times, device = result.summary.device, result.subject.environment.device
    if times is None:
        return []
    medians = {"wall": times.wall, "device": times.device, "enqueue": times.enqueue}
    lines = [f"Medians: {', '.join(f'{name} {format_time(ns)}' for name, ns in medians.items() if ns)}."]
    if times.empty:
        lines[0] += f" Timing an empty run gives {format_time(times.empty)}."
    if device:
        seen = " to ".join(f"{mhz:,}" for mhz in dict.fromkeys(times.mhz or ()))
        most = f" of {device.max_mhz:,}" if device.max_mhz else ""
        facts = [device.name, seen and f"at {seen}{most} MHz", times.celsius and f"up to {times.celsius} C"]
        lines.append(f"Device: {listed(*facts)}.")
    return lines


def _percentile_note(summary: Latency) -> str:
    for p99 in (m for m in summary.metrics or () if m.name == "p99" and m.high):
        is_budgeted = any(budget.name == "p99" for budget in summary.budgets or ())
        return "" if is_budgeted else f"p99: {figure_interval(p99)}."
    if summary.p99 is None or not 0 < summary.count < 100:
        return ""
    unsupported = "p99 is" if summary.count >= 10 else "p90 and p99 are"
    return f"With so few samples, {unsupported} little more than the maximum."


def batching_notes(result: Measurement) -> list[str]:
    batch = result.summary.batch
    if batch == 1:
        return []
    if result.subject.workload.kind == "file":
        return [f"Each sample is the mean of {batch:,} runs."]
    return [f"One run is too short for the clock, so each sample is the mean of a batch of {batch:,}."]


def _device_charts(result: Measurement) -> Iterator[Block]:
    if medians := result.summary.device:
        taken = [r for r in readings_of(result.processes, result.subject.clocks) if r.phase in COUNTED]
        walls = [reading.wall for reading in taken if reading.wall is not None]
        wall = [("wall time", walls)] if walls and medians.wall else []
        charts = []
        for name, label in (("device", "on the device"), ("enqueue", "until the call returned")):
            times = [time for reading in taken if (time := getattr(reading, name)) is not None]
            if times and getattr(medians, name) is not None:
                charts.append(Distribution([*wall, (label, times)], "ns", f"{name.capitalize()} time"))
        yield Charts(charts)
