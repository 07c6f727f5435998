"""What `truetick.timer` returns."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from time import perf_counter_ns

from .base import DeviceError, Marks

#: Two crystals, one of them steered by NTP, disagree by less than one part in this many.
_DRIFT = 1000


class ImpossibleReading(DeviceError):
    def __init__(self, span: int, nanoseconds: int, reason: str) -> None:
        super().__init__(
            f"The device's reading of span {span} is {reason}: {nanoseconds:,} ns. Check that the work is on "
            "the timer's stream, and lasts longer than the timer's resolution."
        )
        self.nanoseconds = nanoseconds
        self.reason = reason


class Timer:
    """Spans follow one another, and do not nest. Use it from one thread at a time."""

    def __init__(self, marks: Marks, spans: int, release: Callable[[], object]) -> None:
        self._marks = marks
        self._mark = marks.mark
        self._began = [0] * spans
        self._slot = 0
        self._slots = 2 * spans
        self._release = weakref.finalize(self, release)
        self._release.atexit = False  # A driver may be gone by then.

    @property
    def resolution(self) -> int:
        """The clock's step in ns, as its maker states it."""
        return self._marks.resolution

    @property
    def fallback(self) -> str | None:
        """Why `start` and `stop` wait for the device and read the host's clock, if they do."""
        return self._marks.fallback

    def start(self) -> None:
        slot = self._slot
        if slot & 1 or slot >= self._slots:
            self._check_idle()
            raise RuntimeError(
                f"The timer is full, with spans={self._slots // 2}. Call read(), or reserve more spans."
            )
        self._began[slot >> 1] = perf_counter_ns()
        self._mark(slot)
        self._slot = slot + 1

    def stop(self) -> None:
        slot = self._slot
        if not slot & 1:
            self._check_idle()
            raise RuntimeError("The timer is not running. Call start() first.")
        self._mark(slot)
        self._slot = slot + 1

    def read(self) -> list[int]:
        """Wait for the last span, and return each since the previous read, in ns. It is then empty.

        Raises RuntimeError if a device gives one that is zero, negative or longer than the host saw pass.
        """
        self._check_idle()
        marks, used = self._marks, self._slot
        if not used:
            return []
        marks.wait(used - 1)
        now = perf_counter_ns()
        try:
            times = [marks.between(slot, slot + 1) for slot in range(0, used, 2)]
        finally:
            marks.recycle()
            self._slot = 0
        for span, (time, began) in enumerate(zip(times, self._began) if marks.on_device else ()):
            if reason := refusal(time, now - began, marks.resolution):
                raise ImpossibleReading(span, time, reason)
        return times

    def close(self) -> None:
        self._slot = self._slots = 0
        self._release()

    def __enter__(self) -> Timer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_idle(self) -> None:
        if not self._slots:
            raise RuntimeError("The timer is closed. Call start(), stop() and read() inside its with block.")
        if self._slot & 1:
            raise RuntimeError("The timer is running. Call stop() first.")


def refusal(device_ns: int, wall_ns: int, resolution: int) -> str | None:
    """What is impossible about a device's reading of work that lay within `wall_ns`, if anything is."""
    if device_ns <= 0:
        return "reversed" if device_ns else "zero"
    return "longer than the wall time" if device_ns > wall_ns + wall_ns // _DRIFT + resolution else None
