"""One module a reading beside the time. Each has a `Meter`, which a metric in the catalog names."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from ..runtimes.base import Runtime


class Meter:
    """It is made before the runtime is imported. Its methods are called in this order, and never timed."""

    #: Set once the workload has loaded.
    runtime: Runtime

    def __init__(self, own_process: bool) -> None:
        #: False in the caller's process, where the workload is not alone.
        self.own_process = own_process

    def imported(self) -> None:
        """The runtime has been imported, and has yet to load the workload."""

    def loaded(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def start(self, overhead: int) -> None:
        """`overhead` is the bytes that the measuring holds, and not the workload."""

    def first_run(self) -> AbstractContextManager[object]:
        return nullcontext()

    def notes(self) -> list[str]:
        """What its figure leaves out, for the report."""
        return []

    def read(self, run: Callable[[], object]) -> dict[str, float | None]:
        """By metric, after the last timed run. None where it cannot be known. `run` makes one more run."""
        raise NotImplementedError
