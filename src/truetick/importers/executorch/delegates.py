"""Fits a delegate's own events into its call. Backends report them on other clocks, or in other units."""

from collections import Counter

from truetick.analysis.operators.unit_fit import SLACK, unit_factor, unit_mismatch
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.trace import Event


class DelegateFitter:
    def __init__(self, clock: Clock, skipped: Counter[str]) -> None:
        self._clock, self._skipped = clock, skipped
        self.finding: Finding | None = None
        #: Some events were laid end to end, so their starts mean nothing.
        self.moved = False

    def fit(self, call: Event, events: list[Event], in_us: set[int]) -> list[Event]:
        """`in_us` has the keys of the events whose label says that they are in microseconds."""
        start, end = call.start, call.end
        strays = [event for event in events if not start <= event.start <= event.end <= end]
        if not strays and not in_us:
            return events
        reach = start + SLACK * (end - start)
        if all(start <= e.start <= e.end <= reach and e.operator not in in_us for e in events):
            return [Event(e.operator, min(e.start, end), min(e.end, end)) for e in events]
        # Vulkan has events on the host's clock beside those on the GPU's, which then run alongside.
        if in_us or any(start <= event.start <= end for event in strays):
            strays = events
        kept = [] if strays is events else [e for e in events if start <= e.start <= e.end <= end]
        durations = self._durations(strays, end - start, in_us)
        if durations is None:
            self._skipped["that do not fit their delegate call"] += len(strays)
            return kept
        self.moved = True
        lane = 1 if kept else 0
        for event, duration in zip(strays, durations, strict=True):
            kept.append(Event(event.operator, start, min(end, start + duration), lane))
            start = kept[-1].end
        return kept

    def _durations(self, events: list[Event], room: int, in_us: set[int]) -> list[int] | None:
        clock = self._clock
        if not clock.rate and any(event.operator in in_us for event in events):
            return None
        per_us = clock.rate[0] / clock.rate[1] / 10**6 if clock.rate else 1
        stated = sum((e.end - e.start) * per_us for e in events if e.operator in in_us)
        rest = sum(e.end - e.start for e in events if e.operator not in in_us)
        factor = unit_factor(rest, room - stated)
        if factor:
            rows, total = clock.to_unit(round(stated + rest)), clock.to_unit(room)
            self.finding = self.finding or unit_mismatch(rows, total, factor, "a delegate call", clock.unit)
        elif stated + rest > SLACK * room:
            message = (
                f"The rows inside a delegate call come to {clock.format(stated + rest)} of its "
                f"{clock.format(room)}, and fit it in no unit of time. They may be cycles of an "
                "accelerator, so the call is shown as one row. Check what the backend reports."
            )
            self.finding = self.finding or Finding("totals-disagree", "warning", message)
            return None
        return [round((e.end - e.start) * (per_us if e.operator in in_us else factor or 1)) for e in events]
