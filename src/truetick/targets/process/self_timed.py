"""A command that times itself: its own figures are the samples, and the rest of its life is not counted."""

import json
from dataclasses import replace
from statistics import median

from truetick.catalog.metrics import METRICS
from truetick.errors import UsageError, WorkloadError
from truetick.importers.common.stated import kinds_of
from truetick.results.metrics import MetricValue
from truetick.results.readings import Correction, Series
from truetick.results.trace import Trace
from truetick.targets.interfaces import Loaded, Turn, Usage
from truetick.targets.process.worker_runner import Channel, WorkerRunner
from truetick.workloads.job import Job
from truetick.workloads.reported_times import CLOCK, ReportedRun, ReportReader


class SelfTimedRunner(WorkerRunner):
    """A run is one start of the command, which may report many samples."""

    def __init__(self, channel: Channel, job: Job, seed: int, is_first: bool) -> None:
        super().__init__(channel, job, seed)
        self._is_first = is_first
        self._reader = ReportReader(job.settings)
        self._profile: Trace | None = None
        self._stated: list[MetricValue] = []

    def wait(self) -> Loaded:
        loaded = super().wait()
        self._clocks = [CLOCK]
        return replace(loaded, clocks=self._clocks, can_batch=False)

    def first_run(self, keep_outputs: bool) -> Series:
        # Every run is a fresh process, so only the very first finds the machine's caches cold.
        start = self.time(Turn(1 if self._is_first else 0))
        corrections = [correction for correction in start.corrections if correction.index == 0]
        return Series(clock=CLOCK.name, starts=start.starts[:1], ends=start.ends[:1], corrections=corrections)

    def time(self, turn: Turn) -> Series:
        times: list[int] = []
        corrections: list[Correction] = []
        summarised = False
        # A lead-in wakes a waiting process, and here there is none.
        for _ in range(turn.runs):
            report = self._run()
            corrections += [Correction(len(times) + c.index, c.ticks, c.reason) for c in report.corrections]
            times += report.times
            summarised |= report.summarised
        starts = [0] * len(times)
        return Series(
            clock=CLOCK.name, starts=starts, ends=times, corrections=corrections, summarised=summarised
        )

    def usage(self) -> Usage:
        """Adds the median of what the starts stated of each metric, unless truetick has read that itself."""
        usage, kinds = super().usage(), kinds_of(self._stated)
        for name in dict.fromkeys(m.name for m in self._stated if m.name in METRICS or m.name in kinds):
            value = median(metric.value for metric in self._stated if metric.name == name)
            usage.values.setdefault(name, round(value) if name in METRICS else value)
        return replace(usage, recorded=usage.recorded | kinds)

    def start_trace(self) -> None:
        """The command's profiler is always on."""

    def finish_trace(self, with_graph: bool) -> Trace:
        if self._profile is None:
            raise WorkloadError(f"{self._job.title} wrote no profile. Check --times-from.")
        return self._profile

    def _run(self) -> ReportedRun:
        self._ask("first_run", keep_outputs=True)
        _, (packed,) = self._ask("outputs")
        try:
            report = self._reader.read(bytes.fromhex(json.loads(packed)))
        except UsageError as error:
            raise UsageError(f"{self._job.title}: {error}") from None
        self._stated += report.metrics
        known = {finding.code for finding in self._findings}
        self._findings += [finding for finding in report.findings if finding.code not in known]
        self._profile, self.can_trace = report.trace, report.trace is not None
        return report
