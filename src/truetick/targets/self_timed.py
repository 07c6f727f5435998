"""A command that times itself: its own figures are the samples, and the rest of its life is not counted."""

import json
from dataclasses import replace

from truetick.results.clock import Clock
from truetick.results.errors import UsageError
from truetick.results.readings import Series
from truetick.targets.seam import Loaded, Turn
from truetick.targets.worker_runner import Channel, WorkerRunner
from truetick.workloads.job import Job
from truetick.workloads.reported_times import reported_times

_CLOCK = Clock(name="reported")


class SelfTimedRunner(WorkerRunner):
    """A run is one start of the command, which may report many samples."""

    def __init__(self, channel: Channel, job: Job, seed: int, is_first: bool) -> None:
        super().__init__(channel, job, seed)
        self._is_first = is_first

    def wait(self) -> Loaded:
        loaded = super().wait()
        self._clocks = [_CLOCK]
        return replace(loaded, clocks=self._clocks, can_batch=False)

    def first_run(self, keep_outputs: bool) -> Series:
        # Every run is a fresh process, so only the very first finds the machine's caches cold.
        return self.time(Turn(1 if self._is_first else 0))

    def time(self, turn: Turn) -> Series:
        # A lead-in wakes a waiting process, and here there is none.
        times = [round(ns) for _ in range(turn.runs) for ns in self._run()]
        return Series(clock=_CLOCK.name, starts=[0] * len(times), ends=times)

    def _run(self) -> list[float]:
        self._ask("first_run", keep_outputs=True)
        _, (packed,) = self._ask("outputs")
        try:
            return reported_times(bytes.fromhex(json.loads(packed)), self._job.settings)
        except UsageError as error:
            raise UsageError(f"{self._job.title}: {error}") from None
