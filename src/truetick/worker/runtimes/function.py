"""A Python function: importing its file is set-up, and one call is one inference."""

from __future__ import annotations

import io
import json
import os
import sys
import types
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.machinery import PathFinder
from typing import Any

from .. import recording, spans
from ..errors import BadInput, WorkerError, describe, suggestion
from ..frames import Message
from ..literals import parse_literal
from .base import Runtime

_modules: dict[str, types.ModuleType] = {}


class FunctionRuntime(Runtime):
    """`spec["source"]` is `file.py:function`, or in the caller's own process the callable itself."""

    is_thread_safe = True

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        self.has_load_time = not callable(spec["source"])
        self._arguments = spec["arg"]
        if not callable(spec["source"]):
            self._arguments = {name: parse_literal(text) for name, text in spec["arg"].items()}
        self._event_loop: Any = None
        self._recording = spans.SpanRecording()

    def load(self) -> None:
        source = self.spec["source"]
        self._function = source if callable(source) else find_function(source)
        self.check_origin()

    def check_origin(self) -> None:
        if self.spec.get("origin"):
            from ..origin import origin_error

            if text := origin_error(self.spec["origin"]):
                raise BadInput(text)

    def bind(self, inputs: dict[str, Any]) -> Callable[[], object]:
        # Merely calling a coroutine or a generator does none of its work.
        if loop := self.event_loop():
            whole = self.bind_coroutine(inputs)
            return lambda: loop.run_until_complete(whole())
        call = self._applied(inputs)
        return (lambda: list(call())) if spans.code_flags(self._function) & spans.GENERATOR else call

    def event_loop(self) -> Any:
        is_async = spans.code_flags(self._function) & (spans.COROUTINE | spans.ASYNC_GENERATOR)
        if is_async and not self._event_loop:
            import asyncio

            self._event_loop = asyncio.new_event_loop()
        return self._event_loop

    def bind_coroutine(self, inputs: dict[str, Any]) -> Callable[[], Any]:
        call = self._applied(inputs)
        return call if spans.code_flags(self._function) & spans.COROUTINE else lambda: _collect(call())

    def _applied(self, inputs: dict[str, Any]) -> Callable[[], Any]:
        self._keywords = {**self._arguments, **inputs}
        return partial(self._function, **self._keywords) if self._keywords else self._function

    def device_stream(self) -> object | None:
        return getattr(self._function, "device_stream", None)

    def outputs(self, returned: object) -> object:
        if _is_lazy(returned):
            if isinstance(returned, types.CoroutineType):
                returned.close()
            raise BadInput(
                f"The function returns a {type(returned).__name__} whose work may not have run yet. Consume "
                "or await the result inside the function."
            )
        return returned

    def explain(self, error: Exception) -> None:
        import inspect

        if hasattr(self._function, "named_modules") and isinstance(error, (TypeError, AttributeError)):
            raise BadInput(
                f"The workload is a PyTorch module, which takes tensors ({describe(error)}). Add --runtime "
                "torch."
            ) from None
        if not isinstance(error, TypeError):
            return
        try:
            signature = inspect.signature(self._function)
        except ValueError:
            return
        try:
            signature.bind(**self._keywords)
        except TypeError as mismatch:
            raise BadInput(
                f"The function takes {signature}, and cannot be called: {mismatch}. Give arguments with "
                "--arg NAME=VALUE."
            ) from None

    def python_entry(self) -> object | None:
        return self._function

    def can_trace(self) -> bool:
        return spans.recorder.seen

    def start_trace(self) -> None:
        self._recording = spans.SpanRecording()

    def trace_turn(self, on: bool) -> None:
        spans.recorder.recording = self._recording if on else None

    def finish_trace(self, runs: list[tuple[int, int]]) -> bytes:
        taken = self._recording
        profile = {"clock": taken.clock, "refused": taken.refused, "runs": runs, "events": taken.events}
        return json.dumps(profile, default=str).encode()

    def close(self) -> None:
        if self._event_loop:
            self._event_loop.close()


async def _collect(items: AsyncIterator[object]) -> list[object]:
    return [item async for item in items]


def _is_lazy(value: object) -> bool:
    is_future = callable(getattr(type(value), "add_done_callback", None))
    return is_future or (
        isinstance(value, (Iterator, AsyncIterator, Awaitable)) and not isinstance(value, io.IOBase)
    )


def find_function(reference: str) -> Callable[..., Any]:
    path, _, name = reference.rpartition(":")
    found: Any = _import_file(os.path.abspath(path))
    for part in name.split("."):
        if not hasattr(found, part):
            known = [name for name in dir(found) if callable(getattr(found, name)) and name[0] != "_"]
            raise BadInput(f"{os.path.basename(path)} has no function {name!r}.{suggestion(part, known)}")
        found = getattr(found, part)
    if not callable(found):
        raise BadInput(
            f"{name} in {os.path.basename(path)} is a {type(found).__name__}, not a function. Name a "
            "function after the colon."
        )
    function: Callable[..., Any] = found
    return function


def _import_file(path: str) -> types.ModuleType:
    # A function and its --before-each hook must see the same module, and so the same state.
    if path in _modules:
        return _modules[path]
    name = os.path.splitext(os.path.basename(path))[0]
    if getattr(sys.modules.get(name), "__file__", None) == path:
        return sys.modules[name]
    provide_truetick()
    sys.argv = [path]
    with open(path, "rb") as file:
        source = file.read()
    is_relative = any(line.lstrip().startswith(b"from .") for line in source.splitlines())
    folder, packages = os.path.dirname(path), []
    while is_relative and os.path.isfile(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        packages.append(package)
    sys.path.insert(0, folder)
    sys.path.append(os.getcwd())
    try:
        if packages:
            _modules[path] = import_module(".".join([*reversed(packages), name]))
        else:
            module = types.ModuleType(name if name not in sys.modules else f"_workload_{len(_modules)}")
            module.__file__ = path
            sys.modules[module.__name__] = _modules[path] = module
            # From the source: cached bytecode misses an edit made within the same second.
            exec(compile(source, path, "exec", dont_inherit=True), module.__dict__)
    except ModuleNotFoundError as error:
        raise WorkerError(
            f"The workload imports {error.name}, which {sys.executable} does not have. Install the package "
            "there, or add --with PACKAGE or --python PATH."
        ) from None
    return _modules[path]


def provide_truetick() -> None:
    """Make `span` and `record` this worker's own. Where truetick is not installed, provide `timer` too."""
    sys.modules["truetick.worker.spans"] = spans
    sys.modules["truetick.worker.recording"] = recording
    installed = PathFinder.find_spec("truetick")
    if "truetick" not in sys.modules and (installed is None or installed.origin is None):
        stand_in = types.ModuleType("truetick")
        vars(stand_in).update(span=spans.span, record=recording.record, __getattr__=_import_timer)
        sys.modules["truetick"] = stand_in


def _import_timer(name: str) -> object:
    if name != "timer":
        raise AttributeError(
            "truetick is not installed in the workload's environment, so its span, record and timer "
            f"are available but truetick.{name} is not"
        )
    from ..timers import timer

    return timer
