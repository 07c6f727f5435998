"""A command: one run is its whole life, from start to exit."""

from __future__ import annotations

import os
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import BadInput, WorkerError
from ..system import system
from ..system.base import ChildUsage
from .base import Runtime, take_file

_NOT_FOUND = 127
_MOST_ZOMBIES = 100


class CommandRuntime(Runtime):
    has_load_time = False
    runs_in_process = False

    def load(self) -> None:
        text = self.spec["source"]
        try:
            words = [] if system.shell_syntax & set(text) else system.split(text)
        except ValueError as error:
            raise BadInput(f"The command cannot be parsed: {error}. Check its quotes.") from None
        # Without a shell where none is needed, so that its start-up is not counted.
        program = shutil.which(words[0]) if words else None
        if program and program.lower().endswith((".bat", ".cmd")):
            program = None
        self._through_shell = program is None
        self._program = program or system.shell_path
        self._words = words if program else system.shell(text)
        self._environment = _own_environment()
        self._peak = 0
        self._ended: list[Callable[[], ChildUsage]] = []
        self._reaped: list[ChildUsage] = []
        self._watch = None
        if self.spec.get("origin"):
            from ..origin import Watch

            self._watch = Watch(self.spec["origin"], self.spec["scratch"])
            self._environment = self._watch.environment(self._environment)

    def bind(self, inputs: dict[str, Any]) -> Callable[[], object]:
        if self.spec.get("times_from"):
            from ..reports import report_of

            return lambda: report_of(self._run, self.spec["times_from"], self.spec["scratch"])
        return self._run

    def outputs(self, returned: object) -> object:
        # Only the first run is watched, so that no sample pays for it.
        if self._watch:
            text, self._watch, self._environment = self._watch.origin_error(), None, _own_environment()
            if text:
                raise BadInput(text)
        return returned

    def _run(self, redirect: tuple[int, str] | None = None) -> None:
        status, reap = system.run(self._program, self._words, self._environment, redirect)
        self._ended.append(reap)
        if len(self._ended) > _MOST_ZOMBIES:
            self._reaped.append(self._ended.pop(0)())
        if status:
            raise _failure(status)

    @contextmanager
    def python_path(self, folder: str) -> Iterator[None]:
        plain = self._environment
        paths = filter(None, [os.fsencode(folder), plain.get(b"PYTHONPATH")])
        self._environment = {**plain, b"PYTHONPATH": os.pathsep.encode().join(paths)}
        try:
            yield
        finally:
            self._environment = plain

    def reap(self) -> ChildUsage:
        usages = [*self._reaped, *(reap() for reap in self._ended)]
        self._ended, self._reaped = [], []
        self._peak = max([self._peak, *(usage.peak_memory for usage in usages)])
        return ChildUsage(self._peak, sum(u.cpu_ns for u in usages), sum(u.waited_ns for u in usages))

    def loaded_packages(self, names: list[str]) -> dict[str, bool]:
        from ..packages import IMPORT_LOG, loaded_by

        log = os.path.join(self.spec["scratch"], "imports")
        system.run(self._program, self._words, {**self._environment, **IMPORT_LOG}, (2, log))[1]()
        return loaded_by(take_file(log).decode(errors="replace"), self.spec["source"], names)

    def explain(self, error: Exception) -> None:
        if isinstance(error, OSError):
            raise BadInput(f"{self._program} cannot be started: {error.strerror}. Check its #! line.")

    def notes(self) -> list[str]:
        if self.spec.get("times_from"):
            return [f"The times are those that the command itself reports in {self.spec['times_from']}."]
        through = f", and that of {self._program}" if self._through_shell else ""
        return [f"Each run includes the command's start-up{through}."]

    def peak_memory(self, of_worker: int | None) -> int | None:
        # A child's figure starts from its parent's, so one that is no higher says nothing.
        return self._peak if of_worker is not None and self._peak > 1.05 * of_worker else None


def _own_environment() -> dict[bytes, bytes]:
    return {os.fsencode(name): os.fsencode(value) for name, value in os.environ.items()}


def _failure(code: int) -> WorkerError:
    if code == _NOT_FOUND:
        return BadInput("The command was not found. Check its spelling and PATH.")
    if code < 0:
        return WorkerError(f"The command was ended by signal {-code} ({signal.strsignal(-code)}).")
    if crash := system.crash(code):
        return WorkerError(f"The command crashed ({crash}).")
    return WorkerError(
        f"The command exited with status {code}. Fix the command, or append `|| {system.do_nothing}` to "
        "ignore its status."
    )
