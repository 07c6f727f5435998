"""The timing loops. Nothing but the work lies between two readings, and no list grows."""

from __future__ import annotations

import time
from collections.abc import Callable
from itertools import repeat

Readings = tuple[list[int], list[int]]


def time_runs(
    call: Callable[[], object], count: int, batch: int = 1, before: Callable[[], object] | None = None
) -> Readings:
    """Start and end readings of `count` samples. `before` runs ahead of each, untimed."""
    clock = time.perf_counter_ns
    starts, ends = [0] * count, [0] * count
    if batch > 1:
        for index in range(count):
            if before:
                before()
            runs = repeat(None, batch)
            start = clock()
            for _ in runs:
                call()
            ends[index] = clock()
            starts[index] = start
    else:
        for index in range(count):
            if before:
                before()
            start = clock()
            call()
            ends[index] = clock()
            starts[index] = start
    return starts, ends


def clock_step() -> int:
    """The smallest span that the clock shows, in ns: its resolution or its cost, whichever is larger."""
    clock = time.perf_counter_ns
    steps = []
    for _ in range(15):
        start = clock()
        end = clock()
        while end == start:
            end = clock()
        steps.append(end - start)
    return sorted(steps)[len(steps) // 2]
