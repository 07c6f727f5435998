"""Reads the Python stacks of all threads from a signal handler."""

from __future__ import annotations

import opcode
import os
import sys
import sysconfig
import threading
import time
from bisect import bisect_left
from collections.abc import Callable
from contextlib import ExitStack
from types import CodeType, FrameType
from typing import Any

from ..frames import Message
from ..loop import time_runs

_WORKER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = (sysconfig.get_path("stdlib") + os.sep, "<frozen")
_RESUME = opcode.opmap.get("RESUME")
#: They are part of the function that holds them, as later Pythons have it too.
_INLINE = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")
#: Or a thread that holds the GIL would have moved on by the time that its stack is read.
_SWITCH_SECONDS = 1e-4

#: The innermost frame's place in its bytecode, and the code of each frame from the innermost out.
_Raw = tuple[int, list[CodeType]]


class PythonStacks:
    """`functions` and `stacks` list what was seen. Elsewhere, a stack is given by its place in the list."""

    def __init__(self, entry: object, waited_ns: Callable[[], int | None], until: ExitStack) -> None:
        """`entry` is the workload's function."""
        self._entry = [code for code in [getattr(entry, "__code__", None)] if code]
        self._waited_ns = waited_ns
        self._caller = threading.get_native_id()
        self._times: list[int] = []
        self._seen: list[dict[int | None, _Raw]] = []
        self._ticks: list[tuple[int, int, int]] = []
        self._is_busy = False
        self._functions: dict[tuple[str, str, bool], int] = {}
        self._of_code: dict[tuple[str, int, str], int] = {}
        self._stacks: dict[tuple[int, ...], int] = {}
        self.restart()
        until.callback(sys.setswitchinterval, sys.getswitchinterval())

    def restart(self) -> None:
        """The time since the last tick was not the workload's."""
        self._last = self._clocks()

    def on_sample(self, _: int, frame: FrameType | None) -> None:
        if self._is_busy:
            return
        self._is_busy = True
        seen: dict[int | None, _Raw] = {}
        if threading.active_count() > 1:
            sys.setswitchinterval(_SWITCH_SECONDS)
            frames = sys._current_frames()
            # Not threading.enumerate: the code that was interrupted may hold its lock.
            for ident, thread in list(getattr(threading, "_active", {}).items()):
                seen[thread.native_id] = _walk(frames.get(ident))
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

    def stack_at(self, moment: int, thread: int) -> int | None:
        """A handler runs once the interpreter is next free, so the first reading after `moment` is its."""
        at = bisect_left(self._times, moment)
        raw = self._seen[at].get(thread) if at < len(self._seen) else None
        return None if raw is None else self._number(raw, thread)

    def reply(self) -> Message:
        ticks = [
            (self._times[at], self._number(self._seen[at][self._caller], self._caller), wall, cpu)
            for at, wall, cpu in self._ticks
        ]
        return {"ticks": ticks, "functions": list(self._functions), "stacks": list(self._stacks)}

    def _clocks(self) -> tuple[int, int]:
        return time.monotonic_ns() - (self._waited_ns() or 0), time.thread_time_ns()

    def _number(self, raw: _Raw, thread: int) -> int:
        place, codes = raw
        # A function that is only just entered has used none of the time.
        if codes and (place < 0 or codes[0].co_code[place] == _RESUME):
            codes = codes[1:]
        stack: list[int] = []
        for code in reversed(codes or (self._entry if thread == self._caller else [])):
            if not code.co_filename.startswith(_WORKER):
                function = self._function(code)
                stack += [function] if stack[-1:] != [function] else []
        return self._stacks.setdefault(tuple(stack), len(self._stacks))

    def _function(self, code: CodeType) -> int:
        path = code.co_filename
        key = path, code.co_firstlineno, code.co_name
        if key not in self._of_code:
            name = getattr(code, "co_qualname", code.co_name)
            while name.endswith(_INLINE) and "." in name:
                name = name.rpartition(".")[0].removesuffix(".<locals>")
            is_library = path.startswith(_LIBRARIES) or "-packages" + os.sep in path
            function = name, _module_path(path), is_library
            self._of_code[key] = self._functions.setdefault(function, len(self._functions))
        return self._of_code[key]


def _walk(frame: Any) -> _Raw:
    place, codes = frame.f_lasti if frame else 0, []
    while frame is not None and frame.f_code is not time_runs.__code__:
        codes.append(frame.f_code)
        frame = frame.f_back
    return place, codes


def _module_path(path: str) -> str:
    """As it is imported, so that it is the same in every checkout and environment."""
    roots = [os.path.join(os.path.abspath(root), "") for root in sys.path]
    inside = [path[len(root) :] for root in roots if path.startswith(root)]
    return min(inside, key=len, default=os.path.basename(path))
