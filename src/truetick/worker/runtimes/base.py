"""What the worker asks of a runtime."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from ..frames import Message
from ..problems import Problem, describe


class Runtime:
    """The constructor imports and checks options; `load` alone counts as load time."""

    has_load_time = True
    runs_in_process = True

    def __init__(self, spec: Message) -> None:
        self.spec = spec

    def load(self) -> None:
        raise NotImplementedError

    def bind(self, inputs: dict[str, Any]) -> Callable[[], object]:
        """A call that does one whole inference on `inputs`, and returns when its result is ready."""
        raise NotImplementedError

    def signature(self) -> list[Message] | None:
        """Name, dtype and shape of each input; a size is a number, a name or None. None takes any input."""
        return None

    def outputs(self, returned: object) -> object:
        """What the first run returned, under the outputs' names where they have any."""
        return returned

    def explain(self, error: Exception) -> None:
        """Raise a `Problem` instead, where there is a better message for a failed first run."""

    def version(self) -> str | None:
        return None

    def notes(self) -> list[str]:
        return []

    def check_placement(self, inputs: dict[str, Any]) -> str | None:
        """Raise if nothing ran where it was asked to. Describe what fell back, if anything did."""
        return None

    def peak_memory(self, of_worker: int | None) -> int | None:
        return of_worker

    def can_trace(self) -> bool:
        return False

    def start_trace(self) -> None:
        raise NotImplementedError

    def trace_turn(self, on: bool) -> None:
        """Brackets each turn, for a tracer that sides in one process share."""

    def finish_trace(self, runs: list[tuple[int, int]]) -> tuple[str, bytes]:
        """The importer's name and the profile. `runs` has the readings of every run since `start_trace`."""
        raise NotImplementedError

    def executed_graph(self) -> bytes | None:
        return None

    def close(self) -> None:
        """Needed only in the caller's own process: a worker's resources end with it."""


def import_runtime(module: str, package: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and error.name == module:
            raise Problem(
                f"{package} is not installed. Run `{sys.executable} -m pip install {package}`, "
                f"or add --with {package}."
            ) from None
        raise Problem(
            f"{package} is installed but does not import: {describe(error)}. "
            f"Add --with {package}==VERSION to get an environment in which it does."
        ) from None
