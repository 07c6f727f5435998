"""Workers that are copies of a parent which has already imported their runtime. Linux only.

They stay below the parent's reaper, which ends them if truetick is killed.
"""

from __future__ import annotations

import os
import signal
from collections.abc import Callable
from contextlib import suppress

from .process_group import ProcessGroup


def fork_worker(owner: int, files: list[int], serve: Callable[[int, int], None]) -> int:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    modes = os.O_RDONLY, os.O_WRONLY, os.O_WRONLY | os.O_APPEND
    requests, replies, log = (os.open(f"/proc/{owner}/fd/{file}", mode) for file, mode in zip(files, modes))
    child = os.fork()
    if child:
        os.setpgid(child, child)  # Or it would be suspended with this process.
        for file in (requests, replies, log):
            os.close(file)
        return child
    try:
        os.dup2(log, 1)
        os.dup2(log, 2)
        serve(requests, replies)
    finally:
        os._exit(0)


class ForkedGroup(ProcessGroup):
    """It is no child of ours, so it has no status. The end of its replies shows that it has ended."""

    def __init__(self, fork: Callable[[list[int]], int], log: int) -> None:
        its_requests, requests = os.pipe()
        replies, its_replies = os.pipe()
        self.stdin, self.stdout = open(requests, "wb"), open(replies, "rb")  # noqa: SIM115
        self.returncode, self._ended = None, False
        try:
            self.pid = self._group = fork([its_requests, its_replies, log])
        except BaseException:
            self.stdin.close()
            self.stdout.close()
            raise
        finally:
            os.close(its_requests)
            os.close(its_replies)

    def poll(self) -> None:
        return None

    def wait(self, timeout: float | None = None) -> int:
        return 0

    def kill(self) -> None:
        assert self.stdin
        assert self.stdout
        if not self._ended:
            self._signal(os.killpg, self._group, signal.SIGKILL)
            self._ended = True
            with self.stdout, suppress(OSError), self.stdin:
                self.stdout.read()
