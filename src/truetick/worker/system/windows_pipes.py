"""Waiting for pipes, which Windows's `select` cannot. A thread blocks instead, so that nothing polls."""

from __future__ import annotations

import sys

assert sys.platform == "win32"

import msvcrt
import os
import threading
import time
from contextlib import suppress

from .windows_api import LONGEST_WAIT_SECONDS, Record, kernel32

_changed = threading.Condition()
#: The descriptors with a write under way.
_writing: set[int] = set()


def poll(timeout: float, to_read: int, to_write: int | None) -> list[int]:
    pipe = msvcrt.get_osfhandle(to_read)
    arrived: list[bool] = []

    def can_write() -> bool:
        return to_write is not None and to_write not in _writing

    def await_data() -> None:
        # A read of no bytes ends when there are some, and takes none.
        kernel32.ReadFile(pipe, Record("x"), 0, Record("I"), None)
        with _changed:
            arrived.append(True)
            _changed.notify_all()

    if timeout > 0 and not (can_write() or _can_read(pipe)):
        deadline, reader = time.monotonic() + timeout, threading.Thread(target=await_data, daemon=True)
        reader.start()
        try:
            with _changed:
                while not (arrived or can_write()) and (left := deadline - time.monotonic()) > 0:
                    _changed.wait(min(left, LONGEST_WAIT_SECONDS))
        finally:
            # While that read lasts, any other call on the pipe would wait for it.
            while not arrived:
                kernel32.CancelIoEx(pipe, None)
                reader.join(0.001)
    return [to_read] * _can_read(pipe) + ([to_write] if to_write is not None and can_write() else [])


def write_in_background(file: int, data: bytes) -> None:
    def write(copy: int) -> None:
        # If the reader has gone, the end of its replies says so.
        with suppress(OSError), open(copy, "wb") as pipe:
            pipe.write(data)
        with _changed:
            _writing.discard(file)
            _changed.notify_all()

    _writing.add(file)
    # To a copy, or closing the pipe would wait for the write.
    threading.Thread(target=write, args=[os.dup(file)], daemon=True).start()


def _can_read(pipe: int) -> bool:
    """Also at its end."""
    waiting = Record("I")
    return not kernel32.PeekNamedPipe(pipe, None, 0, None, waiting, None) or waiting.read()[0] > 0
