"""The host's monotonic clock, which also stands in for a device that has no timer."""

from __future__ import annotations

import math
from collections.abc import Callable
from time import get_clock_info, perf_counter_ns

from .base import Marks


class HostMarks(Marks):
    name = "perf_counter_ns"
    on_device = False

    def __init__(self) -> None:
        self.resolution = max(1, math.ceil(get_clock_info("perf_counter").resolution * 1e9 - 0.001))
        self._times: list[int] = []

    def reserve(self, count: int) -> None:
        self._times += [0] * (count - len(self._times))

    def mark(self, slot: int) -> None:
        self._times[slot] = perf_counter_ns()

    def between(self, first: int, second: int) -> int:
        return self._times[second] - self._times[first]


class WaitingMarks(HostMarks):
    def __init__(self, synchronize: Callable[[], object], reason: str) -> None:
        super().__init__()
        self._synchronize = synchronize
        self.fallback = f"Times are from the host's clock, after waiting for the device: {reason}."

    def mark(self, slot: int) -> None:
        self._synchronize()
        super().mark(slot)
