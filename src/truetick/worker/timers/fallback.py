"""For a device with no timer: wait for it, then read the host's clock."""

from __future__ import annotations

from collections.abc import Callable

from .host import HostMarks


class WaitingMarks(HostMarks):
    def __init__(self, synchronize: Callable[[], object], reason: str) -> None:
        super().__init__()
        self._synchronize = synchronize
        self.fallback = f"Times are from the host's clock, after waiting for the device: {reason}."

    def mark(self, slot: int) -> None:
        self._synchronize()
        super().mark(slot)
