"""The events that `truetick.span` records in a worker."""

from collections.abc import Hashable
from typing import cast

import msgspec

from truetick.importers.assembly import LooseEvent, assemble
from truetick.results.clock import Clock
from truetick.results.trace import ForeignTrace, Operator, Trace

_Key = tuple[str, str, str | None]


class _Recording(msgspec.Struct):
    runs: list[tuple[int, int]]
    #: Name, type, kernel, thread, start, end. Users name spans with loop counters too.
    events: list[tuple[object, object, object, int, int, int]]


def read_live(profile: ForeignTrace) -> Trace:
    recording = msgspec.json.decode(profile.content, type=_Recording)
    events = (
        LooseEvent(
            (str(name), str(kind or name), None if kernel is None else str(kernel)), start, end, thread
        )
        for name, kind, kernel, thread, start, end in recording.events
    )
    return assemble(Clock(name="perf_counter_ns"), recording.runs, events, _operator)


def _operator(key: Hashable) -> Operator:
    name, kind, kernel = cast(_Key, key)
    return Operator(name=name, type=kind, kernel=kernel)
