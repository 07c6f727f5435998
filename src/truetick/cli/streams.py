"""Standard output and error that never raise, so that their loss cannot end a measurement."""

import errno
import io
import os
import sys
import time
from typing import Any, TextIO

_RETRY_SECONDS = 0.01


class _Outlet(io.RawIOBase):
    """From its first failure on, it drops what it is given."""

    def __init__(self, descriptor: int, is_closed: bool) -> None:
        self._descriptor, self._is_closed = descriptor, is_closed
        # Not os.write: only such a file writes Unicode to a console of Windows.
        self._file = open(descriptor, "wb", buffering=0, closefd=False)  # noqa: SIM115
        self.failure: OSError | None = None

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def write(self, data: Any) -> int:
        if self._is_closed:
            self.failure = OSError(errno.EBADF, "it is closed")
        while not self.failure:
            try:
                written: int | None = self._file.write(data)
                if written is not None:
                    return written
                time.sleep(
                    _RETRY_SECONDS
                )  # Some CI runners hand over a pipe that does not wait for its reader.
            except OSError as error:
                self.failure = error
        return len(data)


def guard_streams() -> None:
    # Else the next file to be opened would take a closed stream's number, and get what is meant for it.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)
    sys.stdout, sys.stderr = _guarded(sys.stdout, 1), _guarded(sys.stderr, 2)


def stdout_failure() -> OSError | None:
    """Why some of what was printed did not arrive."""
    sys.stdout.flush()
    outlet = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    return outlet.failure if isinstance(outlet, _Outlet) else None


def _guarded(stream: TextIO | None, descriptor: int) -> TextIO:
    outlet = _Outlet(descriptor, is_closed=stream is None)
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(io.BufferedWriter(outlet), encoding, "backslashreplace", line_buffering=True)
