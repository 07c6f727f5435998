"""Sends requests at a workload, in its own process: at set times, or each as soon as another ends."""

from __future__ import annotations

import time
from contextlib import ExitStack
from typing import Any

from ..frames import Message
from ..runtimes.base import Runtime
from ..system import system
from .coroutines import serve_on_loop
from .ledger import Ledger
from .threads import serve_in_threads

#: Of one thread's CPU time, the most that the process takes if no other works.
_ONE_THREAD = 1.03


class Clients:
    """What serves requests at once. It is kept from one stretch to the next."""

    def __init__(self, runtime: Runtime, input_sets: list[dict[str, Any]], count: int) -> None:
        self.count = count
        self._runtimes = [runtime]
        if runtime.event_loop():
            self._calls = [[runtime.bind_coroutine(inputs) for inputs in input_sets]]
        else:
            self._runtimes += [runtime.for_another_client() for _ in range(count - 1)]
            self._calls = [[each.bind(inputs) for inputs in input_sets] for each in self._runtimes]

    def serve(self, stretch: Message) -> Message:
        """Returns once every request has ended."""
        ledger = Ledger(stretch, self._runtimes[0].timing_in)
        loop, cpu, own = self._runtimes[0].event_loop(), time.process_time_ns(), time.thread_time_ns()
        with ExitStack() as until:
            # The runtime's own threads. Each client adds its wait itself.
            others = system.thread_times([], until)
            _, waited = others()
            if loop:
                serve_on_loop(ledger, loop, self._calls[0], self.count)
            else:
                serve_in_threads(ledger, self._runtimes[: ledger.requests], self._calls)
            ledger.core_waits.append(others()[1] - waited)
        if ledger.errors:
            raise ledger.errors[0]
        cpu = time.process_time_ns() - cpu + sum(each.reap().cpu_ns for each in self._runtimes)
        is_alone = self.count == 1 and cpu <= _ONE_THREAD * (time.thread_time_ns() - own)
        if "cpu-time" in system.lacks:
            return {**ledger.readings(), "cpu_ns": None, "is_alone": False}
        return {**ledger.readings(), "cpu_ns": cpu, "is_alone": is_alone}
