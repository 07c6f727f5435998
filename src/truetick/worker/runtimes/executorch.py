"""ExecuTorch. Its profile is an ETDump."""

from __future__ import annotations

import glob
import os
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from ..errors import BadInput, WorkerError
from ..frames import Message
from .base import Model, brief, file_holds, import_runtime, installed_packages, take_file

_DTYPES = {
    0: "uint8",
    1: "int8",
    2: "int16",
    3: "int32",
    4: "int64",
    5: "float16",
    6: "float32",
    7: "float64",
    11: "bool",
    15: "bfloat16",
}
#: The name of an event, which a build without the tracer has no use for.
_TRACER_MARK = b"OPERATOR_CALL\0"
_LIBRARIES = ("../../lib/libexecutorch.*", "*.so")


class ExecuTorch(Model):
    name = "ExecuTorch"
    options = ("method",)
    device_advice = (
        "An ExecuTorch program's device is chosen when the program is exported. Leave out --device."
    )

    @staticmethod
    def api_lines(spec: Message) -> list[str]:
        return [
            "from executorch.extension.pybindings import portable_lib",
            f"portable_lib._unsafe_reset_threadpool({spec['threads']})  # Before any program is loaded.",
        ]

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        # From 1.6 on, this spares it the import of torch.
        os.environ.setdefault("EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT", "executorch")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._bindings = import_runtime("executorch.extension.pybindings.portable_lib", "executorch")
        if not hasattr(self._bindings, "_load_program"):
            raise self.too_old("executorch>=1.4")
        self._bindings._unsafe_reset_threadpool(self.threads())
        self._method_name = spec["option"].get("method", "forward")

    def load(self) -> None:
        self._open(traced=False)

    def signature(self) -> list[Message]:
        about = self._program.method_meta(self._method_name)
        inputs = []
        for index in range(about.num_inputs()):
            try:
                tensor = about.input_tensor_meta(index)
            except RuntimeError:
                raise BadInput(
                    f"The program's input {index} is not a tensor. Call the program from a function, and "
                    "give file.py:function."
                ) from None
            dtype = _DTYPES.get(tensor.dtype(), f"ScalarType {tensor.dtype()}")
            inputs.append({"name": f"input{index}", "dtype": dtype, "shape": list(tensor.sizes())})
        return inputs

    def bind(self, inputs: dict[str, Any]) -> Callable[[], object]:
        # Releases that import torch take only its tensors.
        torch = sys.modules.get("torch")
        return partial(self._method, [torch.from_numpy(a) if torch else a for a in inputs.values()])

    def version(self) -> str:
        return f"ExecuTorch {installed_packages().get('executorch', '')}".strip()

    def notes(self) -> list[str]:
        return [] if self.can_trace() else [self._without_tracer()]

    def can_trace(self) -> bool:
        folder = glob.escape(os.path.dirname(self._bindings.__file__))
        libraries = [path for name in _LIBRARIES for path in glob.glob(os.path.join(folder, name))]
        return not libraries or any(file_holds(path, _TRACER_MARK) for path in libraries)

    def start_trace(self) -> None:
        self._open(traced=True)

    def finish_trace(self, runs: list[tuple[int, int]]) -> bytes:
        dump = os.path.join(self.spec["scratch"], "profile.etdump")
        self._program.write_etdump_result_to_file(dump, f"{dump}.debug")
        if not os.path.exists(dump):
            raise WorkerError(self._without_tracer())
        return take_file(dump)

    def _without_tracer(self) -> str:
        return (
            f"Profiling needs the event tracer, and this {self.version()} was built without it. "
            "Add --with executorch==1.6.0, or build it with EXECUTORCH_ENABLE_EVENT_TRACER=ON."
        )

    def _open(self, traced: bool) -> None:
        try:
            self._program = self._bindings._load_program(self.spec["source"], enable_etdump=traced)
        except Exception as error:
            raise BadInput(
                f"{self.version()} cannot load the program: {brief(error)}. Export it again."
            ) from None
        names = [self._program.get_method_name(index) for index in range(self._program.num_methods())]
        if self._method_name not in names:
            raise BadInput(
                f"The program has no method {self._method_name!r}. Choose from {', '.join(names)} with "
                "--option method=NAME."
            )
        try:
            self._method = self._program.load_method(self._method_name)
        except Exception as error:
            backends = ", ".join(self._bindings._get_registered_backend_names()) or "none"
            raise WorkerError(
                f"{self.version()} cannot load the program's method: {brief(error)}. The method may need a "
                "backend or an operator that this build lacks. Export the model for one of these backends: "
                f"{backends}."
            ) from None
