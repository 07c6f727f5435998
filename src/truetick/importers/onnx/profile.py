"""ONNX Runtime's profile: an array of Chrome trace events, in whole microseconds."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import pairwise
from typing import Annotated

import msgspec
from msgspec.structs import replace

from truetick.analysis.operators.unit_fit import SLACK, unit_factor, unit_mismatch
from truetick.analysis.roofline.counts import count_work
from truetick.errors import UsageError, WorkloadError
from truetick.importers.common.assembly import LooseEvent, LooseRun, assemble_runs, group_by_time
from truetick.importers.common.event_stream import EventStream
from truetick.importers.common.hints import Hints
from truetick.importers.common.records import Operators
from truetick.importers.common.source import Source
from truetick.importers.onnx.generation import CACHED_ATTENTION, as_requests
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.trace import ForeignTrace, Operator, OperatorMemory, Trace

CLOCK = Clock(name="onnxruntime profiler", rate=(1_000_000, 1))
_KERNEL_SUFFIX = "_kernel_time"
_HAS_SUBGRAPH = {
    "Loop",
    "If",
    "Scan",
    "SequenceMap",
    "BeamSearch",
    "GreedySearch",
    "Sampling",
    "WhisperBeamSearch",
}
_DTYPES = {"float": "float32", "double": "float64"}
_EVENT_CAP = 1_000_000
_LEFT_OUT = {"Node": "around nodes, such as fences", "Kernel": "of GPU kernels"}


class _OrtArguments(msgspec.Struct, frozen=True, gc=False):
    op_name: str = ""
    provider: str | None = None
    node_index: str | int = ""
    input_type_shape: msgspec.Raw = msgspec.Raw(b"[]")
    output_type_shape: msgspec.Raw = msgspec.Raw(b"[]")
    mem_requested_in_use_delta: msgspec.Raw = msgspec.Raw(b"null")
    mem_bytes_requested_in_use: msgspec.Raw = msgspec.Raw(b"null")


class _OrtEvent(msgspec.Struct, gc=False):
    cat: str
    name: str
    ts: Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
    dur: Annotated[int, msgspec.Meta(ge=0, lt=2**52)]
    tid: int = 0
    args: _OrtArguments = _OrtArguments()


def read_live(profile: ForeignTrace) -> Trace:
    try:
        trace = read(Source.of(profile.content, "It"), Hints())[0].trace
    except UsageError as error:
        raise WorkloadError(f"ONNX Runtime's profile cannot be read. {error}") from error
    if trace.truncated and not trace.runs and len(profile.content) < _EVENT_CAP:
        raise WorkloadError("ONNX Runtime's profile cannot be read: it is cut off. Is the disk full?")
    if profile.graph:
        from truetick.importers.onnx.graph import add_graph

        add_graph(trace.operators, profile.graph)
    return trace


def read(source: Source, hints: Hints) -> list[Operators]:
    stream = EventStream(source.chunks(), _OrtEvent, source.name)
    runs: list[LooseEvent] = []
    loose = []
    #: An operator's index, and whether it can hold others.
    known: dict[Hashable, tuple[int, bool]] = {}
    operators: list[Operator] = []
    #: Each operator's shapes in its first call.
    shapes: list[_OrtArguments] = []
    reshaped: dict[int, Operator] = {}
    tokens: dict[int, int] = {}
    skipped: Counter[str] = Counter()
    from_load = capped = by_start = False
    for event in stream:
        key = event.name, event.args.op_name, event.args.node_index
        node = known.get(key)
        if node is None and event.cat == "Node" and event.name.endswith(_KERNEL_SUFFIX):
            node = known[key] = len(known), event.args.op_name in _HAS_SUBGRAPH
            operators.append(_operator(event))
            shapes.append(event.args)
        if node:
            now, first = event.args, shapes[node[0]]
            if (
                now.input_type_shape != first.input_type_shape
                or now.output_type_shape != first.output_type_shape
            ):
                operators[node[0]].dtypes = []
                if node[0] not in reshaped:
                    reshaped[node[0]] = _operator(event)
            if event.args.op_name == CACHED_ATTENTION:
                query = next((shape for _, shape in _tensors(event.args.input_type_shape)), [])
                tokens[event.ts] = query[1] if len(query) == 3 else 0
            loose.append(LooseEvent(node[0], event.ts, event.ts + event.dur, event.tid, node[1]))
        elif event.name == "model_run":
            by_start |= not loose
            runs.append(LooseEvent(None, event.ts, event.ts + event.dur, event.tid))
        elif event.cat == "Session":
            from_load |= event.name.startswith(("model_loading", "session_initialization"))
            capped |= event.name == "profile_truncated"
        else:
            skipped[_LEFT_OUT.get(event.cat, "of other kinds")] += 1
    grouped, skipped["outside any run"] = _group(runs, loose)
    skipped["that could not be read"] = stream.damaged
    truncated = capped or not stream.closed or stream.count in (_EVENT_CAP, _EVENT_CAP + 1)
    # Where a run is listed before its nodes, being there does not show that it is whole.
    if truncated and by_start and grouped:
        skipped["outside any run"] += len(grouped.pop().events)
    findings = stream.findings() + _fit_nodes(grouped)
    count_work(operators)
    trace = as_requests(CLOCK, grouped, tokens, operators, reshaped) if tokens else None
    trace = trace or assemble_runs(CLOCK, grouped, lambda index: replace(operators[index]))
    trace.truncated = truncated
    trace.skipped = dict(+skipped)
    return [Operators(tool="ONNX Runtime profile", trace=trace, from_load=from_load, findings=findings)]


def _fit_nodes(runs: list[LooseRun]) -> list[Finding]:
    """A provider may report its nodes in another unit. Whatever still outlasts its run is cut to fit."""
    findings: dict[str, Finding] = {}
    for run in runs:
        length = run.end - run.start
        if max([event.end for event in run.events], default=0) <= run.start + SLACK * length + 2:
            continue
        summed = sum(event.end - event.start for event in run.events)
        if factor := unit_factor(summed, length):
            for event in run.events:
                event.end = event.start + round((event.end - event.start) * factor)
            finding = unit_mismatch(CLOCK.to_unit(summed), CLOCK.to_unit(length), factor, "a run", "ns")
        else:
            message = (
                f"Nodes outlast a run of {CLOCK.format(length)} that holds them, and come to "
                f"{CLOCK.format(summed)}. They are cut to fit, so their rows are in doubt. "
                "The clock jumped, or the file was edited: record it again."
            )
            finding = Finding("totals-disagree", "warning", message)
        findings.setdefault(finding.code, finding)
    return list(findings.values())


def _group(runs: list[LooseEvent], events: list[LooseEvent]) -> tuple[list[LooseRun], int]:
    """Runs that several threads made at once are told apart by thread, and others by time alone."""
    runs.sort(key=lambda run: run.start)
    if all(earlier.end <= later.start + 1 for earlier, later in pairwise(runs)):
        return group_by_time([(run.start, run.end) for run in runs], events)
    spans: defaultdict[Hashable, list[tuple[int, int]]] = defaultdict(list)
    members: defaultdict[Hashable, list[LooseEvent]] = defaultdict(list)
    for run in runs:
        spans[run.lane].append((run.start, run.end))
    for event in events:
        members[event.lane].append(event)
    parts = [group_by_time(spans[thread], members[thread]) for thread in spans | members]
    grouped = sorted((run for found, _ in parts for run in found), key=lambda run: run.start)
    return grouped, sum(outside for _, outside in parts)


def _operator(event: _OrtEvent) -> Operator:
    inputs, outputs = (_tensors(raw) for raw in (event.args.input_type_shape, event.args.output_type_shape))
    dtypes = [_DTYPES.get(dtype, dtype) for dtype, _ in inputs + outputs]
    return Operator(
        name=event.name.removesuffix(_KERNEL_SUFFIX),
        type=event.args.op_name,
        provider=event.args.provider,
        dtype=dtypes[0] if dtypes else None,
        dtypes=dtypes,
        input_shapes=[shape for _, shape in inputs],
        output_shapes=[shape for _, shape in outputs],
        memory=_memory(event.args),
    )


def _memory(args: _OrtArguments) -> OperatorMemory | None:
    """Only the first run tells: later ones take one block for all their tensors before they begin."""
    raws = args.mem_requested_in_use_delta, args.mem_bytes_requested_in_use
    try:
        return OperatorMemory(*(msgspec.json.decode(raw, type=int, strict=False) for raw in raws))
    except (msgspec.DecodeError, UnicodeError):
        return None


def _tensors(raw: msgspec.Raw) -> list[tuple[str, list[int]]]:
    try:
        tensors = msgspec.json.decode(raw, type=list[dict[str, list[int]]])
    except (msgspec.DecodeError, UnicodeError):
        return []
    return [item for tensor in tensors for item in tensor.items()]
