"""What is done before each run, untimed: the user's hook, emptying the caches, a pause."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

from .system import system

_UNKNOWN_CACHE_BYTES = 32 * 2**20
_CACHE_LINE = 64


def preparations(
    before_each: Callable[[], object] | None, cold: bool, pause: float
) -> list[Callable[[], object]]:
    steps = [before_each] if before_each else []
    if cold:
        steps.append(_cache_eviction())
    if pause:
        steps.append(partial(time.sleep, pause))
    return steps


def eviction_bytes() -> int:
    # Twice the largest cache, as replacement is not strictly least-recently-used.
    return 2 * (system.largest_cache() or _UNKNOWN_CACHE_BYTES)


def _cache_eviction() -> Callable[[], object]:
    buffer = bytearray(eviction_bytes())
    one_byte_a_line = bytearray(b"\x01" * (len(buffer) // _CACHE_LINE))

    def evict() -> None:
        # Strided, because memset and memcpy bypass the cache at this size.
        buffer[::_CACHE_LINE] = one_byte_a_line

    return evict
