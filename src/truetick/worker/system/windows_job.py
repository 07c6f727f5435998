"""Windows's process tree: a job object, which the system ends when its last handle closes."""

from __future__ import annotations

import sys

assert sys.platform == "win32"

import math
import subprocess
import time
from contextlib import suppress
from typing import Any

from .process_tree import ProcessTree
from .windows_api import (
    LONGEST_WAIT_SECONDS,
    TO_AWAIT,
    TO_SUSPEND,
    Record,
    checked,
    kernel32,
    ntdll,
    opened,
    processes_in,
    stack_request,
)

_CREATE_SUSPENDED = 0x4
#: The second keeps a crash from opening a dialog, which would wait for ever.
_KILL_ON_CLOSE, _DIE_ON_EXCEPTION = 0x2000, 0x400
_END_MILLISECONDS = 5000


class JobObject(ProcessTree):
    killed_status = -1  # No status is: Windows refuses memory, and kills nothing for it.

    def __init__(self, line: str, **popen: Any) -> None:
        self._job = checked(kernel32.CreateJobObjectW(None, None))
        self._suspended: dict[int, int | None] = {}
        try:
            # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with only its flags set.
            limits = Record("16xI2NIN2I6Q4N", _KILL_ON_CLOSE | _DIE_ON_EXCEPTION, *[0] * 16)
            checked(kernel32.SetInformationJobObject(self._job, 9, limits, limits.size))
            # Suspended, so that it starts nothing before it is in the job. A new group ignores Ctrl-C.
            super().__init__(
                line, creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP, **popen
            )
        except BaseException:
            kernel32.CloseHandle(self._job)
            raise
        self._worker = self.pid
        try:
            checked(kernel32.AssignProcessToJobObject(self._job, handle_of(self)))
            ntdll.NtResumeProcess(handle_of(self))
        except BaseException:
            self.terminate()
            self.kill()
            raise

    def follow(self, pid: int) -> None:
        self._worker = pid  # The python.exe of a virtual environment only starts the real one.

    def suspend(self) -> None:
        # Suspensions are counted, so each process gets one. It may have started another meanwhile.
        while self._job and (running := set(processes_in(self._job)) - self._suspended.keys()):
            for pid in running:
                handle = self._suspended[pid] = kernel32.OpenProcess(TO_SUSPEND, False, pid)
                if handle:
                    ntdll.NtSuspendProcess(handle)

    def resume(self) -> None:
        while self._suspended:
            if handle := self._suspended.popitem()[1]:
                ntdll.NtResumeProcess(handle)
                kernel32.CloseHandle(handle)

    def dump_stack(self) -> None:
        event = stack_request(self._worker)
        kernel32.SetEvent(event)
        kernel32.CloseHandle(event)

    def wait(self, timeout: float | None = None) -> int:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while deadline - time.monotonic() > LONGEST_WAIT_SECONDS:
            with suppress(subprocess.TimeoutExpired):
                return super().wait(LONGEST_WAIT_SECONDS)
        return super().wait(max(0, deadline - time.monotonic()))

    def kill(self) -> None:
        job, self._job = self._job, 0
        if not job:
            return
        members = processes_in(job)
        kernel32.TerminateJobObject(job, 1)
        kernel32.CloseHandle(job)
        self.resume()  # Only to close its handles.
        # A file or folder cannot be removed while any of them has it open.
        for pid in members:
            with opened(pid, TO_AWAIT) as handle:
                kernel32.WaitForSingleObject(handle, _END_MILLISECONDS)
        self.wait()
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
            with suppress(OSError):
                pipe.close()


def handle_of(process: subprocess.Popen[bytes]) -> int:
    return int(vars(process)["_handle"])
