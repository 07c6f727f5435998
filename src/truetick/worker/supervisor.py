"""Starts a worker, keeps it idle between requests, and says why it crashed or hung.

It runs on the worker's own machine: in truetick itself, or on a board in the remote server.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence

from . import frames
from .errors import BadInput, WorkerError
from .frames import Message, Reply
from .system import system

#: For a process that ended with SIGILL.
NEWER_PROCESSOR = (
    "The code was most likely built for a newer processor than this machine's, as some aarch64 wheels are "
    "for a Raspberry Pi 4. Choose another release with --with PACKAGE==VERSION, or build for this processor."
)
_MOST_LOG_BYTES = 2**20
_LAST_WORDS_BYTES = 8192
_EXIT_SECONDS = 2
_PLACE = re.compile(r'^ +File "(.+)", line (\d+) in (.+?)\r?$', re.MULTILINE)
_OURS, _INSTALLED = re.compile(r"[/\\]worker[/\\]"), re.compile(r"/lib/python|\\Lib\\|<frozen")
_DUMP = re.compile(
    r"^(Fatal Python error|Windows fatal exception|Stack \(most recent call first\))", re.MULTILINE
)


class Supervisor:
    def __init__(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        directory: str | None,
        scratch: str,
        fork: Callable[[list[int]], int] | None = None,
    ) -> None:
        """`command` runs boot.py, unless `fork` makes the worker. The empty folder `scratch` goes with it."""
        self._scratch = scratch
        # A file, not a pipe: draining a pipe would wake this process while the worker is being timed.
        self._log = open(os.path.join(scratch, "log"), "a+b", buffering=0)  # noqa: SIM115
        self._kept_log = b""
        self._buffer = bytearray()
        self._greeted = False
        self._pid: int | None = None
        self._owed = 0
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        try:
            self._process = (
                system.adopt(fork, self._log.fileno())
                if fork
                else system.spawn(command, scratch, env=env, cwd=directory, **pipes)
            )
        except BaseException as error:
            self._log.close()
            shutil.rmtree(scratch, ignore_errors=True)
            if not isinstance(error, OSError):
                raise
            raise BadInput(f"Cannot start {command[0]}: {error.strerror}. Check --python.") from error
        assert self._process.stdin
        assert self._process.stdout
        self._requests = self._process.stdin
        self._replies = self._process.stdout.fileno()

    def send(self, message: Message, blobs: Sequence[bytes] = ()) -> None:
        self._owed += 1
        self._process.resume()
        with contextlib.suppress(OSError):  # `receive` says why it has gone.
            self._requests.write(frames.encode(message, blobs))
            self._requests.flush()

    def receive(self, timeout: float, each_second: Callable[[], None] = lambda: None) -> Reply:
        """The reply to the latest request. Earlier ones, whose wait was interrupted, are dropped."""
        deadline = system.awake() + timeout
        while not self._greeted:
            self._fill(deadline, timeout, each_second)
            _, greeting, rest = self._buffer.partition(frames.GREETING)
            if greeting:
                self._buffer, self._greeted = rest, True
        while True:
            reply = frames.take(self._buffer)
            if reply is None:
                self._fill(deadline, timeout, each_second)
            elif self._pid is None:
                self._pid = int(reply[0]["pid"])
                self._process.follow(self._pid)
            elif self._owed > 1:
                self._owed -= 1
            else:
                break
        self._owed = 0
        # Thread pools spin for a while after their work. Only a stopped process is really idle.
        self._process.suspend()
        if "error" not in reply[0] and self._log_size() > _MOST_LOG_BYTES:
            self._kept_log = self._kept_log or self._read_log(0, _MOST_LOG_BYTES)
            self._empty_log()
        return reply

    def take_log(self) -> str:
        text = self._kept_log or self._read_log(0, _MOST_LOG_BYTES)
        if self._kept_log:
            text = text[: text.rfind(b"\n") + 1]  # Half a line would look like a new message.
        self._kept_log = b""
        self._empty_log()
        return text.decode(errors="replace")

    def last_words(self) -> str:
        return quoted_tail(_DUMP.split(self._log_tail())[0])

    def close(self, gently: bool) -> None:
        if self._log.closed:
            return
        try:
            if gently and self._pid and not self._owed:
                self.send({"verb": "exit"})
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(_EXIT_SECONDS)
        finally:
            self._process.kill()
            self._log.close()
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _fill(self, deadline: float, timeout: float, each_second: Callable[[], None]) -> None:
        # A child that the workload forked may hold the pipe open, so a death need not show as its end.
        while not system.ready(min(1, deadline - system.awake()), self._replies):
            if self._process.poll() is not None:
                raise self._died()
            if system.awake() >= deadline:
                raise self._hung(timeout)
            each_second()
        data = os.read(self._replies, 2**20)
        if not data:
            raise self._died()
        self._buffer += data

    def _died(self) -> WorkerError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        status = self._process.returncode
        if status == system.illegal_instruction:
            cause = f"The workload crashed (illegal instruction){self._place()}. {NEWER_PROCESSOR}"
        elif not self._greeted:
            cause = (
                "The Python interpreter exited before the workload was loaded. Check that it is Python 3.9 "
                "or newer."
            )
        elif status == self._process.killed_status:
            cause = "The workload was killed (SIGKILL), most likely for lack of memory. Try smaller inputs."
        elif status and (name := system.crash(status)):
            cause = (
                f"The workload crashed ({name}){self._place()}. Run it without truetick to find the fault."
            )
        else:
            cause = (
                f"The workload ended its own process (status {status}). Make it return instead of exiting."
            )
        return WorkerError(cause + self.last_words())

    def _hung(self, timeout: float) -> WorkerError:
        if self._pid:
            self._process.dump_stack()
            time.sleep(0.2)
        return WorkerError(
            f"The workload timed out after {timeout:.3g} s{self._place()}, and was stopped. If it needs "
            f"longer, raise --timeout.{self.last_words()}"
        )

    def _place(self) -> str:
        """The innermost frame of the user's own code, in the stack that faulthandler wrote."""
        dump = _DUMP.split(self._log_tail())[-1]
        stack = [frame for frame in _PLACE.findall(dump) if not _OURS.search(frame[0])]
        own = [frame for frame in stack if not _INSTALLED.search(frame[0])]
        places = (f" at {os.path.basename(path)}:{line}, in {name}" for path, line, name in own or stack)
        return next(places, "")

    def _log_size(self) -> int:
        return os.fstat(self._log.fileno()).st_size

    def _log_tail(self) -> str:
        start = max(0, self._log_size() - _LAST_WORDS_BYTES)
        return self._read_log(start, _LAST_WORDS_BYTES).decode(errors="replace")

    def _read_log(self, start: int, count: int) -> bytes:
        self._log.seek(start)
        text = self._log.read(count)
        self._log.seek(0, os.SEEK_END)  # On Windows the worker writes wherever this is left.
        return text

    def _empty_log(self) -> None:
        self._log.truncate(0)
        self._log.seek(0)


def quoted_tail(printed: str) -> str:
    """Its last lines, ready to follow an error message."""
    lines = [line.strip() for line in printed.splitlines() if line.strip()]
    return "".join(f"\n  | {line[:200]}" for line in lines[-3:])
