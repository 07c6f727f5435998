"""Runs a workload in a fresh process on a machine that is reached through a shell."""

import contextlib
import os
import posixpath
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from truetick import worker
from truetick.builds.placeholders import WORKTREE, in_shell, words_of
from truetick.catalog.settings import SETTINGS
from truetick.errors import TargetError
from truetick.targets.interfaces import Launcher, Runner
from truetick.targets.process.cross_compiled import cross_compiled
from truetick.targets.process.local import worker_variables
from truetick.targets.process.self_timed import SelfTimedRunner
from truetick.targets.process.worker_runner import Channel, WorkerRunner
from truetick.targets.remote.connection import Connection, connect
from truetick.targets.remote.environment import interpreter_on, packages_on
from truetick.targets.remote.shipping import files_in, ship, tree_of
from truetick.worker.frames import Message
from truetick.worker.system import system
from truetick.workloads.job import Job
from truetick.workloads.required_files import required_files

_NAME_THE_WORKTREE = ("origin", *(name for name, setting in SETTINGS.items() if setting.worktree))


class RemoteLauncher(Launcher):
    now = system.awake
    can_sample = True

    def __init__(self, job: Job) -> None:
        self._job = job = cross_compiled(job)
        self._opened = False
        self._connection = connection = connect(job.settings.on, job.settings.python, job.timeout)
        with contextlib.ExitStack() as held:
            held.callback(connection.release)
            python = interpreter_on(connection, job.settings.python)
            code = ship(connection, tree_of(Path(worker.__file__).parent, "worker"), keep=True)
            self._command = [python.path, f"{code}/worker/boot.py"]
            packages = packages_on(connection, python, job) if job.settings.with_ else None
            self._mirror = mirror = _Mirror(connection, job)
            held.callback(connection.post, "discard", path=mirror.root)
            self._held = held.pop_all()
        self._env = {**mirror.moved(worker_variables(job)), "PWD": mirror.directory}
        self._ahead = {}
        if packages and "PYTHONPATH" in self._env:
            self._env["PYTHONPATH"] += ":" + packages
        elif packages:
            self._ahead["PYTHONPATH"] = packages
        if job.workload.kind == "command" and (packages or job.settings.python) and "PATH" not in self._env:
            # So that `python` in the command is the one that was asked for.
            self._ahead["PATH"] = posixpath.dirname(python.path)

    def open(self, seed: int) -> Runner:
        channel = _RemoteChannel(
            self._connection,
            self._mirror.moved_request,
            command=self._command,
            env={"PYTHONHASHSEED": str(seed % 2**32), **self._env},
            ahead=self._ahead,
            directory=self._mirror.directory,
        )
        if self._job.settings.times_from is None:
            return WorkerRunner(channel, self._job, seed)
        is_first, self._opened = not self._opened, True
        return SelfTimedRunner(channel, self._job, seed, is_first)

    def delay(self) -> float:
        return self._connection.delay

    def close(self) -> None:
        with contextlib.suppress(TargetError):
            self._held.close()


class _Mirror:
    """The workload's files on the board. They keep their whole paths, so relative ones still hold."""

    def __init__(self, connection: Connection, job: Job) -> None:
        self._job = job
        self._store = connection.root
        self._worktree = job.origin.worktree if job.origin else ""
        words = words_of(str(job.source)) if job.workload.kind == "command" else []
        # A program's bare name is looked up on the board's PATH.
        named = [word for index, word in enumerate(words) if index or "/" in word]
        directory = job.directory or Path.cwd()
        tree: dict[str, Path | None] = {}
        for path in required_files(job, [word for word in named if word != job.settings.times_from]):
            tree |= {_from_root(path): None} if path.is_dir() else {}
            tree |= {_from_root(file): file for file in (files_in(path) if path.is_dir() else [path])}
        self.root = ship(connection, {_from_root(directory): None, **tree}, keep=False)
        self.directory = self._there(directory)

    def _there(self, path: str | Path) -> str:
        return f"{self.root}/{_from_root(PurePath(path))}"

    def moved(self, value: Any) -> Any:
        """With the worktree's path on the board, wherever text has its path here."""
        if isinstance(value, dict):
            return {key: self.moved(item) for key, item in value.items()}
        if isinstance(value, str) and self._worktree and self._worktree in value:
            parts = value.replace(self._worktree, self._there(self._worktree)).split(os.pathsep)
            return ":".join(part.replace(os.sep, "/") for part in parts)
        return value

    def moved_request(self, load: Message) -> Message:
        moved = {key: self.moved(load[key]) for key in load if key in _NAME_THE_WORKTREE}
        if moved["origin"] and self._worktree:
            moved["origin"]["exempt"] = [*moved["origin"]["exempt"], f"{self._store}/trees"]
        moved["before_each"] = load["before_each"] and self._there(load["before_each"])
        is_command = self._job.workload.kind == "command"
        # A server's address, or a model's name on the hub, is the same there.
        source = self._there(load["source"]) if os.path.isabs(load["source"]) else load["source"]
        moved["source"] = self._moved_line(load["source"]) if is_command else source
        return load | moved

    def _moved_line(self, line: str) -> str:
        """The path was quoted to suit its place, and the new one must be too."""
        if not self._worktree:
            return line
        if PurePath(self._worktree).drive:
            spelled = re.escape(self._worktree) + r"([\w./\\-]*)"
            line = re.sub(
                f'"{spelled}"|{spelled}', lambda p: WORKTREE + (p[1] or p[2] or "").replace("\\", "/"), line
            )
        for quote in ("", "'", '"'):
            line = line.replace(in_shell(quote + WORKTREE, Path(self._worktree))[len(quote) :], WORKTREE)
        return in_shell(line, PurePosixPath(self._there(self._worktree)))


def _from_root(path: PurePath) -> str:
    """A drive becomes a folder."""
    return (path.drive.replace(":", "").replace("\\", "/") + path.as_posix()[len(path.drive) :]).lstrip("/")


class _RemoteChannel(Channel):
    def __init__(self, connection: Connection, move: Callable[[Message], Message], **start: Any) -> None:
        self._connection, self._move = connection, move
        self._id = next(connection.serials)
        self._closed = False
        self.scratch = f"{connection.session}/worker-{self._id}"
        connection.post("start", flush=False, worker=self._id, scratch=self.scratch, **start)

    def send(self, message: Message, blobs: Sequence[bytes] = ()) -> None:
        is_load = message["verb"] == "load"
        request = self._move(message) if is_load else message
        # Any other goes out with the wish for its reply, so that nothing arrives while it is being timed.
        self._connection.post("tell", blobs, flush=is_load, worker=self._id, request=request)

    def receive(self, timeout: float) -> tuple[Message, list[bytes]]:
        answer, blobs = self._connection.ask("listen", worker=self._id, timeout=timeout)
        return answer["reply"], blobs

    def take_log(self) -> str:
        return str(self._connection.ask("take_log", worker=self._id)[0]["text"])

    def last_words(self) -> str:
        return str(self._connection.ask("last_words", worker=self._id)[0]["text"])

    def close(self, gently: bool) -> None:
        if not self._closed:
            self._closed = True
            with contextlib.suppress(TargetError):
                self._connection.ask("end", worker=self._id, gently=gently)
