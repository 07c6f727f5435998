"""A child process that cannot outlive truetick, and neither can its own children."""

import contextlib
import fcntl
import os
import signal
import subprocess
from collections.abc import Sequence
from typing import Any


class Child:
    """It leads a process group, so that Ctrl-C reaches truetick alone and one signal reaches all of it."""

    def __init__(self, command: Sequence[str], **popen: Any) -> None:
        lifeline, self._lifeline = os.pipe()
        self._ended = False
        try:
            self.process = subprocess.Popen(command, start_new_session=True, pass_fds=[lifeline], **popen)
            _kill_group_when_closed(lifeline, self.process.pid)
        except BaseException:
            os.close(self._lifeline)
            raise
        finally:
            os.close(lifeline)

    def signal_group(self, number: int) -> None:
        # macOS answers EPERM for a group of zombies.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if not self._ended:
                os.killpg(self.process.pid, number)

    def end(self) -> None:
        if self._ended:
            return
        self.signal_group(signal.SIGKILL)
        self._ended = True
        os.close(self._lifeline)
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout, self.process.stderr):
            with contextlib.suppress(OSError):
                if pipe:
                    pipe.close()


def _kill_group_when_closed(pipe: int, group: int) -> None:
    """Have Linux kill the group once the pipe's other end closes, even if truetick itself was killed."""
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, fcntl.fcntl(pipe, fcntl.F_GETFL) | os.O_ASYNC)
