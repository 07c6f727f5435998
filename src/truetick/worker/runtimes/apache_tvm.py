"""Apache TVM: an exported library, in the Relax virtual machine."""

from __future__ import annotations

import json
import os
import platform
import re
import struct
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from ..errors import BadInput, WorkerError
from ..frames import Message
from . import tvm_program
from .base import Model, brief, hidden, import_runtime

_MACHINES = {3: "i686", 40: "arm", 62: "x86_64", 164: "hexagon", 183: "aarch64", 243: "riscv64"}


class Tvm(Model):
    name = "TVM"
    devices = ("cpu", "cuda", "rocm", "opencl")
    can_keep_on_device = True
    # The host has used all but the first, if it compiled the library.
    options = ("function", "target", "fuse", "cc")
    not_worth_trying = "it must first compile the model, and gains little without tuned schedules"

    @staticmethod
    def api_lines(spec: Message) -> list[str]:
        return [
            "import os",
            f"os.environ.update(TVM_NUM_THREADS='{spec['threads']}', TVM_BIND_THREADS='0')",
            "import tvm",
        ]

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        os.environ["TVM_NUM_THREADS"] = str(self.threads())
        # It would bind its threads to the first cores, whatever --cpus says.
        os.environ.setdefault("TVM_BIND_THREADS", "0")
        # The compiler would add 100 MB to the peak memory.
        os.environ.setdefault("TVM_USE_RUNTIME_LIB", "1")
        # Each takes seconds to import, and TVM wants them only to exchange tensors.
        with hidden("torch", "ml_dtypes"):
            self._tvm = import_runtime("tvm", "apache-tvm")
        if not hasattr(self._tvm.runtime, "tensor"):
            raise self.too_old("apache-tvm>=0.25")
        self._machines = import_runtime("tvm.runtime.vm", "apache-tvm")
        self._device = self._tvm.device(self.device_kind, self.device_index)
        if not self._device.exist:
            raise WorkerError(
                f"{self.version()} finds no device {spec['device']}, so nothing was measured. Check that "
                f"the device exists and has a driver, and that TVM was built with {self.device_kind}. Or "
                "leave out --device."
            )
        self._function = spec["option"].get("function", "main")
        self._recorder: _CallRecorder | None = None

    def load(self) -> None:
        _check_library(self.spec["source"])
        try:
            self._library = self._tvm.runtime.load_module(self.spec["source"])
        except Exception as error:
            raise BadInput(
                f"{self.version()} cannot load the library: {brief(error)}. Export it again with this TVM, "
                "or add --with apache-tvm==VERSION for the release that exported it."
            ) from None
        if not self._library.implements_function("vm_load_executable"):
            raise BadInput(
                "The library contains no program for TVM's virtual machine. Give the file that "
                "`tvm.compile(module, target).export_library(...)` writes for a Relax module, or the ONNX "
                "model with --runtime tvm."
            )
        functions = tvm_program.functions_in(str(self._library["as_text"]()))
        if self._function not in functions:
            raise BadInput(
                f"The library has no function {self._function!r}. Choose from {', '.join(functions)} with "
                "--option function=NAME."
            )
        self._machine = self._machines.VirtualMachine(self._library, self._device)

    def signature(self) -> list[Message] | None:
        return tvm_program.signature_in(str(self._library["stats"]()), self._function)

    def bind(self, inputs: dict[str, Any]) -> Callable[[], object]:
        # By position, as TVM changes names that are no identifiers.
        tensors = [self._tvm.runtime.tensor(array, self._device) for array in inputs.values()]
        call: Callable[[], object] = partial(self._machine[self._function], *tensors)
        if self._recorder:
            call = partial(self._recorder.run, call)
        if self.device_kind == "cpu" or self.spec.get("keep_on_device"):
            return call

        def with_copies() -> object:
            for tensor, array in zip(tensors, inputs.values()):
                tensor.copyfrom(array)
            return self.outputs(call())

        return with_copies

    def device_stream(self) -> int | None:
        return 0 if self.device_kind in ("cuda", "rocm") else None

    def synchronize(self) -> None:
        self._device.sync()

    def outputs(self, returned: Any) -> object:
        if hasattr(returned, "numpy"):
            if str(returned.dtype) == "bfloat16":
                return _widened(returned)
            # numpy has no narrower float, so such an output is not compared.
            return returned if re.match(r"float[468](_|$)", str(returned.dtype)) else returned.numpy()
        if hasattr(returned, "__len__") and not isinstance(returned, str) and not hasattr(returned, "dtype"):
            return [self.outputs(item) for item in returned]
        return returned

    def version(self) -> str:
        return f"TVM {self._tvm.__version__}"

    def notes(self) -> list[str]:
        if self.device_kind == "cpu":
            return []
        return ["A profile waits for the device after each kernel."]

    def can_trace(self) -> bool:
        return True

    def start_trace(self) -> None:
        self._recorder = _CallRecorder(None if self.device_kind == "cpu" else self._device.sync)
        self._machine.set_instrument(self._recorder.hook)

    def finish_trace(self, runs: list[tuple[int, int]]) -> bytes:
        assert self._recorder
        recorder, self._recorder = self._recorder, None
        # A hook cannot be taken off again.
        self._machine = self._machines.VirtualMachine(self._library, self._device)
        return json.dumps(tvm_program.recording(recorder.runs, recorder.tensors, runs)).encode()


class _CallRecorder:
    """The machine calls `hook` before and after everything that it calls."""

    def __init__(self, wait: Callable[[], object] | None) -> None:
        self._wait = wait
        self._open: list[int] = []
        #: For each run, its calls as they ended: name, start and end.
        self.runs: list[list[tuple[str, int, int]]] = []
        #: Of each call in the first run, which is warm-up.
        self.tensors: list[list[tuple[list[int], str]]] = []

    def run(self, call: Callable[[], object]) -> object:
        self.runs.append([])
        return call()

    def hook(self, _: object, name: str, before: bool, __: object, *arguments: Any) -> int:
        if before:
            self._open.append(time.perf_counter_ns())
            return 0
        if self._wait and not tvm_program.is_bookkeeping(name):
            self._wait()
        end = time.perf_counter_ns()
        self.runs[-1].append((name, self._open.pop(), end))
        if len(self.runs) == 1:
            self.tensors.append([(list(a.shape), str(a.dtype)) for a in arguments if hasattr(a, "numpy")])
        return 0


def _widened(tensor: Any) -> Any:
    """A bfloat16 is the upper half of a float32."""
    halves = tensor._create_view(tensor.shape, "uint16").numpy()
    return (halves.astype("uint32") << 16).view("float32")


def _check_library(path: str) -> None:
    """The system's loader finds "no such file" if it is for another processor, and crashes if it is cut."""
    with open(path, "rb") as file:
        header = file.read(64).ljust(64, b"\xff")
    if not header.startswith(b"\x7fELF"):
        return
    # Linkers put the table of sections last.
    layout = ("<" if header[5] == 1 else ">") + ("32xI10xHH" if header[4] == 1 else "40xQ10xHH")
    table, entry_size, entries = struct.unpack_from(layout, header)
    if table + entry_size * entries > os.path.getsize(path):
        raise BadInput("The library file is truncated. Export or copy it again.")
    built_for = _MACHINES.get(int.from_bytes(header[18:20], "little"))
    own = platform.machine().replace("arm64", "aarch64")
    if built_for and not own.startswith(built_for):
        raise BadInput(
            f"The library was compiled for {built_for}, but this machine is {own}. Name a board with --on, "
            "or give the ONNX model with --runtime tvm."
        )
