"""Puts `span` on a device's timer: marks are queued during a run, and read once it has finished."""

from __future__ import annotations

from _thread import allocate_lock
from time import perf_counter_ns

from ..spans import SpanRecording
from ..timers.base import Marks

#: The run's own start and end come first.
_FIRST_SLOT = 2


class DeviceSpans:
    """A span holds tickets, which count down from -1 over all runs, until they are exchanged for times."""

    def __init__(self, marks: Marks) -> None:
        self._marks = marks
        self._lock = allocate_lock()
        self._reserved = _FIRST_SLOT
        self._issued = self._issued_before = self._first_event = 0

    def begin_run(self, recording: SpanRecording) -> None:
        self._issued_before, self._first_event = self._issued, len(recording.events)
        recording.now, recording.clock = self._ticket, self._marks.name

    def end_run(self, recording: SpanRecording, start: int, end: int) -> None:
        """The device is idle. Its times are laid out from `start`, the host's reading as the run began."""
        recording.now = perf_counter_ns
        events = recording.events[self._first_event :]
        del recording.events[self._first_event :]
        for *what, first, second in events:
            slots = [_FIRST_SLOT - 1 - ticket - self._issued_before for ticket in (first, second)]
            if min(slots) < _FIRST_SLOT:
                continue  # It began before this run, in another thread.
            began, ended = (start + self._marks.between(0, slot) for slot in slots)
            if start <= began <= ended <= end:
                recording.events.append((*what, began, ended))  # type: ignore[arg-type]
            else:
                recording.refused += 1

    def _ticket(self) -> int:
        with self._lock:
            slot = _FIRST_SLOT + self._issued - self._issued_before
            if slot >= self._reserved:
                # A profile's first run is warm-up, and later ones use its slots again.
                self._reserved = 2 * slot
                self._marks.reserve(self._reserved)
            self._marks.mark(slot)
            self._issued += 1
            return -self._issued
