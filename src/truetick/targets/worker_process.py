"""The channel to a worker process. Its crash or hang becomes a message here."""

import contextlib
import os
import re
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from truetick.results.errors import UsageError, WorkloadError
from truetick.targets.child import Child
from truetick.targets.worker_runner import Channel
from truetick.worker import frames
from truetick.worker.frames import Message

_MOST_LOG_BYTES = 2**20
_LAST_WORDS_BYTES = 8192
_EXIT_SECONDS = 2
_PLACE = re.compile(r'^ +File "(.+)", line (\d+) in (.+)$', re.MULTILINE)
_DUMP = re.compile(r"^(Fatal Python error|Stack \(most recent call first\))", re.MULTILINE)


class WorkerProcess(Channel):
    def __init__(self, command: Sequence[str], env: Mapping[str, str], directory: Path | None) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="truetick-", ignore_cleanup_errors=True)
        self.scratch = self._scratch.name
        # A file, not a pipe: draining a pipe would wake this process while the worker is being timed.
        self._log = open(Path(self.scratch, "log"), "a+b", buffering=0)  # noqa: SIM115
        self._kept_log = b""
        self._buffer = bytearray()
        self._greeted = False
        self._idle = False
        try:
            self._child = Child(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=env,
                cwd=directory,
            )
        except OSError as error:
            self._log.close()
            self._scratch.cleanup()
            raise UsageError(f"Cannot start {command[0]}: {error.strerror}. Check --python.") from error
        assert self._child.process.stdin
        assert self._child.process.stdout
        self._requests = self._child.process.stdin
        self._replies = self._child.process.stdout.fileno()
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._replies, selectors.EVENT_READ)

    def send(self, message: Message, blobs: Sequence[bytes] = ()) -> None:
        self._idle = False
        self._child.signal_group(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):  # `receive` says why it has gone.
            self._requests.write(frames.encode(message, blobs))
            self._requests.flush()

    def receive(self, timeout: float) -> tuple[Message, list[bytes]]:
        deadline = time.monotonic() + timeout

        def read(count: int) -> bytes:
            while len(self._buffer) < count:
                self._fill(deadline, timeout)
            data = bytes(self._buffer[:count])
            del self._buffer[:count]
            return data

        while not self._greeted:
            self._fill(deadline, timeout)
            _, greeting, rest = self._buffer.partition(frames.GREETING)
            if greeting:
                self._buffer, self._greeted = rest, True
        reply = frames.decode(read)
        # Thread pools spin for a while after their work. Only a stopped process is really idle.
        self._child.signal_group(signal.SIGSTOP)
        self._idle = True
        if "error" not in reply[0] and self._log_size() > _MOST_LOG_BYTES:
            self._kept_log = self._kept_log or os.pread(self._log.fileno(), _MOST_LOG_BYTES, 0)
            self._log.truncate(0)
        return reply

    def take_log(self) -> str:
        text = self._kept_log or os.pread(self._log.fileno(), _MOST_LOG_BYTES, 0)
        if self._kept_log:
            text = text[: text.rfind(b"\n") + 1]  # Half a line would look like a new message.
        self._kept_log = b""
        self._log.truncate(0)
        return text.decode(errors="replace")

    def last_words(self) -> str:
        lines = [line.strip() for line in _DUMP.split(self._log_tail())[0].splitlines() if line.strip()]
        return "".join(f"\n  | {line[:200]}" for line in lines[-3:])

    def close(self, gently: bool) -> None:
        if self._log.closed:
            return
        try:
            if gently and self._idle:
                self.send({"verb": "exit"})
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._child.process.wait(_EXIT_SECONDS)
        finally:
            self._selector.close()
            self._child.end()
            self._log.close()
            self._scratch.cleanup()

    def _fill(self, deadline: float, timeout: float) -> None:
        # A child that the workload forked may hold the pipe open, so a death need not show as its end.
        while not self._selector.select(min(1, max(0, deadline - time.monotonic()))):
            if self._child.process.poll() is not None:
                raise self._died()
            if time.monotonic() >= deadline:
                raise self._hung(timeout)
        data = os.read(self._replies, 2**20)
        if not data:
            raise self._died()
        self._buffer += data

    def _died(self) -> WorkloadError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.process.wait(_EXIT_SECONDS)
        status = self._child.process.returncode
        if not self._greeted:
            cause = "The interpreter ended before the worker started. It must be Python 3.9 or newer."
        elif status == -signal.SIGKILL:
            cause = "It was killed (SIGKILL), most likely for lack of memory. Try smaller inputs."
        elif status is not None and status < 0:
            name = f"{signal.strsignal(-status)}, signal {-status}".lower()
            cause = f"It crashed ({name}){self._place()}. Run it alone to find the fault."
        else:
            cause = f"It ended its own process (status {status}). A workload must return, not exit."
        return WorkloadError(cause + self.last_words())

    def _hung(self, timeout: float) -> WorkloadError:
        if self._greeted:
            self._child.process.send_signal(signal.SIGUSR2)
            time.sleep(0.2)
        return WorkloadError(
            f"It gave no answer in {timeout:.3g} s{self._place()}, and was stopped. "
            f"If it is slow rather than hung, raise --timeout.{self.last_words()}"
        )

    def _place(self) -> str:
        """The innermost frame of the user's own code, in the stack that faulthandler wrote."""
        stack = [f for f in _PLACE.findall(_DUMP.split(self._log_tail())[-1]) if "/worker/" not in f[0]]
        own = [frame for frame in stack if "/lib/python" not in frame[0] and "<frozen" not in frame[0]]
        return next((f" at {Path(path).name}:{line}, in {name}" for path, line, name in own or stack), "")

    def _log_size(self) -> int:
        return os.fstat(self._log.fileno()).st_size

    def _log_tail(self) -> str:
        start = max(0, self._log_size() - _LAST_WORDS_BYTES)
        return os.pread(self._log.fileno(), _LAST_WORDS_BYTES, start).decode(errors="replace")
