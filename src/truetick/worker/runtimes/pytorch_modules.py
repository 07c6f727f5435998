"""Marks in PyTorch's profile where each module begins and ends, without changing which kernels run."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

#: The host's importer knows the marks by this.
_MARK = "truetick.module:"


class _OpenMarks(threading.local):
    def __init__(self) -> None:
        self.stack: list[Any] = []


_open = _OpenMarks()


def _enter(path: str) -> None:
    _open.stack.append(sys.modules["torch"].profiler.record_function(_MARK + path).__enter__())


def _leave() -> None:
    if _open.stack:
        _open.stack.pop().__exit__(None, None, None)


@contextmanager
def marking_modules(torch: Any, workload: Any) -> Iterator[None]:
    """The hooks are global, because a module that finds hooks of its own may leave its fused path."""
    paths, hooks = _paths(torch, workload), torch.nn.modules.module

    def before(module: Any, *_: object) -> None:
        if module in paths:
            _enter(paths[module])

    def after(module: Any, *_: object) -> None:
        if module in paths:
            _leave()

    with ExitStack() as handles:
        handles.enter_context(hooks.register_module_forward_pre_hook(before))
        handles.enter_context(hooks.register_module_forward_hook(after, always_call=True))
        yield


def marked_program(program: Any) -> Any:
    """An exported program calls no submodules, but each node records those that it came from."""
    module = program.module()
    graph = module.graph
    inside: list[str] = []
    for node in list(graph.nodes):
        if node.op not in ("call_function", "output"):
            continue
        stack = node.meta.get("nn_module_stack") if node.op == "call_function" else None
        # A module's second call is recorded as PATH@1.
        paths = [path.partition("@")[0] for path, _ in (stack or {}).values() if path]
        with graph.inserting_before(node):
            while inside != paths[: len(inside)]:
                inside.pop()
                graph.call_function(_leave)
            for path in paths[len(inside) :]:
                inside.append(path)
                graph.call_function(_enter, (path,))
    module.recompile()
    return module


def _paths(torch: Any, workload: Any) -> dict[Any, str]:
    """A function's modules are named after the global variables that hold them."""
    kind, owner = torch.nn.Module, getattr(workload, "__self__", workload)
    roots = {"": owner} if isinstance(owner, kind) else getattr(workload, "__globals__", {})
    found = [root.named_modules(prefix=name) for name, root in roots.items() if issubclass(type(root), kind)]
    return {module: path for named in found for path, module in named if path}


def has_compiled() -> bool:
    """torch.compile could take the hooks for part of the model, and compile it again with other kernels."""
    dynamo = sys.modules.get("torch._dynamo.utils")
    return bool(dynamo and dynamo.counters.get("stats", {}).get("unique_graphs"))
