"""One module a runtime. Each has a subclass of `Runtime`, which its entry in the catalog names."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from ..frames import Message
from .base import Runtime


def find_class(folder: str, reference: str) -> Any:
    """`reference` is MODULE:CLASS, in one of the worker's folders."""
    module, _, name = reference.partition(":")
    return getattr(import_module(f"..{folder}.{module}", __name__), name)


def create(spec: Message) -> Runtime:
    if not callable(spec["source"]):
        # It has no switch, and OpenVINO does without it, also where a user's function imports that.
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    runtime: Runtime = find_class("runtimes", spec["adapter"])(spec)
    return runtime


def settled(runtime: Runtime) -> Runtime:
    """Only once its file is imported is `file.py:name` known to be a PyTorch module, which takes tensors."""
    spec = runtime.spec
    if spec["runtime"] != "function" or "torch" not in sys.modules:
        return runtime
    if not hasattr(find_hook(spec["source"]), "named_modules"):
        return runtime
    runtime = create({**spec, "runtime": "torch", "adapter": "pytorch:PyTorch"})
    runtime.load()
    return runtime


def find_hook(reference: str | Callable[[], object]) -> Callable[[], object]:
    from .function import find_function

    return reference if callable(reference) else find_function(reference)
