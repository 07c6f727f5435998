"""A child process that cannot outlive the one that started it, and neither can its own children."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from .reaper import kill_group_when_closed

_SWEEP_SECONDS = 2


class Child:
    """It leads a process group, so that Ctrl-C reaches truetick alone and one signal reaches all of it."""

    def __init__(self, command: Sequence[str], kept: bool = False, **popen: Any) -> None:
        """A `kept` command gets the lifeline's number as its last argument, for `reaper.start`."""
        lifeline, self._lifeline = os.pipe()
        self._ended = False
        self._kept = kept
        try:
            words = [*command, str(lifeline)] if kept else command
            self.process = subprocess.Popen(words, start_new_session=True, pass_fds=[lifeline], **popen)
            self._group = self.process.pid
            if not kept:
                kill_group_when_closed(lifeline, self._group)
        except BaseException:
            os.close(self._lifeline)
            raise
        finally:
            os.close(lifeline)

    def follow(self, pid: int) -> None:
        """Send later signals to the group of `pid`, where the work goes on, if that process is ours."""
        with contextlib.suppress(OSError):
            if os.getsid(pid) == self.process.pid:
                self._group = os.getpgid(pid)

    def signal_group(self, number: int) -> None:
        if not self._ended:
            _signal(self._group, number)

    def signal_leader(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if not self._ended:
                os.kill(self._group, number)

    def end(self) -> None:
        if self._ended:
            return
        self._ended = True
        os.close(self._lifeline)
        try:
            if self._kept and sys.platform == "linux":
                self._let_reaper_sweep()
        finally:
            _signal(self.process.pid, signal.SIGKILL)
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout, self.process.stderr):
            with contextlib.suppress(OSError):
                if pipe:
                    pipe.close()

    def _let_reaper_sweep(self) -> None:
        if self._group != self.process.pid:
            _signal(self._group, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(_SWEEP_SECONDS)


def _signal(group: int, number: int) -> None:
    # macOS answers EPERM for a group of zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
