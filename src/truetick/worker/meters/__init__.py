"""One module a reading beside the time. Each has a `Meter`, which a metric in the catalog names."""

from __future__ import annotations

from ..runtimes.base import Runtime


class Meter:
    """It is made once the workload has loaded, and is never called while a run is timed."""

    def __init__(self, runtime: Runtime, own_process: bool) -> None:
        self.runtime = runtime
        #: False in the caller's process, where the workload is not alone.
        self.own_process = own_process

    def start(self, overhead: int) -> None:
        """Before the first run. `overhead` is the bytes that the measuring holds, and not the workload."""

    def read(self) -> float | None:
        """After the last timed run. None where it cannot be known."""
        raise NotImplementedError
