"""ONNX Runtime's profile: an array of Chrome trace events, in whole microseconds."""

import json
import re
from collections.abc import Hashable

import msgspec

from truetick.importers.assembly import LooseEvent, assemble
from truetick.importers.onnxruntime_graph import add_graph
from truetick.results.clock import Clock
from truetick.results.errors import WorkloadError
from truetick.results.trace import ForeignTrace, Operator, Trace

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
_RAW_NAME = re.compile(rb'("name" ?: ?)"(.*?)"(, ?"args" ?:)', re.DOTALL)


class _Arguments(msgspec.Struct, gc=False):
    op_name: str = ""
    provider: str | None = None
    node_index: str = ""
    input_type_shape: msgspec.Raw = msgspec.Raw(b"[]")
    output_type_shape: msgspec.Raw = msgspec.Raw(b"[]")


class _Event(msgspec.Struct, gc=False):
    cat: str
    name: str
    ts: int
    dur: int
    tid: int
    args: _Arguments


def read_live(profile: ForeignTrace) -> Trace:
    trace = read_profile(profile.content)
    if profile.graph:
        add_graph(trace.operators, profile.graph)
    return trace


def read_profile(content: bytes) -> Trace:
    events = _decode(content)
    runs = [(e.ts, e.ts + e.dur) for e in events if e.cat == "Session" and e.name == "model_run"]
    examples: dict[Hashable, _Event] = {}
    loose = []
    for event in events:
        if event.cat == "Node" and event.name.endswith(_KERNEL_SUFFIX):
            key = event.name, event.args.op_name, event.args.node_index
            examples.setdefault(key, event)
            nests = event.args.op_name in _HAS_SUBGRAPH
            loose.append(LooseEvent(key, event.ts, event.ts + event.dur, event.tid, nests))
    trace = assemble(CLOCK, runs, loose, lambda key: _operator(examples[key]))
    trace.truncated = len(events) >= _EVENT_CAP
    return trace


def _decode(content: bytes) -> list[_Event]:
    try:
        return msgspec.json.decode(content, type=list[_Event])
    except (msgspec.DecodeError, UnicodeError):
        # Before 1.32 node names are written as they are, with their quotes and backslashes.
        repaired = _RAW_NAME.sub(
            lambda m: m[1] + json.dumps(m[2].decode(errors="replace")).encode() + m[3], content
        )
    try:
        return msgspec.json.decode(repaired, type=list[_Event])
    except msgspec.DecodeError as error:
        raise WorkloadError(f"ONNX Runtime's profile cannot be read: {error}. Is the disk full?") from error


def _operator(event: _Event) -> Operator:
    inputs, outputs = (_tensors(raw) for raw in (event.args.input_type_shape, event.args.output_type_shape))
    dtype = next((dtype for dtype, _ in inputs + outputs), None)
    return Operator(
        name=event.name.removesuffix(_KERNEL_SUFFIX),
        type=event.args.op_name,
        provider=event.args.provider,
        dtype=dtype and _DTYPES.get(dtype, dtype),
        input_shapes=[shape for _, shape in inputs],
        output_shapes=[shape for _, shape in outputs],
    )


def _tensors(raw: msgspec.Raw) -> list[tuple[str, list[int]]]:
    try:
        return [
            item
            for tensor in msgspec.json.decode(raw, type=list[dict[str, list[int]]])
            for item in tensor.items()
        ]
    except msgspec.DecodeError:
        return []
