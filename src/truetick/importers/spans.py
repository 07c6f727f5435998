"""The events that `truetick.span` records in a worker."""

from collections import defaultdict
from operator import attrgetter

import msgspec

from truetick.importers.common.assembly import LooseEvent, LooseRun, assemble
from truetick.results.clock import Clock
from truetick.results.trace import ForeignTrace, Operator, Trace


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
        _separate(thread, [group for spans in by_task.values() for group in _outermost(spans)])
    trace = assemble(Clock(name=recording.clock), recording.runs, events, _operator)
    if recording.refused:
        trace.skipped["with impossible times from the device"] = recording.refused
    return trace


def _outermost(events: list[LooseEvent]) -> list[LooseRun]:
    """The outermost spans of one task, each with those inside it."""
    groups: list[LooseRun] = []
    for event in sorted(events, key=attrgetter("start")):
        if groups and event.start < groups[-1].end:
            groups[-1] = groups[-1]._replace(end=max(groups[-1].end, event.end))
            groups[-1].events.append(event)
        else:
            groups.append(LooseRun(event.start, event.end, [event]))
    return groups


def _separate(thread: int, groups: list[LooseRun]) -> None:
    """Tasks that run at once get lanes of their own. One that runs alone stays inside its thread's spans."""
    groups.sort(key=attrgetter("start"))
    busy_until: list[int] = []
    for group, following in zip(groups, [*groups[1:], None], strict=True):
        overtaken = following is not None and following.start < group.end
        if overtaken or group.start < max(busy_until, default=group.start):
            free = next((lane for lane, end in enumerate(busy_until) if end <= group.start), len(busy_until))
            busy_until[free : free + 1] = [group.end]
            for event in group.events:
                event.lane = thread, free


def _operator(key: tuple[str, str, str | None]) -> Operator:
    name, kind, kernel = key
    return Operator(name=name, type=kind, kernel=kernel)
