"""One connection to a board, with `worker/remote/server.py` at its far end. Every side there shares it."""

import atexit
import contextlib
import itertools
import json
import logging
import os
import shlex
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from truetick import worker
from truetick.errors import TargetError, UsageError, WorkloadError
from truetick.targets.remote.shells import QUEUED, UNBUFFERED, advice_on, shell_command
from truetick.worker import frames
from truetick.worker.frames import Message
from truetick.worker.supervisor import quoted_tail
from truetick.worker.system import system

log = logging.getLogger(__name__)

#: How long the host waits for a sign of life. At a terminal, ssh may be asking for a password.
SILENCE_SECONDS, _PROMPT_SECONDS = 30.0, 120.0
#: How long the board waits for one, before it ends everything.
LEASE_SECONDS = 60.0
#: A connection is kept for the next workload or revision, so that it is not logged into again.
_LINGER_SECONDS = 300.0
_EXIT_SECONDS = 3
_NO_PYTHON = b"truetick: no python"

#: What the server imports. It is run from memory, so that even a full disk can be reported.
_SENT = ("__init__.py", "errors.py", "frames.py", "supervisor.py", "remote/*.py", "system/*.py")
_LOADER = f"""
import json, os, sys
sys.path[:] = filter(None, sys.path)
from importlib.machinery import ModuleSpec
os.write(1, {frames.GREETING!r})
sources = json.loads(sys.stdin.buffer.readline())
class Importer:
    def find_spec(self, name, *_):
        for ending in (".py", "/__init__.py"):
            if (path := name.replace(".", "/") + ending) in sources:
                return ModuleSpec(name, self, origin=path, is_package=ending != ".py")
    def create_module(self, spec): pass
    def exec_module(self, module):
        path = module.__file__ = module.__spec__.origin
        exec(compile(sources[path], path, "exec"), vars(module))
sys.meta_path.insert(0, Importer())
from _truetick.remote.server import main
os.write(1, {frames.GREETING!r})
main()
"""
# One compound command, so that the shell has read all of it before Python takes over its input.
_SCRIPT = """{{ for python in {pythons}; do
if "$python" -S -c 'import sys; sys.exit(sys.version_info < (3, 9))' </dev/null >/dev/null 2>&1
then exec "$python" -c {loader}; fi; done; echo {missing}; exit; }}
"""

_open: dict[str, "Connection"] = {}
_opening = threading.Lock()


def connect(target: str, python: str | None, timeout: float) -> "Connection":
    """The caller must `release` it. `python` serves on a board that has no other.

    A shell gets at least `timeout` seconds to answer, as a cluster may keep it in a queue.
    """
    with _opening:
        if (kept := _open.get(target)) and kept.claim():
            return kept
        _open[target] = Connection(target, python, timeout)
        return _open[target]


@atexit.register
def disconnect_all() -> None:
    while _open:
        _open.popitem()[1].close()


class Connection:
    def __init__(self, target: str, python: str | None, timeout: float) -> None:
        self.target = target
        #: Seconds that requests have spent on the way, rather than being served.
        self.delay = 0.0
        #: What has been learned of the board, which holds for as long as the connection does.
        self.known: dict[object, Any] = {}
        self.serials = itertools.count()
        self._users = 1
        self._released = self._spoke = time.monotonic()
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._lost: str | None = None
        self._greeted = False
        self._incoming, self._outgoing = bytearray(), bytearray()
        command = shell_command(target)
        self._errors = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        # It keeps the terminal, for ssh's questions. Ctrl-C must not cut the link before we have cleared up.
        self._process = system.spawn_at_terminal(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=os.environ | UNBUFFERED,
        )
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        try:
            self._start_server(python, timeout)
            hello, _ = self.ask("hello", lease=LEASE_SECONDS)
            self.root, self.session = hello["root"], hello["session"]
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._keep_alive, daemon=True).start()

    def post(self, verb: str, blobs: Sequence[bytes] = (), flush: bool = True, **fields: Any) -> None:
        """A request that gets no reply. If it fails, the next `ask` does."""
        with self._lock:
            self._outgoing += frames.encode({"verb": verb, **fields}, blobs)
            while flush and self._outgoing:
                self._exchange(SILENCE_SECONDS)

    def ask(self, verb: str, **fields: Any) -> tuple[Message, list[bytes]]:
        with self._lock:
            began, serial = system.awake(), next(self.serials)
            self.post(verb, flush=False, serial=serial, **fields)
            # Other frames are pulses, or replies to requests that were interrupted.
            while (frame := frames.take(self._incoming)) is None or frame[0].get("serial") != serial:
                if frame is None:
                    self._exchange(SILENCE_SECONDS)
            reply = frame[0]
            self.delay += max(0, system.awake() - began - reply["busy"])
        if reply.get("of_target"):
            raise TargetError(f"{self.target}: {reply['error']}")
        if "error" in reply:
            raise (UsageError if reply["bad_input"] else WorkloadError)(reply["error"])
        return frame

    def claim(self) -> bool:
        """False if it has gone, as when the board was restarted between two workloads."""
        with self._lock:
            try:
                self.ask("ping")
            except (WorkloadError, UsageError):
                self.close()
                return False
            self._users += 1
            return True

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            self._released = time.monotonic()

    def close(self) -> None:
        """The end of its input tells the server to end every worker."""
        if self._closed.is_set():
            return
        self._closed.set()
        self._lost = self._lost or f"The connection to {self.target} is closed."
        self._requests.close()
        try:
            for stop in (self._process.terminate, self._process.kill):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(_EXIT_SECONDS)
                stop()
        finally:
            self._process.kill()
            self._process.wait()
            self._replies.close()
            self._errors.close()

    def _start_server(self, python: str | None, timeout: float) -> None:
        given = [python, f"{python}/bin/python"] if python else []
        spelled = ['"$HOME"' + shlex.quote(p[1:]) if p.startswith("~/") else shlex.quote(p) for p in given]
        self._outgoing += _SCRIPT.format(
            pythons=" ".join(["python3", "python", *spelled]),
            loader=shlex.quote(_LOADER),
            missing=_NO_PYTHON.decode(),
        ).encode(errors="surrogateescape")
        self._await_greeting(max(timeout, _PROMPT_SECONDS if os.isatty(0) else SILENCE_SECONDS))
        self._greeted = True
        folder = Path(worker.__file__).parent
        paths = (path for pattern in _SENT for path in folder.glob(pattern))
        sources = {
            f"_truetick/{path.relative_to(folder).as_posix()}": path.read_text("utf-8") for path in paths
        }
        self._outgoing += json.dumps(sources).encode() + b"\n"
        self._await_greeting(SILENCE_SECONDS)

    def _await_greeting(self, seconds: float) -> None:
        deadline = system.awake() + seconds
        while frames.GREETING not in self._incoming:
            if _NO_PYTHON in self._incoming.splitlines():
                raise TargetError(
                    f"{self.target} has no Python 3.9 or newer on its PATH. "
                    "Install one, or name it with --python."
                )
            if not self._greeted and not self._outgoing:
                self._report_queue(deadline)
            self._exchange(seconds, deadline)
        self._incoming = self._incoming.partition(frames.GREETING)[2]

    def _report_queue(self, deadline: float) -> None:
        """Waits for output. If the wait is a queue's, the user is told."""
        while system.awake() < deadline and not system.ready(0.5, self._replies.fileno()):
            if queued := QUEUED.search(self._printed()):
                log.info("%s (for up to %.0f s: see --timeout)", queued[0], deadline - system.awake())
                return

    def _printed(self) -> str:
        self._errors.seek(0)  # The command still writes at the end.
        return self._errors.read(2**16).decode(errors="replace")

    def _exchange(self, patience: float, deadline: float | None = None) -> None:
        """Move some bytes, either way."""
        if self._lost:
            raise TargetError(self._lost)
        left = patience if deadline is None else deadline - system.awake()
        replies, requests = self._replies.fileno(), self._requests.fileno()
        ready = system.ready(left, replies, requests if self._outgoing else None) if left > 0 else []
        if not ready:
            raise self._fail(silent_for=patience)
        if replies in ready:
            data = os.read(replies, 2**20)
            if not data:
                raise self._fail()
            self._incoming += data
            return
        try:
            del self._outgoing[: system.write_some(requests, bytes(self._outgoing[: 2**16]))]
        except BrokenPipeError:
            self._outgoing.clear()  # The end of the replies follows, after whatever it still had to say.
        self._spoke = time.monotonic()

    def _fail(self, silent_for: float | None = None) -> TargetError:
        if silent_for:
            self._process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        printed = self._printed()
        if not self._greeted:
            said = f"No shell answered in {silent_for:.0f} s. " if silent_for else ""
            text = f"Cannot connect to {self.target}. {said}{advice_on(self.target, printed)}"
        else:
            what = f"has been silent for {silent_for:.0f} s" if silent_for else "closed the connection"
            text = (
                f"{self.target} {what}. The connection dropped, or the board hung or restarted. Check the "
                "network and the board, then run the command again."
            )
        self._lost = text + quoted_tail(printed)
        self.close()
        return TargetError(self._lost)

    def _keep_alive(self) -> None:
        """Renews the board's lease while the host is busy elsewhere, as with a build."""
        while not self._closed.wait(LEASE_SECONDS / 6):
            with self._lock, contextlib.suppress(TargetError):
                if not self._users and time.monotonic() - self._released > _LINGER_SECONDS:
                    self.close()
                elif time.monotonic() - self._spoke > LEASE_SECONDS / 6:
                    self.post("ping")
