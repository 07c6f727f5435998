"""trtexec's --exportProfile and --exportTimes, in milliseconds."""

import re
from decimal import Decimal
from statistics import median_high

import msgspec

from truetick.importers.common.event_stream import EventStream
from truetick.importers.common.hints import Hints
from truetick.importers.common.records import Recorded, Times, damaged
from truetick.importers.common.rows import Row, from_rows, totals_disagree
from truetick.importers.common.source import Source
from truetick.quantities import counted, format_time
from truetick.results.trace import Operator


class _Layer(msgspec.Struct, rename="camel"):
    count: int | None = None
    name: str | None = None
    average_ms: float | None = None
    percentage: float | None = None


class _Inference(msgspec.Struct, rename="camel"):
    latency_ms: float | None = None
    compute_ms: float | None = None


def read_profile(source: Source, hints: Hints) -> list[Recorded]:
    stream = EventStream(source.chunks(), _Layer, source.name)
    entries = list(stream)
    rows = [
        Row(Operator(name=entry.name, type=_type_of(entry.name)), entry.average_ms * 1e6)
        for entry in entries
        if entry.name is not None and entry.average_ms is not None
    ]
    count = next((entry.count for entry in entries if entry.count), None)
    if not stream.closed or stream.damaged or not rows or len(rows) < len(entries) - 1:
        raise damaged(source.name, "trtexec's profile", "some of its layers are cut off or damaged")
    found = from_rows(rows, count=count, tool="trtexec profile")
    summed, percent = found.trace.runs[0].end, sum(entry.percentage or 0 for entry in entries)
    if summed and 0.001 < percent < 1e9 and abs(percent - 100) > 0.5:
        found.findings.append(totals_disagree(summed, summed * 100 / percent))
    found.notes.append(
        "Timing each layer slows a run: take latency from --exportTimes. Types are from names."
    )
    return [found]


def read_times(source: Source, hints: Hints) -> list[Recorded]:
    stream = EventStream(source.chunks(), _Inference, source.name)
    entries = list(stream)
    computes = [entry.compute_ms for entry in entries if entry.compute_ms is not None]
    latencies = [entry.latency_ms for entry in entries if entry.latency_ms is not None]
    note = "These are trtexec's latencyMs: the GPU's compute time with the copies to and from it."
    if latencies and computes:
        note += f" Compute alone has a median of {format_time(1e6 * min(median_high(computes), 1e30))}."
    elif computes:
        note = "These are trtexec's computeMs: the GPU's time without copies."
    values = [Decimal(repr(time)).scaleb(6) for time in latencies or computes]
    found = Times(tool="trtexec times", values=values, notes=[note], findings=stream.findings())
    if len(values) < len(entries):
        found.notes.append(f"Left out: {counted(len(entries) - len(values), 'record')} without that time.")
    if not stream.closed:
        message = (
            f"The file is cut off. Its {counted(len(values), 'complete run')} are used. Export it again."
        )
        found.warn("truncated-trace", message)
    return [found]


def _type_of(name: str) -> str:
    """From names such as "Conv_5 + Add_6", "/layer1/conv1/Conv" or "Reformatting CopyNode for ..."."""
    if name.startswith("Reformatting"):
        return "Reformat"
    first = re.split(r" \+ | \|\| ", name)[0].lstrip("{").partition("[")[0].partition("(")[0]
    return re.sub(r"_\d+$", "", first.rpartition("/")[2]).strip() or name
