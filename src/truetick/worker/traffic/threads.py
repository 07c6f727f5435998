"""A thread for each client.

A free client takes the next request and sleeps until it is due. That is a first-come, first-served queue with
no thread to fill it, and a backlog takes no memory.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from ..runtimes.base import Runtime
from ..system import system
from .ledger import Ledger

Calls = Sequence[Callable[[], object]]


def serve_in_threads(ledger: Ledger, runtimes: Sequence[Runtime], calls: Sequence[Calls]) -> None:
    """The first client is this thread, so that one alone runs where the workload was loaded."""
    ready = threading.Barrier(len(runtimes), ledger.start)

    def client(runtime: Runtime, own: Calls) -> None:
        try:
            with runtime.mode(), ExitStack() as until:
                core_wait = system.run_queue_wait(until)
                ready.wait()
                before = core_wait() or 0
                _take_requests(ledger, own)
                ledger.core_waits.append((core_wait() or 0) - before)
        except BaseException as error:
            ledger.errors.append(error)
            ready.abort()

    threads = [threading.Thread(target=client, args=each, daemon=True) for each in zip(runtimes, calls)][1:]
    try:
        for thread in threads:
            thread.start()
        client(runtimes[0], calls[0])
    except BaseException as error:
        ledger.errors.append(error)
        ready.abort()
    for thread in threads:
        with suppress(RuntimeError):  # It could not be started.
            thread.join()


def _take_requests(ledger: Ledger, calls: Calls) -> None:
    clock = time.perf_counter_ns
    free = ledger.origin or clock()
    for number in ledger.numbers:
        if number >= ledger.requests:
            return
        call = calls[(ledger.first_input + number) % len(calls)]
        due = ledger.sleep_until_due(number) if ledger.is_open else free
        if ledger.errors:
            return
        ledger.begun[number] = begun = clock()
        ledger.end(number, call())
        if not ledger.is_open:
            ledger.arrived[number] = begun
        ledger.late[number], free = begun - max(due, free), ledger.ended[number]
