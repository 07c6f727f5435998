"""Marks operators inside a user's own function."""

from __future__ import annotations

import functools
from _thread import get_ident
from collections.abc import Callable
from time import perf_counter_ns
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_COROUTINE = 0x80  # inspect.CO_COROUTINE, without the cost of importing inspect


class Recorder:
    """Holds (name, type, kernel, thread, start, end) for each span while a profile is being taken."""

    def __init__(self) -> None:
        self.events: list[tuple[str, str | None, str | None, int, int, int]] | None = None
        self.seen = False


recorder = Recorder()


class span:
    """Mark a block or a function as one operator, for `profile` and `compare`.

        with truetick.span("conv1", type="Conv", kernel="winograd"):
            ...

    `type` groups operators and defaults to the name. `kernel` names the implementation, so that a
    comparison can report a change of it. Spans may nest. Outside a profile they read no clock.
    """

    __slots__ = ("_kernel", "_name", "_starts", "_type")

    def __init__(self, name: str, type: str | None = None, kernel: str | None = None) -> None:
        self._name = name
        self._type = type
        self._kernel = kernel
        self._starts: dict[int, list[int]] | None = None

    def __enter__(self) -> None:
        recorder.seen = True
        if recorder.events is not None:
            # One span object may be entered again, from within itself or from another thread.
            if self._starts is None:
                self._starts = {}
            self._starts.setdefault(get_ident(), []).append(perf_counter_ns())

    def __exit__(self, *_: object) -> None:
        if self._starts is not None and recorder.events is not None:
            end = perf_counter_ns()
            thread = get_ident()
            starts = self._starts.get(thread)
            if starts:
                recorder.events.append((self._name, self._type, self._kernel, thread, starts.pop(), end))

    def __call__(self, function: _Function) -> _Function:
        def marked(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        async def marked_coroutine(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        is_coroutine = getattr(getattr(function, "__code__", None), "co_flags", 0) & _COROUTINE
        return cast(_Function, functools.wraps(function)(marked_coroutine if is_coroutine else marked))
