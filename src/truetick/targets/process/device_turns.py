"""Turns what a worker read on a GPU into series, on the clock that --metric names."""

import msgspec

from truetick.analysis.samples.device import escaped_work
from truetick.errors import WorkloadError
from truetick.results.clock import Clock
from truetick.results.device import DeviceReadings
from truetick.results.document import Finding
from truetick.results.readings import Correction, Series
from truetick.worker.frames import Message
from truetick.workloads.job import Job

_MOST_REFUSALS_IN_A_ROW = 20


class DeviceTurns:
    def __init__(self, job: Job, timer: Message, clocks: list[Clock]) -> None:
        """Adds the device's clock to `clocks`: only the first run shows which stream there is to time."""
        self._title = job.title
        self._judged: str | None = timer["clock"]["name"] if job.settings.metric == "device" else None
        self._turns: list[Series] = []
        self._refusals_in_a_row = 0
        self.findings: list[Finding] = []
        if timer["clock"]:
            clocks.insert(0 if self._judged else len(clocks), Clock(**timer["clock"]))
        else:
            message = (
                f"{timer['fallback']} Wall time is still valid, but there is no device time, and each "
                "truetick.span waits for the device."
            )
            self.findings.append(Finding("no-device-timer", "info", message))

    def complete(self, series: Series, raw: Message) -> Series:
        series.device = readings = msgspec.convert(raw, DeviceReadings, str_keys=True)
        if self._judged is None or readings.device is None:
            return series
        # A device gives spans, not readings of a counter.
        series.clock, series.starts, series.ends = self._judged, [0] * len(readings.device), readings.device
        series.corrections = [Correction(index, None, reason) for index, reason in readings.refused.items()]
        self._turns.append(series)
        all_refused = len(readings.refused) == len(series.ends)
        self._refusals_in_a_row = self._refusals_in_a_row + len(series.ends) if all_refused else 0
        if self._refusals_in_a_row >= _MOST_REFUSALS_IN_A_ROW:
            reasons = " or ".join(sorted(set(readings.refused.values())))
            raise WorkloadError(
                f"{self._title}: {self._refusals_in_a_row} readings in a row of the device's timer were "
                f"{reasons}, so there is no device time. Check that the work is on the timed stream, or use "
                "--metric wall."
            )
        return series

    def check_coverage(self) -> None:
        """A device time that misses some of the work must not be judged."""
        if escaped := escaped_work(self._turns):
            raise WorkloadError(f"{self._title}: {escaped.message} Alternatively, use --metric wall.")
