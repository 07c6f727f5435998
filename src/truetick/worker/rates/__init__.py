"""Single operators that show the best rates of a runtime. Each module here builds them for one runtime."""

from __future__ import annotations

import time
from collections.abc import Callable

_PROBE_NS = 20_000_000
#: It goes on for a few runs even past that, unless the machine is very slow.
_FEWEST_RUNS, _LONGEST_NS = 3, 200_000_000


def time_probe(call: Callable[[], object]) -> list[int]:
    """The lengths of its runs. The first only packs weights and touches memory, and is left out."""
    call()
    times: list[int] = []
    spent = 0
    while spent < (_LONGEST_NS if len(times) < _FEWEST_RUNS else _PROBE_NS):
        start = time.perf_counter_ns()
        call()
        times.append(time.perf_counter_ns() - start)
        spent += times[-1]
    return times
