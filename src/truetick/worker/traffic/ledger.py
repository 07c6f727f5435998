"""The readings of one stretch of requests, which all its clients share."""

from __future__ import annotations

import time
from collections.abc import Callable
from itertools import count
from typing import Any

from ..frames import Message


class Ledger:
    def __init__(self, stretch: Message, timing_in: Callable[[Any], Message | None]) -> None:
        """Its `arrivals` are ns from the start. With None, a request arrives when a client is free."""
        requests, arrivals = stretch["requests"], stretch["arrivals"]
        self.requests, self.first_input = requests, stretch["first_input"]
        self._timing_in = timing_in
        self._timings: list[Message | None] = [None] * requests
        self.is_open = arrivals is not None
        #: With no set times, a client fills these in.
        self.arrived: list[int] = arrivals or [0] * requests
        self.begun, self.ended, self.late = [0] * requests, [0] * requests, [0] * requests
        #: Taking the next number is atomic, so clients need no lock.
        self.numbers = count()
        self.core_waits: list[int] = []
        #: The first ends the stretch.
        self.errors: list[BaseException] = []

    def start(self) -> None:
        self.origin = time.perf_counter_ns() if self.is_open else 0

    def sleep_until_due(self, number: int) -> int:
        """Returns the reading of the clock at which it was due."""
        due = self.origin + self.arrived[number]
        while not self.errors and (ahead := due - time.perf_counter_ns()) > 0:
            time.sleep(min(ahead / 1e9, 0.2))  # In parts, so that another client's error is seen.
        return due

    def end(self, number: int, returned: object) -> None:
        self.ended[number] = time.perf_counter_ns()
        self._timings[number] = self._timing_in(returned)

    def readings(self) -> Message:
        return {
            "arrived": [self.origin + offset for offset in self.arrived],
            "begun": self.begun,
            "ended": self.ended,
            "late": self.late,
            "timings": list(filter(None, self._timings)),
            "core_wait_ns": sum(self.core_waits),
        }
