"""POSIX's process tree: it leads a process group, so that one signal reaches all of it."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from .process_tree import ProcessTree
from .reaper import kill_group_when_closed

_SWEEP_SECONDS = 2
#: Where only a process can do it: once its input ends, it kills the group $1 and removes the folder $2.
_WATCHER = 'read -r _; kill -s KILL -- "-$1"; [ -z "$2" ] || rm -rf -- "$2"'


class ProcessGroup(ProcessTree):
    killed_status = -signal.SIGKILL

    def __init__(self, command: Sequence[str], scratch: str | None, **popen: Any) -> None:
        """On Linux a worker is also given `scratch` and the lifeline's number, for `reaper.start`."""
        lifeline, self._lifeline = os.pipe()
        self._ended = False
        self._watcher: subprocess.Popen[bytes] | None = None
        self._has_reaper = scratch is not None and sys.platform == "linux"
        try:
            words = [*command, str(scratch), str(lifeline)] if self._has_reaper else command
            super().__init__(words, start_new_session=True, pass_fds=[lifeline], **popen)
            self._group = self.pid
            if sys.platform not in ("linux", "android"):
                self._watcher = subprocess.Popen(
                    ["/bin/sh", "-c", _WATCHER, "truetick-watcher", str(self._group), scratch or ""],
                    stdin=lifeline,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            elif not self._has_reaper:
                kill_group_when_closed(lifeline, self._group)
        except BaseException:
            os.close(self._lifeline)
            raise
        finally:
            os.close(lifeline)

    def follow(self, pid: int) -> None:
        with suppress(OSError):
            if os.getsid(pid) == self.pid:
                self._group = os.getpgid(pid)

    def suspend(self) -> None:
        self._signal(os.killpg, self._group, signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(os.killpg, self._group, signal.SIGCONT)

    def dump_stack(self) -> None:
        self._signal(os.kill, self._group, signal.SIGUSR2)

    def kill(self) -> None:
        if self._ended:
            return
        try:
            os.close(self._lifeline)
            if self._has_reaper:
                if self._group != self.pid:
                    self._signal(os.killpg, self._group, signal.SIGKILL)
                with suppress(subprocess.TimeoutExpired):
                    self.wait(_SWEEP_SECONDS)
        finally:
            self._signal(os.killpg, self.pid, signal.SIGKILL)
            self._ended = True
        if self._watcher:
            self._watcher.kill()
            self._watcher.wait()
        self.wait()
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
            with suppress(OSError):
                pipe.close()

    def _signal(self, send: Callable[[int, int], None], target: int, number: int) -> None:
        # macOS answers EPERM for a group of zombies.
        with suppress(ProcessLookupError, PermissionError):
            if not self._ended:
                send(target, number)
