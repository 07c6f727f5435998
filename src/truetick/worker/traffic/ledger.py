"""The readings of one stretch of requests, which all its clients share."""

from __future__ import annotations

import time
from itertools import count

from ..frames import Message


class Ledger:
    def __init__(self, requests: int, arrivals: list[int] | None, first_input: int) -> None:
        """`arrivals` are nanoseconds from the start. With None, a request arrives when a client is free."""
        self.requests, self.first_input = requests, first_input
        self.is_open = arrivals is not None
        self.arrived = arrivals or [0] * requests
        self.begun, self.ended, self.late = [0] * requests, [0] * requests, [0] * requests
        #: Taking the next number is atomic, so clients need no lock.
        self.numbers = count()
        self.core_waits: list[int] = []
        #: The first ends the stretch.
        self.errors: list[BaseException] = []

    def start(self) -> None:
        self.origin = time.perf_counter_ns()

    def sleep_until_due(self, number: int) -> int:
        """Returns the reading of the clock at which it was due."""
        due = self.origin + self.arrived[number]
        while not self.errors and (ahead := due - time.perf_counter_ns()) > 0:
            time.sleep(min(ahead / 1e9, 0.2))  # In parts, so that another client's error is seen.
        return due

    def readings(self) -> Message:
        return {
            "arrived": [self.origin + offset for offset in self.arrived] if self.is_open else self.begun,
            "begun": self.begun,
            "ended": self.ended,
            "late": self.late,
            "core_wait_ns": sum(self.core_waits),
        }
