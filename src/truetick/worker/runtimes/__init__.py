"""One module a runtime. Each has a subclass of `Runtime`, named in the table below."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module

from ..frames import Message
from .base import Runtime

_CLASSES = {
    "onnxruntime": (".onnx_runtime", "OnnxRuntime"),
    "tvm": (".apache_tvm", "Tvm"),
    "executorch": (".executorch", "ExecuTorch"),
    "litert": (".litert", "LiteRt"),
    "openvino": (".openvino", "OpenVino"),
    "torch": (".pytorch", "PyTorch"),
    "function": (".function", "FunctionRuntime"),
    "command": (".command", "CommandRuntime"),
}


def create(spec: Message) -> Runtime:
    if not callable(spec["source"]):
        # It has no switch, and OpenVINO does without it, also where a user's function imports that.
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    module, name = _CLASSES[spec["runtime"]]
    runtime: Runtime = getattr(import_module(module, __name__), name)(spec)
    return runtime


def settled(runtime: Runtime) -> Runtime:
    """Only once its file is imported is `file.py:name` known to be a PyTorch module, which takes tensors."""
    spec = runtime.spec
    if spec["runtime"] != "function" or "torch" not in sys.modules:
        return runtime
    if not hasattr(find_hook(spec["source"]), "named_modules"):
        return runtime
    runtime = create({**spec, "runtime": "torch"})
    runtime.load()
    return runtime


def find_hook(reference: str | Callable[[], object]) -> Callable[[], object]:
    from .function import find_function

    return reference if callable(reference) else find_function(reference)
