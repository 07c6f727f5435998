"""Ends whatever a worker leaves behind, even a daemon in a session of its own. Linux only."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal

_PR_SET_CHILD_SUBREAPER = 36


def kill_group_when_closed(pipe: int, group: int) -> None:
    """Have Linux kill the group once the pipe's other end closes, even if its holder was killed."""
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -group)
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, fcntl.fcntl(pipe, fcntl.F_GETFL) | os.O_ASYNC)


def start(lifeline: int, scratch: str) -> None:
    """Returns in the worker. Its parent sleeps until the worker ends, clears up, and ends as it did."""
    adopting, ready = os.pipe()
    worker = os.fork()
    if not worker:
        os.close(ready)
        os.setpgid(0, 0)
        kill_group_when_closed(lifeline, os.getpid())
        os.read(adopting, 1)
        os.close(adopting)
        # A lifeline that closed before it was armed sends no signal.
        with contextlib.suppress(BlockingIOError):
            os.set_blocking(lifeline, False)
            os.read(lifeline, 1)
            os._exit(0)
        return
    os.close(0)
    os.close(1)
    _adopt_orphans()
    os.close(ready)
    ended, status = os.wait()
    while ended != worker:
        ended, status = os.wait()
    while _end_children():
        pass
    _remove(scratch)
    _end_like(os.waitstatus_to_exitcode(status))


def _adopt_orphans() -> None:
    """A descendant whose parent ends becomes a child of this process, and no other process does."""
    with contextlib.suppress(ImportError, OSError, AttributeError):
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def _end_children() -> bool:
    """Whether there were any. Theirs are then ours."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        candidates = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    except OSError:
        return False
    killed = []
    for pid in candidates:
        # Only a child of ours can be waited for. One that has become root cannot be killed.
        with contextlib.suppress(OSError):
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            os.kill(pid, signal.SIGKILL)
            killed.append(pid)
    for pid in killed:
        os.waitpid(pid, 0)
    return bool(killed)


def _remove(folder: str) -> None:
    """A supervisor that was killed cannot. Importing shutil would slow the end of every worker."""
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(folder)):
            _remove(entry.path) if entry.is_dir(follow_symlinks=False) else os.unlink(entry.path)
        os.rmdir(folder)


def _end_like(code: int) -> None:
    if code < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Its core would replace the worker's.
        with contextlib.suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)
