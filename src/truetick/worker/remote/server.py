"""A board's end of the connection: keeps the files that it is sent, and supervises the workers.

It sleeps while a worker is timed. When the link closes or falls silent, it ends them all.
"""

from __future__ import annotations

import contextlib
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from typing import Any

from .. import frames
from ..errors import BadInput, WorkerError
from ..frames import Message, Reply
from ..supervisor import Supervisor
from ..system import system
from .store import Store

_Variables = dict[str, str]
_PULSE_SECONDS = 5
_PROBE_SECONDS = 60
# Old enough in syntax for a Python 2 to answer, and so be refused by name.
_PROBE = """
import json, os, platform, sys
sites = [p for p in sys.path if p.endswith(("site-packages", "dist-packages")) and os.path.isdir(p)]
print("\\n" + json.dumps({
    "path": sys.executable, "version": list(sys.version_info[:3]), "system": sys.platform,
    "machine": platform.machine(), "bits": 64 if sys.maxsize > 2**32 else 32,
    "glibc": platform.libc_ver()[1] if platform.libc_ver()[0] == "glibc" else None,
    "macos": platform.mac_ver()[0],
    "installed": [name for site in sites for name in os.listdir(site) if name.endswith(".dist-info")],
}))
"""


class _Superseded(Exception):
    """The host no longer waits for this reply."""


class RemoteServer:
    """Each public method but `serve` is a verb, which takes a request's blobs and then its fields.

    A request with a `serial` gets a reply that repeats it.
    """

    _store: Store

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._workers: dict[int, Supervisor] = {}
        #: Of a request that wanted no reply. The next reply reports it instead.
        self._failure: Message | None = None
        self._lease = 60.0

    def serve(self) -> None:
        try:
            while True:
                self._answer(*self._next_request())
        finally:
            _on_ending(signal.SIG_IGN)
            for worker in self._workers.values():
                worker.close(gently=False)
            if hasattr(self, "_store"):
                self._store.close()

    def hello(self, lease: float) -> Message:
        self._lease = lease
        self._store = Store()
        return {"root": self._store.root, "session": self._store.session}

    def ping(self) -> None:
        pass

    def inspect(self, python: str | None) -> Message:
        given = os.path.expanduser(python or sys.executable)
        path = shutil.which(system.python_in(given) if os.path.isdir(given) else given)
        if path is None:
            raise BadInput(f"--python {given} is not an executable on the target. Give a path on the target.")
        try:
            printed = self.run([path, "-c", _PROBE], {}, {})["printed"]
            return {"python": json.loads(printed.splitlines()[-1])}
        except (OSError, ValueError, IndexError):
            raise BadInput(f"--python {given} does not run as Python. Give a Python 3.9 or newer.") from None

    def run(self, command: list[str], env: _Variables, ahead: _Variables) -> Message:
        self._extend_lease(_PROBE_SECONDS)
        deadline = time.monotonic() + _PROBE_SECONDS
        pipes: Any = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=_environment(env, ahead), **pipes) as process:
            try:
                while time.monotonic() < deadline:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        printed = process.communicate(timeout=1)[0]
                        return {"status": process.returncode, "printed": printed.decode(errors="replace")}
                    self._watch_link()
            finally:
                process.kill()
        raise WorkerError(f"{command[0]} gave no answer in {_PROBE_SECONDS} s.")

    def find_tree(self, name: str) -> Message:
        return {"path": self._store.tree(name)}

    def missing(self, hashes: list[str]) -> Message:
        return {"hashes": [digest for digest in hashes if not self._store.has(digest)]}

    def put(self, part: bytes, hash: str, first: bool, last: bool) -> None:
        if self._failure is None:
            self._store.put(hash, part, first, last)

    def lay_out(self, entries: list[Any], name: str | None) -> Message:
        def go_on() -> None:
            self._extend_lease()
            self._pulse()

        return {"path": self._store.lay_out(entries, name, go_on)}

    def discard(self, path: str) -> None:
        shutil.rmtree(path, ignore_errors=True)

    def start(
        self,
        worker: int,
        command: list[str],
        env: _Variables,
        ahead: _Variables,
        directory: str,
        scratch: str,
    ) -> None:
        os.mkdir(scratch)
        self._workers[worker] = Supervisor(command, _environment(env, ahead), directory, scratch)

    def tell(self, *blobs: bytes, worker: int, request: Message) -> None:
        if worker in self._workers:  # Otherwise its start has failed, and will be reported.
            self._workers[worker].send(request, blobs)

    def listen(self, worker: int, timeout: float) -> Message:
        self._extend_lease(timeout)
        reply, blobs = self._workers[worker].receive(timeout, self._watch_link)
        return {"reply": reply, "blobs": blobs}

    def take_log(self, worker: int) -> Message:
        return {"text": self._workers[worker].take_log()}

    def last_words(self, worker: int) -> Message:
        return {"text": self._workers[worker].last_words()}

    def end(self, worker: int, gently: bool) -> None:
        if worker in self._workers:
            self._workers.pop(worker).close(gently)

    def _next_request(self) -> Reply:
        while True:
            self._extend_lease()
            if request := frames.take(self._buffer):
                return request
            data = os.read(0, 2**20)
            if not data:
                sys.exit()
            self._buffer += data

    def _answer(self, message: Message, blobs: list[bytes]) -> None:
        began = self._pulsed = time.monotonic()
        verb, serial = message.pop("verb"), message.pop("serial", None)
        try:
            if serial is not None and self._failure and verb != "end":
                reply, self._failure = self._failure, None
            else:
                reply = getattr(self, verb)(*blobs, **message) or {}
        except _Superseded:
            return
        except WorkerError as problem:
            reply = {"error": str(problem), "bad_input": isinstance(problem, BadInput)}
        except OSError as error:
            reply = {"error": self._explain(error), "bad_input": False, "of_target": True}
        if serial is not None:
            blobs = reply.pop("blobs", [])
            self._write({**reply, "serial": serial, "busy": time.monotonic() - began}, blobs)
        elif "error" in reply:
            self._failure = self._failure or reply

    def _explain(self, error: OSError) -> str:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            kept = f"remove {self._store.root}, " if hasattr(self, "_store") else ""
            return (
                f"The target's disk is full ({error.strerror}). Free some space, {kept}or set "
                "TRUETICK_CACHE on the target to a folder on another disk."
            )
        return (
            f"The target cannot use {error.filename or 'its cache'}: {error.strerror}. Set TRUETICK_CACHE "
            "on the target to a writable folder."
        )

    def _watch_link(self) -> None:
        if self._buffer or system.ready(0, 0):
            raise _Superseded
        self._pulse()

    def _pulse(self) -> None:
        """Lets the host tell a long run from a board that hangs."""
        if time.monotonic() - self._pulsed >= min(_PULSE_SECONDS, self._lease / 12):
            self._pulsed = time.monotonic()
            self._write({}, [])

    def _extend_lease(self, seconds: float = 0) -> None:
        system.set_alarm(self._lease + seconds)

    def _write(self, message: Message, blobs: list[bytes]) -> None:
        data = memoryview(frames.encode(message, blobs))
        try:
            while data:
                data = data[os.write(1, data[: 2**16]) :]
                if data:
                    self._extend_lease()
        except OSError:
            sys.exit()


def _environment(given: _Variables, ahead: _Variables) -> _Variables:
    """The board's own, with `given` set and each of `ahead` put before its search path."""
    env = {**os.environ, **given}
    return {**env, **{k: os.pathsep.join(filter(None, [first, env.get(k)])) for k, first in ahead.items()}}


def _on_ending(handler: Any) -> None:
    system.on_alarm(handler)
    system.on_hang_up(handler)
    signal.signal(signal.SIGTERM, handler)


def main() -> None:
    _on_ending(lambda *_: sys.exit())
    # Under `exec:sh` Ctrl-C comes here too, and the host decides. Workers do not inherit a handler.
    signal.signal(signal.SIGINT, lambda *_: None)
    RemoteServer().serve()
