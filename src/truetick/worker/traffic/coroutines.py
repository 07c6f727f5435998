"""A task for each request, all on the workload's own event loop."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from ..system import system
from .ledger import Ledger


def serve_on_loop(ledger: Ledger, loop: Any, calls: Sequence[Callable[[], Any]], clients: int) -> None:
    import asyncio

    clock, done = time.perf_counter_ns, loop.create_future()
    waiting: deque[int] = deque()
    tasks: set[Any] = set()
    free, unfinished = clients, ledger.requests

    async def client() -> None:
        nonlocal free, unfinished
        try:
            while waiting and not ledger.errors:
                number = waiting.popleft()
                if not ledger.is_open:
                    # Work that never awaits would keep the loop to one client, and hide the others' wait.
                    ledger.arrived[number] = clock()
                    await asyncio.sleep(0)
                ledger.begun[number] = clock()
                ledger.end(number, await calls[(ledger.first_input + number) % len(calls)]())
                unfinished -= 1
        except BaseException as error:
            ledger.errors.append(error)
        free += 1
        if (ledger.errors or not unfinished) and not done.done():
            done.set_result(None)

    def arrive(number: int) -> None:
        nonlocal free
        waiting.append(number)
        if free:
            free -= 1
            tasks.add(task := loop.create_task(client()))
            task.add_done_callback(tasks.discard)

    def send() -> None:
        """From a thread, because the loop's own timers round up to a millisecond."""
        for number in range(ledger.requests):
            due = ledger.sleep_until_due(number)
            if ledger.errors:
                return
            ledger.late[number] = clock() - due
            loop.call_soon_threadsafe(arrive, number)

    ledger.start()
    if ledger.is_open:
        threading.Thread(target=send, daemon=True).start()
    else:
        for number in range(ledger.requests):
            arrive(number)
    with ExitStack() as until:
        core_wait = system.run_queue_wait(until)
        before = core_wait() or 0
        try:
            loop.run_until_complete(done)
        except BaseException as error:
            ledger.errors.append(error)
        ledger.core_waits.append((core_wait() or 0) - before)
    for task in tasks:
        task.cancel()
