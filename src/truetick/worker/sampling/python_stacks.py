"""The Python stacks that go with native samples: this process's, or those of a command's Pythons."""

from __future__ import annotations

import os
import shutil
import sys
import threading
import time
from ast import literal_eval
from bisect import bisect_left
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cache
from types import CodeType, FrameType
from typing import Any

from ..frames import Message
from ..loop import time_runs
from ..system.base import Sampled
from . import python_frames
from .python_frames import function_of, is_just_entered

_WORKER = os.path.dirname(os.path.dirname(__file__)) + os.sep
#: Or a thread that holds the GIL would have moved on by the time that its stack is read.
_SWITCH_SECONDS = 5e-4
_FRESH_NS = 1_000_000

Function = tuple[str, str, bool]
#: The innermost frame's place in its bytecode, and the code of each frame from the innermost out.
_Raw = tuple[int, list[CodeType]]


class PythonStacks:
    """A handler runs once the interpreter is next free, so the first reading after a sample is its."""

    def __init__(self) -> None:
        self._functions: dict[Function, int] = {}
        self._stacks: dict[tuple[int, ...], int] = {}

    def stacks_at(self, samples: list[Sampled]) -> list[int | None]:
        """Places among the `stacks` of the reply."""
        raise NotImplementedError

    def reply(self) -> Message:
        return {"functions": list(self._functions), "stacks": list(self._stacks)}

    def _number(self, functions: Iterable[Function]) -> int:
        stack: list[int] = []
        for function in functions:
            number = self._functions.setdefault(function, len(self._functions))
            stack += [number] if stack[-1:] != [number] else []
        return self._stacks.setdefault(tuple(stack), len(self._stacks))


class OwnStacks(PythonStacks):
    """Reads those of all threads from a signal handler."""

    def __init__(self, entry: object, waited_ns: Callable[[], int | None], until: ExitStack) -> None:
        """`entry` is the workload's function."""
        super().__init__()
        self._entry = [code for code in [getattr(entry, "__code__", None)] if code]
        self._waited_ns = waited_ns
        self._caller = threading.get_native_id()
        self._times: list[int] = []
        self._seen: list[dict[int | None, _Raw]] = []
        self._ticks: list[tuple[int, int, int]] = []
        self._is_busy = False
        self._known: dict[int, Function] = {}
        self.restart()
        until.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_SECONDS)

    def restart(self) -> None:
        """The time since the last tick was not the workload's."""
        self._last = self._clocks()

    def on_sample(self, _: int, frame: FrameType | None) -> None:
        if self._is_busy:
            return
        self._is_busy = True
        seen: dict[int | None, _Raw] = {}
        # Not threading.enumerate: the code that was interrupted may hold its lock.
        threads = list(getattr(threading, "_active", {}).items())
        if threads[1:]:
            frames = sys._current_frames()
            seen = {thread.native_id: _walk(frames.get(ident)) for ident, thread in threads}
            del frames  # It holds this frame, and through that the workload's.
        seen[self._caller] = _walk(frame)
        self._seen.append(seen)
        self._times.append(time.monotonic_ns())
        self._is_busy = False

    def on_tick(self, number: int, frame: FrameType | None) -> None:
        """Signals merge during a native call, so a tick stands for all the time since the last one."""
        if not self._is_busy:
            self.on_sample(number, frame)
            last, self._last = self._last, self._clocks()
            self._ticks.append((len(self._seen) - 1, self._last[0] - last[0], self._last[1] - last[1]))

    def stacks_at(self, samples: list[Sampled]) -> list[int | None]:
        stacks = [self._stack_at(sample) for sample in samples]
        # Another thread's reading stands for its samples that had none in time, as if the rate were lower.
        for order in (range(len(samples) - 1, -1, -1), range(len(samples))):
            nearest: dict[int, int | None] = {}
            for index in order:
                if stacks[index] is None and samples[index].thread != self._caller:
                    stacks[index] = nearest.get(samples[index].thread)
                nearest[samples[index].thread] = stacks[index]
        return stacks

    def _stack_at(self, sample: Sampled) -> int | None:
        at, thread = bisect_left(self._times, sample.time), sample.thread
        raw = self._seen[at].get(thread) if at < len(self._seen) else None
        # Another thread goes on meanwhile, and may be idle by the time that it is read.
        if raw is None or (thread != self._caller and self._times[at] - sample.time > _FRESH_NS):
            return None
        return self._stack(raw, thread)

    def reply(self) -> Message:
        caller = self._caller
        ticks = [
            (self._times[at], self._stack(self._seen[at][caller], caller), *spent)
            for at, *spent in self._ticks
        ]
        return {"ticks": ticks, **super().reply()}

    def _clocks(self) -> tuple[int, int]:
        return time.monotonic_ns() - (self._waited_ns() or 0), time.thread_time_ns()

    def _stack(self, raw: _Raw, thread: int) -> int:
        place, codes = raw
        codes = codes[1:] if codes and is_just_entered(codes[0], place) else codes
        codes = [code for code in codes if not code.co_filename.startswith(_WORKER)]
        codes = codes or (self._entry if thread == self._caller else [])
        for code in codes:
            if id(code) not in self._known:
                self._known[id(code)] = function_of(code)
        return self._number(self._known[id(code)] for code in reversed(codes))


def _walk(frame: Any) -> _Raw:
    place, codes = frame.f_lasti if frame else 0, []
    while frame is not None and frame.f_code is not time_runs.__code__:
        codes.append(frame.f_code)
        frame = frame.f_back
    return place, codes


class CommandStacks(PythonStacks):
    """Of the main thread of each Python that has `folder` on its PYTHONPATH."""

    def __init__(self, scratch: str) -> None:
        super().__init__()
        self.folder = os.path.join(scratch, "sampled")
        if not os.path.isdir(self.folder):
            os.mkdir(self.folder)
            shutil.copy(python_frames.__file__, os.path.join(self.folder, "sitecustomize.py"))
        self._log = os.path.join(self.folder, python_frames.LOG)
        open(self._log, "w").close()

    def stacks_at(self, samples: list[Sampled]) -> list[int | None]:
        readings: dict[int, list[tuple[int, list[str]]]] = {}
        with open(self._log) as log:
            for pid, moment, *stack in (line[:-1].split("\t") for line in log if line.endswith("\n")):
                readings.setdefault(int(pid), []).append((int(moment), stack))
        parsed, stacks = cache(literal_eval), []
        for sample in samples:
            own = readings.get(sample.thread, [])
            at = bisect_left(own, (sample.time, []))
            stacks.append(self._number(map(parsed, own[at][1])) if at < len(own) and own[at][1] else None)
        return stacks
