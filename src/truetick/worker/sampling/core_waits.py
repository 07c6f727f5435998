"""Tells a workload's waits for a core from its sleep, which on a busy machine would look alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..system.base import CodeEvent, Started, Switched


def queued_ns(
    events: Iterable[CodeEvent],
    caller: int,
    commands_of: int | None,
    is_timed: Callable[[int], bool],
    waited: int,
) -> int:
    """The time in which the `caller` thread or one that it started was ready to run, and none of them ran.

    Switches do not show the wait for a core after a sleep. `waited` has it, among all the waits for a core of
    the caller and of the main thread of each child of the process `commands_of`.
    """
    accounted, threads = {caller}, {caller: "running"}
    last = stalled = seen = 0
    for event in events:
        if isinstance(event, Started) and commands_of and event.parent == commands_of:
            accounted.add(event.pid)
        if not isinstance(event, Switched):
            continue
        if is_timed(last) and is_timed(event.time):
            ready = {thread for thread, state in threads.items() if state == "ready"}
            stalled += (event.time - last) * (0 < len(ready) == len(threads))
            seen += (event.time - last) * len(ready & accounted)
        last, threads[event.thread] = event.time, event.state
        if event.state == "idle":
            del threads[event.thread]
    return stalled + max(0, waited - seen)
