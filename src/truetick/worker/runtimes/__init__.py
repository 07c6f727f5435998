"""One module a runtime. Each has a subclass of `Runtime`, named in the table below."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module

from ..frames import Message
from .base import Runtime

_CLASSES = {
    "onnxruntime": (".onnx_runtime", "OnnxRuntime"),
    "tvm": (".apache_tvm", "Tvm"),
    "function": (".function", "Function"),
    "command": (".command", "Command"),
}


def create(spec: Message) -> Runtime:
    module, name = _CLASSES[spec["runtime"]]
    runtime: Runtime = getattr(import_module(module, __name__), name)(spec)
    return runtime


def find_hook(reference: str | Callable[[], object]) -> Callable[[], object]:
    from .function import find_function

    return reference if callable(reference) else find_function(reference)
