"""The highest resident size, with the interpreter, the runtime and one set of inputs."""

from __future__ import annotations

from ..runtimes.base import Runtime
from ..system import system
from . import Meter


class PeakMemory(Meter):
    def __init__(self, runtime: Runtime, own_process: bool) -> None:
        super().__init__(runtime, own_process)
        self._while_loading = system.peak_memory() or 0

    def start(self, overhead: int) -> None:
        self._overhead = overhead
        if self.own_process:
            system.reset_peak_memory()

    def read(self) -> int | None:
        peak = self.runtime.peak_memory(system.peak_memory() if self.own_process else None)
        if peak is None or not self.runtime.runs_in_process:
            return peak
        return max(self._while_loading, peak - self._overhead)
