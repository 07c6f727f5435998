"""The most memory that a workload's processes held at once, with one set of inputs."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from ..runtimes.base import Runtime
from ..system import system
from . import Meter, polling

#: With fewer, a command that the system gives no peak for may have grown unseen.
_FEWEST_POLLS = 15


class PeakMemory(Meter):
    """The system keeps each process's own peak. That of several together is found by polling one run."""

    def __init__(self, own_process: bool) -> None:
        super().__init__(own_process)
        self._interpreter = self._with_runtime = system.resident_memory([os.getpid()])
        self._overhead = self._polled = self._polls = 0
        self._children_seconds = 0.0

    def imported(self) -> None:
        self._with_runtime = system.resident_memory([os.getpid()])

    def loaded(self, runtime: Runtime) -> None:
        super().loaded(runtime)
        self._while_loading = system.peak_memory() or 0
        self._children_seconds = system.children_seconds()

    def start(self, overhead: int) -> None:
        self._overhead = overhead
        if self.own_process:
            system.reset_peak_memory()

    def first_run(self) -> AbstractContextManager[object]:
        # Every run of a command is a first one, so this saves an extra run. A self-timed one's all count.
        is_spare = not self.runtime.runs_in_process and not self.runtime.spec.get("times_from")
        return polling(self._poll) if is_spare else nullcontext()

    def read(self, run: Callable[[], object]) -> dict[str, float | None]:
        if not self.own_process:
            return {}
        peak = self.runtime.peak_memory(system.peak_memory())
        if not self.runtime.runs_in_process:
            return {"memory": max(peak or 0, self._polled) if peak or self._polls >= _FEWEST_POLLS else None}
        if peak is None:
            return {}
        if system.descendants() or system.children_seconds() > self._children_seconds:
            with polling(self._poll):
                run()
            self._poll()
        peak = max(self._while_loading, max(peak, self._polled) - self._overhead)
        if not (self._interpreter and self._with_runtime):
            return {"memory": peak}
        has_runtime = self.runtime.spec["runtime"] != "function"
        return {
            "memory": peak,
            "runtime-memory": max(0, self._with_runtime - self._interpreter) if has_runtime else None,
            "model-memory": max(0, peak - self._with_runtime),
        }

    def _poll(self) -> None:
        own = [os.getpid()] if self.runtime.runs_in_process else []
        if held := system.combined_memory([*own, *system.descendants()]):
            self._polled, self._polls = max(self._polled, held), self._polls + 1
