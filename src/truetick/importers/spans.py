"""The events that `truetick.span` records in a worker."""

from collections import defaultdict
from collections.abc import Hashable
from operator import attrgetter
from typing import cast

import msgspec

from truetick.importers.common.assembly import LooseEvent, LooseRun, assemble
from truetick.results.clock import Clock
from truetick.results.trace import ForeignTrace, Operator, Trace

_Key = tuple[str, str, str | None]


class _SpanFile(msgspec.Struct):
    clock: str
    refused: int
    runs: list[tuple[int, int]]
    #: Name, type, kernel, (thread, asyncio task or 0), start, end. Users name spans with loop counters too.
    events: list[tuple[object, object, object, tuple[int, int], int, int]]


def read_live(profile: ForeignTrace) -> Trace:
    recording = msgspec.json.decode(profile.content, type=_SpanFile)
    events = []
    tasks: defaultdict[int, defaultdict[int, list[LooseEvent]]] = defaultdict(lambda: defaultdict(list))
    for name, kind, kernel, (thread, task), start, end in recording.events:
        key = str(name), str(kind or name), None if kernel is None else str(kernel)
        events.append(LooseEvent(key, start, end, thread))
        if task:
            tasks[thread][task].append(events[-1])
    for thread, by_task in tasks.items():
        _separate(thread, [stretch for spans in by_task.values() for stretch in _stretches(spans)])
    trace = assemble(Clock(name=recording.clock), recording.runs, events, _operator)
    if recording.refused:
        trace.skipped["with impossible times from the device"] = recording.refused
    return trace


def _stretches(events: list[LooseEvent]) -> list[LooseRun]:
    """The outermost spans of one task, each with those inside it."""
    stretches: list[LooseRun] = []
    for event in sorted(events, key=attrgetter("start")):
        if stretches and event.start < stretches[-1].end:
            stretches[-1] = stretches[-1]._replace(end=max(stretches[-1].end, event.end))
            stretches[-1].events.append(event)
        else:
            stretches.append(LooseRun(event.start, event.end, [event]))
    return stretches


def _separate(thread: int, stretches: list[LooseRun]) -> None:
    """Tasks that run at once get lanes of their own. One that runs alone stays inside its thread's spans."""
    stretches.sort(key=attrgetter("start"))
    busy_until: list[int] = []
    for stretch, following in zip(stretches, [*stretches[1:], None], strict=True):
        overtaken = following is not None and following.start < stretch.end
        if overtaken or stretch.start < max(busy_until, default=stretch.start):
            free = next(
                (lane for lane, end in enumerate(busy_until) if end <= stretch.start), len(busy_until)
            )
            busy_until[free : free + 1] = [stretch.end]
            for event in stretch.events:
                event.lane = thread, free


def _operator(key: Hashable) -> Operator:
    name, kind, kernel = cast(_Key, key)
    return Operator(name=name, type=kind, kernel=kernel)
