"""trtexec's --exportProfile, --exportTimes and --dumpProfile, in milliseconds."""

import re
from decimal import Decimal
from itertools import takewhile
from statistics import median_high

import msgspec

from truetick.importers.benchmarks.formats import TRTEXEC
from truetick.importers.benchmarks.labelled import summaries_in
from truetick.importers.common.event_stream import EventStream
from truetick.importers.common.hints import Hints
from truetick.importers.common.records import Recorded, Times, damaged, several
from truetick.importers.common.rows import Row, check_shares, from_rows
from truetick.importers.common.source import Source
from truetick.quantities import counted, format_time
from truetick.results.trace import Operator

_PROFILE = "trtexec's profile"
_TITLE = re.compile(r"=== Profile \((\d{1,15}) iterations ?\) ===")
_FIGURE = r"\d{1,15}\.\d{1,9}"
_SLOWED = (
    "Timing each layer slows a run, so take the latency from {}. Types are inferred from the layers' names."
)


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
        raise damaged(source.name, _PROFILE, "some of its layers are cut off or damaged")
    found = from_rows(rows, count=count, tool="trtexec profile")
    check_shares(found, [entry.percentage or 0 for entry in entries])
    found.notes.append(_SLOWED.format("--exportTimes"))
    return [found]


def read_log(source: Source, hints: Hints) -> list[Recorded]:
    """The table of layers. Newer releases put the name last, and add a median."""
    _, *parts = _TITLE.split(source.text)
    if parts[2:]:
        raise several(source.name, f"{len(parts) // 2} layer profiles")
    heading, *lines = filter(None, parts[1].split("\n")) if parts[1].strip() else [""]
    columns = re.findall(r"Avg\.|Median|Time ?(?:%|\(%\))|Layer", heading)
    if not {"Avg.", "Layer"} <= set(columns) or "(ms)" not in heading:
        raise damaged(source.name, _PROFILE, "a column is missing")
    figures = rf"(?P<total>{_FIGURE})" + f" +{_FIGURE}" * (len(columns) - 1)
    pattern = re.compile(
        rf"(?P<name>.{{0,5000}}?\S) +{figures}" if columns[0] == "Layer" else rf"{figures} +(?P<name>.+)"
    )
    # Old releases round each mean to 10 us, so the totals say more.
    count = max(1, int(parts[0]))
    rows = [
        Row(Operator(name=match["name"], type=_type_of(match["name"])), float(match["total"]) * 1e6 / count)
        for match in filter(None, takewhile(bool, map(pattern.fullmatch, lines)))
    ]
    if len(rows) < 2 or rows[-1].operator.name != "Total":
        raise damaged(source.name, _PROFILE, "it has no Total row")
    found = from_rows(
        rows[:-1], None, rows[-1].time, rounding=1 + 5000 / count, count=count, tool="trtexec profile"
    )
    found.label = "Layers"
    found.notes.append(_SLOWED.format("its summary"))
    summaries = summaries_in(source.text, TRTEXEC, source.name)
    for summary in summaries:
        summary.aside = True
    return [found, *summaries]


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
