"""Fetches what a command that times itself reported in one run."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

from .errors import WorkerError
from .system import system

_STREAMS = {"stdout": 1, "stderr": 2}
#: A file's time of change can be this coarse.
_STAMP_SECONDS = 0.02
_LAST_WORDS_BYTES = 2000


def report_of(run: Callable[[tuple[int, str] | None], None], source: str, scratch: str) -> bytes:
    """`run` takes a stream and the file to send it to."""
    if source in _STREAMS:
        path = os.path.join(scratch, "report")
        try:
            run((_STREAMS[source], path))
        except WorkerError:
            os.write(2, _content(path)[-_LAST_WORDS_BYTES:])
            raise
        return _content(path)
    # The file is the user's, so it is not removed first. Still, an earlier run's times must not be read.
    stamp, before = _stamp(source), _content(source)
    if stamp and abs(time.time() - stamp / 1e9) < _STAMP_SECONDS:
        time.sleep(_STAMP_SECONDS)
    run(None)
    if _stamp(source) in (None, stamp):
        raise WorkerError(f"The command did not write {source}. Check --times-from.")
    after = _content(source)
    appended = before.endswith(b"\n") and after.startswith(before) and len(after) > len(before)
    return after[len(before) :] if appended else after


def _stamp(path: str) -> int | None:
    return system.changed_ns(os.stat(path)) if os.path.isfile(path) else None


def _content(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        return file.read()
