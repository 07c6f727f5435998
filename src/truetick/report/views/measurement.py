"""A measurement or a suite, in a terminal."""

import math
from collections.abc import Sequence

import numpy as np

from truetick.report.render.screen import Screen
from truetick.report.views.scale import Scale
from truetick.report.views.wording import context_line, input_lines
from truetick.results.document import Failure
from truetick.results.measurement import Latency, Measurement
from truetick.results.quantities import counted, format_bytes, format_time, significant
from truetick.results.readings import timed_samples

_BINS = 8
_BAR = 30
_FEWEST_FOR_A_HISTOGRAM = 10


def draw_measurement(screen: Screen, result: Measurement) -> None:
    summary, subject = result.summary, result.subject
    scale = Scale(summary.median, summary.unit, latency_digits(summary))
    sure = (
        f"95% interval {latency_interval(summary, scale)} {scale.name}"
        if summary.low is not None
        else "no interval"
    )
    where = " on the device" if subject.settings.metric == "device" else ""
    screen.line(f"{subject.label} takes {scale.time(summary.median)}{where} (median; {sure}).", "bold")
    if context := context_line(subject):
        screen.line(context, "dim")
    screen.line()
    names = [n for n in ("mean", "min", "median", "p90", "p99", "max") if getattr(summary, n) is not None]
    screen.table(
        ["", *names],
        [[scale.name, *(scale.number(getattr(summary, n)) for n in names)]],
        "l" + "r" * len(names),
    )
    screen.line()
    _draw_histogram(screen, result, scale)
    screen.lines(device_lines(result))
    facts = [
        summary.load is not None and f"load {format_time(summary.load)}",
        summary.first_run is not None and f"first run {format_time(summary.first_run, summary.unit)}",
        summary.throughput and f"throughput {significant(summary.throughput)} runs/s",
        summary.peak_memory and f"peak memory {format_bytes(summary.peak_memory)}",
    ]
    if any(facts):
        line = ", ".join(str(fact) for fact in facts if fact)
        screen.line(f"{line[0].upper()}{line[1:]}.")
    if subject.footprint:
        sizes = ", ".join(f"{name} {format_bytes(size)}" for name, size in subject.footprint.items())
        screen.line(f"Footprint: {sizes}.")
    if summary.modes:
        modes = " and ".join(f"{mode.share:.0%} near {scale.time(mode.median)}" for mode in summary.modes)
        screen.line(f"The runs fall into two groups: {modes}.")
    notes = [_coverage(result), *_percentile_notes(summary), *batching_notes(summary)]
    notes += [*subject.notes, *input_lines(subject)]
    screen.lines(filter(None, notes), "dim")
    screen.findings(result.findings)


def draw_failures(screen: Screen, failures: Sequence[Failure]) -> None:
    for failure in failures:
        screen.line()
        screen.line(f"{failure.workload} was not measured.", "red")
        for line in failure.message.splitlines():
            screen.line(line, indent=2)


def latency_digits(summary: Latency) -> int:
    """A fourth figure only where the interval supports it."""
    width = math.inf if summary.low is None or summary.high is None else summary.high - summary.low
    return 4 if width < 0.02 * summary.median else 3


def latency_interval(summary: Latency, scale: Scale) -> str:
    if summary.low is None or summary.high is None:
        return "none"
    return f"{scale.number(summary.low)} to {scale.number(summary.high)}"


def _coverage(result: Measurement) -> str:
    summary = result.summary
    taken = counted(summary.count, "sample")
    if result.subject.workload.kind == "file":
        return f"{taken}." if summary.count else ""  # Its notes say what the interval rests on.
    if summary.low is None:
        return f"{taken}. That is too few for an interval: raise --max-time or --runs."
    if summary.processes == 1:
        return f"{taken}. The interval covers this one process only: a fresh one may differ."
    return (
        f"{taken} from {summary.processes} processes. The interval covers differences between processes, "
        "with the machine as it was just now."
    )


def device_lines(result: Measurement) -> list[str]:
    times, device = result.summary.device, result.subject.environment.device
    if times is None:
        return []
    medians = {"wall": times.wall, "device": times.device, "enqueue": times.enqueue}
    lines = [f"Medians: {', '.join(f'{name} {format_time(ns)}' for name, ns in medians.items() if ns)}."]
    if times.empty:
        lines[0] += f" An empty run takes {format_time(times.empty)}."
    if device:
        seen = " to ".join(f"{mhz:,}" for mhz in dict.fromkeys(times.mhz or ()))
        most = f" of {device.max_mhz:,}" if device.max_mhz else ""
        facts = [device.name, seen and f"at {seen}{most} MHz", times.celsius and f"up to {times.celsius} C"]
        lines.append(f"Device: {', '.join(str(fact) for fact in facts if fact)}.")
    return lines


def _percentile_notes(summary: Latency) -> list[str]:
    if summary.p99 is None or summary.count >= 100:
        return []
    unsupported = "p99 says" if summary.count >= 10 else "p90 and p99 say"
    return [f"With so few samples, {unsupported} no more than the maximum does."]


def batching_notes(summary: Latency) -> list[str]:
    if summary.batch == 1:
        return []
    return [
        f"One run is too short for the clock, so each sample is the mean of a batch of {summary.batch:,}."
    ]


def _draw_histogram(screen: Screen, result: Measurement, scale: Scale) -> None:
    values = np.array(timed_samples(result.processes, result.subject.clocks))
    if values.size < _FEWEST_FOR_A_HISTOGRAM:
        return
    # A few spikes would squeeze everything else into one bar, so they get a row of their own.
    top = float(np.percentile(values, 98, method="higher"))
    counts, edges = np.histogram(values[values <= top], _BINS)
    labels = [scale.number(edge) for edge in edges]
    rows: dict[str, int] = {}
    for label, count in zip(labels, counts, strict=False):
        rows[label] = rows.get(label, 0) + int(count)
    if len(rows) < 2 or top == values.min():
        return
    if beyond := int(np.count_nonzero(values > top)):
        rows[f"over {labels[-1]}"] = beyond
    block, tallest = "█" if screen.unicode else "#", max(rows.values())
    bars = [[label, f"{count:,}", block * math.ceil(_BAR * count / tallest)] for label, count in rows.items()]
    screen.table([f"from {scale.name}", "samples", ""], bars, "rrl")
    screen.line()
