"""Marks operators inside a user's own function."""

from __future__ import annotations

import functools
import sys
from _thread import get_ident
from collections.abc import AsyncGenerator, Callable, Generator
from time import perf_counter_ns
from typing import Any, TypeVar, cast

_Wrapped = TypeVar("_Wrapped", bound=Callable[..., Any])
#: A thread, and the asyncio task on it or 0.
_Lane = tuple[int, int]
# Flags of a code object, as in inspect, which is slow to import.
GENERATOR, COROUTINE, ASYNC_GENERATOR = 0x20, 0x80, 0x200


class SpanRecording:
    """The spans of one profile."""

    def __init__(self) -> None:
        #: Name, type, kernel, lane, start and end.
        self.events: list[tuple[str, str | None, str | None, _Lane, int, int]] = []
        #: On a device this gives tickets, which are exchanged for times after each run.
        self.now: Callable[[], int] = perf_counter_ns
        self.clock = "perf_counter_ns"
        #: Spans for which a device gave impossible times.
        self.refused = 0


class SpanRecorder:
    def __init__(self) -> None:
        self.recording: SpanRecording | None = None
        self.seen = False


recorder = SpanRecorder()


class span:
    """Mark a block or a function as one operator, for `profile` and `compare`.

        with truetick.span("conv1", type="Conv", kernel="winograd"):
            ...

    `type` groups operators and defaults to the name. `kernel` names the implementation, so that a
    comparison can report a change of it. Spans may nest. Outside a profile they read no clock, and with
    --device they read the device's. On a generator function, each step of the generator is one call.
    """

    __slots__ = ("_kernel", "_name", "_starts", "_type")

    def __init__(self, name: str, type: str | None = None, kernel: str | None = None) -> None:
        self._name = name
        self._type = type
        self._kernel = kernel
        self._starts: dict[_Lane, list[int]] | None = None

    def __enter__(self) -> None:
        recorder.seen = True
        recording = recorder.recording
        if recording is not None:
            # One span object may be entered again, from within itself or from another thread or task.
            if self._starts is None:
                self._starts = {}
            self._starts.setdefault(_lane(), []).append(recording.now())

    def __exit__(self, *_: object) -> None:
        if self._starts is not None and (recording := recorder.recording) is not None:
            end = recording.now()
            lane = _lane()
            starts = self._starts.get(lane)
            if starts:
                recording.events.append((self._name, self._type, self._kernel, lane, starts.pop(), end))

    def __call__(self, function: _Wrapped) -> _Wrapped:
        flags = code_flags(function)
        if flags & GENERATOR:
            marked = _marked_generator(self, function)
        elif flags & COROUTINE:
            marked = _marked_coroutine(self, function)
        elif flags & ASYNC_GENERATOR:
            marked = _marked_async_generator(self, function)
        else:
            marked = _marked_function(self, function)
        return cast(_Wrapped, functools.wraps(function)(marked))


def code_flags(function: object) -> int:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(getattr(function, "__code__", None), "co_flags", 0)


def _lane() -> _Lane:
    asyncio = sys.modules.get("asyncio")
    loop = asyncio._get_running_loop() if asyncio and hasattr(asyncio, "current_task") else None
    task = loop and asyncio and asyncio.current_task(loop)
    return get_ident(), id(task) if task else 0


def _marked_function(mark: span, function: Callable[..., Any]) -> Callable[..., Any]:
    def marked(*args: Any, **kwargs: Any) -> Any:
        with mark:
            return function(*args, **kwargs)

    return marked


def _marked_coroutine(mark: span, function: Callable[..., Any]) -> Callable[..., Any]:
    async def marked(*args: Any, **kwargs: Any) -> Any:
        with mark:
            return await function(*args, **kwargs)

    return marked


def _marked_generator(mark: span, function: Callable[..., Any]) -> Callable[..., Any]:
    """Between its steps the consumer runs, whose time is not the generator's."""

    def marked(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        generator = function(*args, **kwargs)
        resume, given = generator.send, None
        while True:
            try:
                with mark:
                    item = resume(given)
            except StopIteration as finished:
                return finished.value
            try:
                resume, given = generator.send, (yield item)
            except BaseException as error:  # GeneratorExit too, which closes it.
                resume, given = generator.throw, error

    return marked


def _marked_async_generator(mark: span, function: Callable[..., Any]) -> Callable[..., Any]:
    async def marked(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*args, **kwargs)
        resume, given = generator.asend, None
        while True:
            try:
                with mark:
                    item = await resume(given)
            except StopAsyncIteration:
                return
            try:
                resume, given = generator.asend, (yield item)
            except GeneratorExit:
                # An event loop that shuts down may have closed it already, and only `aclose` allows that.
                with mark:
                    await generator.aclose()
                raise
            except BaseException as error:
                resume, given = generator.athrow, error

    return marked
