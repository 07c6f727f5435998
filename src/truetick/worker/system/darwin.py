"""macOS."""

from __future__ import annotations

import resource
import select

from .posix import Posix


class Darwin(Posix):
    _bytes_a_maxrss = 1

    def _poll(self, timeout: float, to_read: int, to_write: int | None) -> list[int]:
        # Its `poll` does not work on serial ports.
        ready = select.select([to_read], [] if to_write is None else [to_write], [], timeout)
        return [*ready[0], *ready[1]]

    def peak_memory(self) -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
