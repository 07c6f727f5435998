"""LiteRT's C interface, which alone has a profiler. Its functions change between releases."""

from __future__ import annotations

import ctypes
import functools
import glob
import mmap
import os
from collections.abc import Callable, Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from importlib import import_module
from typing import Any

from ..errors import WorkerError
from ..frames import Message
from .litert_events import ProfilerEvent

#: The major version of the interface that this was written for, and its oldest minor one.
_INTERFACE = (1, 7)
_CPU, _LOCK_TO_WRITE = 1, 1
#: Places in the format's tables: a tensor's is_variable; an operator's mutating inputs and intermediates.
_IS_VARIABLE, _STATE_LISTS = 14, (18, 20)
_NO_SIGNATURE = (
    "The model cannot be profiled, because none of its signatures has the inputs and outputs of its first "
    "graph, which is the one that is timed. Convert it again with one signature."
)
#: Its options are literals that outlive it, so there is nothing to free.
_KEEP = ctypes.CFUNCTYPE(None, c_void_p)(lambda _: None)


class _NativeEvent(ctypes.Structure):
    _fields_ = (
        ("tag", c_char_p),
        ("kind", c_int),
        ("start", c_uint64),
        ("duration", c_uint64),
        ("memory", c_size_t * 6),
        ("node", c_uint64),
        ("subgraph", c_uint64),
        ("source", c_int),
    )


class _TensorType(ctypes.Structure):
    _fields_ = (("element", c_int), ("rank", c_int), ("sizes", c_int * 8), ("spare", c_int * 54))


@functools.cache
def _library(folder: str) -> Any:
    paths = glob.glob(os.path.join(glob.escape(folder), "libLiteRt.*"))
    try:
        return ctypes.CDLL(paths[0]) if paths else None
    except OSError:
        return None


def obstacle(folder: str) -> str | None:
    """Why this release cannot be profiled. A call with the wrong arguments would crash, so none is tried."""
    library, version = _library(folder), c_char_p()
    if library is None:
        return "has none"
    if not hasattr(library, "LiteRtGetRuntimeAbiVersion") or library.LiteRtGetRuntimeAbiVersion(
        byref(version)
    ):
        return "has an older interface"
    text = (version.value or b"").decode(errors="replace")
    numbers = tuple(int(part) for part in text.split(".") if part.isdigit())
    return (
        None
        if _INTERFACE <= numbers < (_INTERFACE[0] + 1,)
        else f"has a different interface (version {text})"
    )


def _marks_of_state(content: mmap.mmap) -> Iterator[int]:
    """The positions of the flags of variable tensors, and of the lengths of the lists that go with them."""
    model = import_module("ai_edge_litert.schema_py_generated").Model.GetRootAs(content)
    for graph in map(model.Subgraphs, range(model.SubgraphsLength())):
        for tensor in map(graph.Tensors, range(graph.TensorsLength())):
            if tensor.IsVariable():
                yield tensor._tab.Pos + tensor._tab.Offset(_IS_VARIABLE)
        for operator in map(graph.Operators, range(graph.OperatorsLength())):
            for offset in filter(None, map(operator._tab.Offset, _STATE_LISTS)):
                yield operator._tab.Vector(offset) - 4


class ProfiledModel:
    """Nothing is freed: the process ends soon after its profile."""

    def __init__(self, folder: str, path: str, threads: int, xnnpack: bool) -> None:
        self._library = _library(folder)
        self._environment = self._new("CreateEnvironment", 0, None)
        model = self._load(path)
        options = self._new("CreateOptions")
        self._call("SetOptionsHardwareAccelerators", options, _CPU)
        self._texts = {
            b"runtime_options_string": b"enable_profiling = true\n",
            b"cpu_options": b"num_threads = %d\n" % threads
            + (b"" if xnnpack else b'kernel_mode = "builtin"\n'),
        }
        for name, text in self._texts.items():
            self._call("AddOpaqueOptions", options, self._new("CreateOpaqueOptions", name, text, _KEEP))
        self._compiled = self._new("CreateCompiledModel", self._environment, model, options)
        self._signature, self._number = self._main_signature(model)
        self._profiler = self._new("CompiledModelGetProfiler", self._compiled)
        self._shapes: list[list[int]] = []

    def bind(self, inputs: list[Message], arrays: list[Any], outputs: list[Message]) -> Callable[[], object]:
        """`inputs` and `outputs` are the interpreter's descriptions, in an order that may be another."""
        given = [arrays[position] for position in self._positions("Input", inputs)]
        shapes = [list(array.shape) for array in given]
        self._resize(shapes)
        sources = self._buffers("Input", shapes)
        for buffer, array in zip(sources, given):
            address = c_void_p()
            self._call("LockTensorBuffer", c_void_p(buffer), byref(address), _LOCK_TO_WRITE)
            ctypes.memmove(address, array.tobytes(), array.nbytes)
            self._call("UnlockTensorBuffer", c_void_p(buffer))
        sizes = [outputs[position]["shape"].tolist() for position in self._positions("Output", outputs)]
        results = self._buffers("Output", sizes)
        arguments = (
            self._compiled,
            self._number,
            c_size_t(len(sources)),
            sources,
            c_size_t(len(results)),
            results,
        )

        def infer() -> None:
            self._resize(shapes)
            self._call("RunCompiledModel", *arguments)

        return infer

    def restart(self) -> None:
        """Forgets the events so far."""
        self._call("StartProfiler", self._profiler)

    def events(self) -> list[ProfilerEvent]:
        count = c_int()
        self._call("GetNumProfilerEvents", self._profiler, byref(count))
        events = (_NativeEvent * count.value)()
        if events:
            self._call("GetProfilerEvents", self._profiler, count, events)
        return [
            ProfilerEvent(
                (e.tag or b"").decode(errors="replace"), e.kind, e.start, e.duration, e.node, e.subgraph
            )
            for e in events
        ]

    def _load(self, path: str) -> c_void_p:
        """The loader refuses what marks a recurrent layer's state, though the runtime behind it needs that.

        It keeps no copy of the model, so those marks are cleared in memory only while it reads them.
        """
        with open(path, "rb") as file:
            self._content = content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        marks = {place: content[place] for place in _marks_of_state(content)}
        for place in marks:
            content[place] = 0
        start = byref(ctypes.c_char.from_buffer(content))
        model = self._new("CreateModelFromBuffer", self._environment, start, c_size_t(len(content)))
        for place, byte in marks.items():
            content[place] = byte
        return model

    def _main_signature(self, model: c_void_p) -> tuple[c_void_p, c_size_t]:
        """The one for the first graph, which is what the interpreter times, and its number."""
        count, main = c_size_t(), self._new("GetModelSubgraph", model, c_size_t(0))
        self._call("GetNumModelSignatures", model, byref(count))
        for number in map(c_size_t, range(count.value)):
            signature = self._new("GetModelSignature", model, number)
            if self._new("GetSignatureSubgraph", signature).value == main.value:
                return signature, number
        raise WorkerError(_NO_SIGNATURE)

    def _tensor(self, side: str, index: int) -> c_void_p:
        return self._new(f"GetSignature{side}TensorByIndex", self._signature, c_size_t(index))

    def _positions(self, side: str, tensors: list[Message]) -> list[int]:
        count = c_size_t()
        self._call(f"GetNumSignature{side}s", self._signature, byref(count))
        names = [
            ctypes.string_at(self._new("GetTensorName", self._tensor(side, index))).decode(errors="replace")
            for index in range(count.value)
        ]
        known = [tensor["name"] for tensor in tensors]
        if sorted(names) != sorted(known):
            raise WorkerError(_NO_SIGNATURE)
        return [known.index(name) for name in names] if names != known else list(range(len(names)))

    def _type(self, side: str, index: int) -> _TensorType:
        kind = _TensorType()
        self._call("GetRankedTensorType", self._tensor(side, index), byref(kind))
        return kind

    def _resize(self, shapes: list[list[int]]) -> None:
        if shapes == self._shapes:
            return
        for index, shape in enumerate(shapes):
            if shape != (
                self._shapes[index] if self._shapes else self._type("Input", index).sizes[: len(shape)]
            ):
                sizes = (c_int * len(shape))(*shape)
                place = self._compiled, self._number, c_size_t(index)
                self._call("CompiledModelResizeInputTensor", *place, sizes, c_size_t(len(shape)))
        self._shapes = shapes

    def _buffers(self, side: str, shapes: list[list[int]]) -> Any:
        if side == "Output":
            # It works out the outputs' sizes only when it is asked for them.
            layouts = (_TensorType * len(shapes))()
            self._call(
                "GetCompiledModelOutputTensorLayouts",
                self._compiled,
                self._number,
                c_size_t(len(shapes)),
                layouts,
                1,
            )
        buffers = []
        for index, shape in enumerate(shapes):
            kind = self._type(side, index)
            kind.sizes[: len(shape)] = shape
            place = self._compiled, self._number, c_size_t(index)
            needs = self._new(f"GetCompiledModel{side}BufferRequirements", *place)
            buffers.append(
                self._new("CreateManagedTensorBufferFromRequirements", self._environment, byref(kind), needs)
            )
        return (c_void_p * len(buffers))(*buffers)

    def _new(self, function: str, *arguments: object) -> c_void_p:
        made = c_void_p()
        self._call(function, *arguments, byref(made))
        return made

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._library, f"LiteRt{function}")(*arguments):
            raise WorkerError(
                f"LiteRT's profiler failed: LiteRt{function} returned status {status}. Use `truetick "
                "bench`, or `compare` with --no-explain."
            )
