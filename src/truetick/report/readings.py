"""Every reading of a process, with what became of it."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from truetick.results.clock import Clock
from truetick.results.device import DeviceReadings
from truetick.results.readings import Process, Series, clock_named

Phase = Literal["first-run", "warm-up", "sample", "repaired", "set-aside"]
#: The phases that enter the statistics.
COUNTED: tuple[Phase, ...] = ("sample", "repaired")


class Reading(NamedTuple):
    #: Counted from 1.
    process: int
    phase: Phase
    #: Of one run, in the clock's unit. One that was set aside keeps its impossible value.
    time: float
    batch: int
    reason: str = ""
    #: In ns, under `--device`.
    wall: int | None = None
    device: int | None = None
    enqueue: int | None = None


def readings_of(processes: Sequence[Process], clocks: list[Clock]) -> Iterator[Reading]:
    """In the order in which they were taken."""
    for number, process in enumerate(processes, 1):
        if process.first_run:
            yield from _series(process.first_run, clocks, number, "first-run")
        for series in process.warmup:
            yield from _series(series, clocks, number, "warm-up")
        for series in process.turns:
            yield from _series(series, clocks, number, "sample")


def _series(series: Series, clocks: list[Clock], process: int, phase: Phase) -> Iterator[Reading]:
    clock = clock_named(clocks, series.clock)
    corrections = {correction.index: correction for correction in series.corrections}
    for index, (start, end) in enumerate(zip(series.starts, series.ends, strict=True)):
        ticks = clock.elapsed(start, end, series.wraps[index] if series.wraps else None)
        fate: Phase = "warm-up" if index < series.lead_in else phase
        correction = corrections.get(index)
        if correction and correction.ticks is None:
            fate = "set-aside"
        elif correction and correction.ticks is not None:
            ticks, fate = correction.ticks, "repaired" if fate == "sample" else fate
        reason = correction.reason if correction else ""
        time = clock.to_unit(ticks) / series.batch
        yield Reading(process, fate, time, series.batch, reason, *_device_times(series.device, index))


def _device_times(readings: DeviceReadings | None, index: int) -> tuple[int | None, ...]:
    if readings is None or index >= len(readings.wall):
        return ()
    device = readings.device[index] if readings.device and index not in readings.refused else None
    return readings.wall[index], device, readings.enqueue[index] if readings.enqueue else None
