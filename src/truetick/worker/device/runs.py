"""Times a workload on a GPU or another device."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from time import perf_counter_ns

from .. import spans
from ..errors import BadInput, WorkerError
from ..frames import Message
from ..runtimes.base import Runtime
from ..timers import open_device
from ..timers.base import DeviceDriver, Marks
from ..timers.host import WaitingMarks
from ..timers.stopwatch import ImpossibleReading, Timer
from .spans import DeviceSpans

#: An idle device passes the first mark at once, and would then time the host's launching.
_HOLD_MICROSECONDS = 1000
_EMPTY_RUNS = 9
_UNHELD_RUNS = 3
#: A hold can hide no more than 2% of a run this long.
_LONG_RUN_NS = 50 * 1000 * _HOLD_MICROSECONDS
#: Asking the driver for its clocks can take as long as a run.
_STATE_INTERVAL_NS = 100_000_000


class DeviceRuns:
    """Made after the workload is loaded, as its file may choose which GPUs the driver shows."""

    _marks: Marks

    def __init__(self, runtime: Runtime) -> None:
        spec = runtime.spec
        self._spec, self._runtime = spec, runtime
        self._address: str = spec["device"]
        self._is_function = spec["runtime"] in ("function", "pytest")
        if not self._is_function and ":" not in self._address:
            self._address += ":0"  # As its runtime takes it, whichever device is the thread's current one.
        self._hold = _HOLD_MICROSECONDS if spec["metric"] == "device" else 0
        self._opened = ExitStack()
        self._device: DeviceDriver | None = None
        self._on_stream = False
        self._next_state = 0
        self._unheld_overrun: int | None = None
        #: Where the latest turn's runs lie on a profile's time axis.
        self.traced_runs: list[tuple[int, int]] = []
        # A runtime numbers OpenCL devices in its own way, so there only its queue tells which one it has.
        if self._is_function or not self._address.startswith("opencl"):
            self._open().find_streams()

    def settle(self) -> None:
        """Wait for what was queued outside any run, such as by loading."""
        if self._device is None or self._device.in_use():
            self._drain()

    def finish_first_run(self) -> tuple[int, Message]:
        """Wait for the call that has just returned. Gives the end of that run, and what the timer is."""
        device = self._device
        if device and not device.in_use():
            raise WorkerError(
                f"The workload's first run did not use {device.address}, so nothing was measured. Move the "
                "work to that device, or leave --device out."
            )
        self._drain()
        end = perf_counter_ns()
        self._attach()
        # Queues that the run itself made are known only now.
        began = perf_counter_ns()
        self._drain()
        end += perf_counter_ns() - began
        marks = self._marks
        empty = self._time(lambda: None, _EMPTY_RUNS, None, self._hold)["device"]
        self._floors = {"empty": _median(empty["wall"]), "empty_overrun": _median(empty.get("overrun", [0]))}
        clock = marks.on_device and {
            "name": marks.name,
            "step": max(marks.resolution, _median(empty["device"])),
        }
        return end, {"clock": clock or None, "fallback": marks.fallback}

    def time(
        self,
        call: Callable[[], object],
        count: int,
        before: Callable[[], object] | None,
        traced: bool = False,
    ) -> Message:
        # A runtime's own profiler would count the hold as part of its first operator.
        hold = 0 if traced and not self._is_function else self._hold
        reply = self._time(call, count, before, hold)
        if hold and not traced and self._unheld_overrun is None:
            self._unheld_overrun = self._overrun_without_hold(call, before, reply["device"]["wall"])
        reply["device"].update(self._floors, state=self._state(), unheld_overrun=self._unheld_overrun or 0)
        return reply

    def facts(self) -> Message | None:
        return self._device.facts() if self._device else None

    def notes(self) -> list[str]:
        if self._hold:
            what = (
                f"Times are from the timer of {self._address}, idle gaps included. The stream is paused for "
                f"{self._hold / 1000:g} ms before each run, so launch overhead within that time is excluded."
            )
        else:
            what = f"Each run ends when {self._address} is idle."
        if self._is_function:
            copies = "Copies to and from the device are timed where the function makes them."
        elif self._spec["keep_on_device"]:
            copies = "Inputs and outputs stay on the device, so no copy is timed."
        else:
            copies = "Each run includes copying its inputs to the device and its outputs back."
        unflushed = self._spec["cold"] and not self._on_stream
        return [what, copies, *["--cold flushes only the CPU's caches here, not this device's."] * unflushed]

    def close(self) -> None:
        self._opened.close()

    def _open(self) -> DeviceDriver:
        if self._device is None:
            self._device = open_device(self._address)
            self._opened.callback(self._device.close)
        return self._device

    def _attach(self) -> None:
        stream = self._runtime.device_stream()
        if stream is None and not self._is_function:
            marks: Marks = WaitingMarks(self._drain, "the runtime does not report which stream it uses")
        else:
            device = self._open()
            device.find_streams()
            marks = device.marks(device.usual_stream() if stream is None else stream)
            self._on_stream = True
        self._opened.callback(marks.close)
        if self._hold and marks.fallback:
            raise BadInput(f"--metric device needs the device's timer. {marks.fallback} Use --metric wall.")
        marks.reserve(2)
        self._marks, self._timer, self._spans = marks, Timer(marks, 1, lambda: None), DeviceSpans(marks)

    def _time(
        self, call: Callable[[], object], count: int, before: Callable[[], object] | None, hold: int
    ) -> Message:
        clock, timer, marks, drain = perf_counter_ns, self._timer, self._marks, self._drain
        starts, ends, enqueue, overrun, on_device = ([0] * count for _ in range(5))
        refused = {}
        recording = spans.recorder.recording
        self.traced_runs = []
        for index in range(count):
            if before:
                self._prepare(before)
            if hold:
                marks.hold(hold)
            if recording:
                self._spans.begin_run(recording)
            start = clock()
            timer.start()
            called = clock()
            call()
            returned = clock()
            timer.stop()
            marks.wait(1)
            passed = clock()
            drain()
            end = clock()
            starts[index], ends[index] = start, end
            enqueue[index], overrun[index] = returned - called, end - passed
            if recording:
                self._spans.end_run(recording, start, end)
            try:
                (on_device[index],) = timer.read()
                self.traced_runs.append((start, start + on_device[index] if recording and hold else end))
            except ImpossibleReading as reading:
                on_device[index] = reading.nanoseconds
                refused[str(index)] = reading.reason
                self.traced_runs.append((start, end))
        readings: Message = {
            "wall": [end - start for start, end in zip(starts, ends)],
            "enqueue": enqueue,
        }
        if marks.on_device:
            readings.update(device=on_device, overrun=overrun, refused=refused, held=1000 * hold)
        return {"starts": starts, "ends": ends, "device": readings}

    def _overrun_without_hold(
        self, call: Callable[[], object], before: Callable[[], object] | None, walls: list[int]
    ) -> int | None:
        """Other streams go on during a hold, so short work that escapes ends before the timed stream does."""
        if min(walls) > _LONG_RUN_NS:
            return None
        return int(min(self._time(call, _UNHELD_RUNS, before, 0)["device"]["overrun"]))

    def _prepare(self, before: Callable[[], object]) -> None:
        before()
        if self._spec["cold"] and self._device and self._on_stream:
            self._device.flush_cache()
        self._drain()

    def _drain(self) -> None:
        if not self._on_stream:
            self._runtime.synchronize()
        if self._device:
            self._device.drain()

    def _state(self) -> Message | None:
        if self._device is None or perf_counter_ns() < self._next_state:
            return None
        self._next_state = perf_counter_ns() + _STATE_INTERVAL_NS
        return self._device.state()


def _median(values: list[int]) -> int:
    return sorted(values)[len(values) // 2]
