"""What Linux, macOS and the BSDs have in common."""

from __future__ import annotations

import fcntl
import os
import resource
import signal
import time
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from .base import ChildUsage, System

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from subprocess import Popen

    from ..frames import Message
    from .process_tree import ProcessTree

_OVERWRITE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC


class Posix(System):
    lacks: tuple[str, ...] = ("core-waits", "shared-core", "native-samples", "pinning", "temperature")
    _bytes_a_maxrss = 1024

    def spawn(self, command: Sequence[str], scratch: str | None = None, **popen: Any) -> ProcessTree:
        from .process_group import ProcessGroup

        return ProcessGroup(command, scratch, **popen)

    def become_worker(self) -> None:
        import faulthandler

        faulthandler.register(signal.SIGUSR2, all_threads=False)  # For `dump_stack`.

    def spawn_at_terminal(self, command: Sequence[str], **popen: Any) -> Popen[bytes]:
        from subprocess import Popen

        child = Popen([self.shell_path, "-c", 'trap "" INT; exec "$@"', "sh", *command], **popen)
        if child.stdin:
            os.set_blocking(child.stdin.fileno(), False)
        return child

    def run(
        self, program: str, words: list[str], env: dict[bytes, bytes], redirect: tuple[int, str] | None
    ) -> tuple[int, Callable[[], ChildUsage]]:
        actions = [(os.POSIX_SPAWN_OPEN, *redirect, _OVERWRITE, 0o600)] if redirect else ()
        # Python ignores SIGPIPE, and a pipeline that inherits that may never end.
        child = os.posix_spawn(program, words, env, file_actions=actions, setsigdef=[signal.SIGPIPE])
        return self._wait_for(child)

    def _wait_for(self, child: int) -> tuple[int, Callable[[], ChildUsage]]:
        _, status, usage = os.wait4(child, 0)
        peak = usage.ru_maxrss * self._bytes_a_maxrss
        return status and os.waitstatus_to_exitcode(status), lambda: ChildUsage(peak)

    def crash(self, status: int) -> str | None:
        return f"{signal.strsignal(-status)}, signal {-status}".lower() if status < 0 else None

    def _poll(self, timeout: float, to_read: int, to_write: int | None) -> list[int]:
        import select

        poll = select.poll()
        poll.register(to_read, select.POLLIN)
        if to_write is not None:
            poll.register(to_write, select.POLLOUT)
        return [file for file, _ in poll.poll(1000 * timeout)]

    def has_children(self) -> bool:
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except (ChildProcessError, AttributeError):
            return False
        return True

    def is_suspended_with_us(self, pid: int) -> bool:
        with suppress(OSError):
            return os.getpgid(pid) == os.getpgrp()
        return True

    def parent_of(self, pid: int) -> int | None:
        import subprocess

        with suppress(OSError, ValueError):
            return int(subprocess.run(["ps", "-o", "ppid=", "-p", str(pid)], capture_output=True).stdout)
        return None

    def user_id(self) -> int:
        return os.getuid()

    def on_hang_up(self, handler: Any) -> Any:
        return signal.signal(signal.SIGHUP, handler)

    def on_alarm(self, handler: Any) -> Any:
        return signal.signal(signal.SIGALRM, handler)

    def set_alarm(self, seconds: float) -> None:
        signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8))

    def ticker(
        self, handler: Any, by_wall: bool, until: ExitStack
    ) -> Callable[[float, float], object] | None:
        timers = [(signal.ITIMER_REAL, signal.SIGALRM)] * by_wall + [(signal.ITIMER_PROF, signal.SIGPROF)]
        for timer, number in timers:
            if signal.getsignal(number) == signal.SIG_DFL and not any(signal.getitimer(timer)):
                self._handle(number, handler, False, until)
                return partial(signal.setitimer, timer)
        return None

    def _handle(self, number: int, handler: Any, wakes: bool, until: ExitStack) -> None:
        until.callback(signal.signal, number, signal.signal(number, handler))
        signal.siginterrupt(number, wakes)

    def kernel_seconds(self) -> float:
        return sum(
            resource.getrusage(who).ru_stime for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )

    def open_shared(self, path: str) -> int:
        flags = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK
        try:
            file = os.open(path, flags | os.O_CREAT | os.O_EXCL)
        except FileExistsError:
            # In /tmp, Linux refuses O_CREAT on another user's file, whatever its mode.
            return os.open(path, flags)
        with suppress(OSError):  # Some file systems have no modes.
            os.fchmod(file, 0o666)
        return file

    def lock(self, file: int, until: ExitStack, wait: bool, shared: bool = False) -> bool:
        # Not filelock: it is slow to import, and waits by polling on the machine that is being timed.
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return False
        # Closing would not do: a process that the workload forked has the file open too.
        until.callback(fcntl.flock, file, fcntl.LOCK_UN)
        return True

    def children_seconds(self) -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return children.ru_utime + children.ru_stime

    def cpu_seconds(self) -> tuple[float, float, float]:
        children = self.children_seconds()
        # The clocks cannot be read at once, and what this thread spends between must not pass for another's.
        earlier, whole, own = time.thread_time(), time.process_time(), time.thread_time()
        whole += children
        return own, whole - own, whole - earlier

    def describe(self, cpus: list[int]) -> Message:
        names = os.uname()
        system = f"{names.sysname} {names.release}"
        return {**super().describe(cpus), "system": system, "architecture": names.machine}
