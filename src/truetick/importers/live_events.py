"""The events that the worker gathers from a runtime which writes no profile of its own: TVM and LiteRT."""

import msgspec
from msgspec.structs import replace

from truetick.analysis.roofline.counts import count_work
from truetick.importers.common.assembly import LooseEvent, assemble
from truetick.results.clock import NS_PER_SECOND, Clock
from truetick.results.trace import ForeignTrace, Operator, Trace


class _EventFile(msgspec.Struct):
    runs: list[tuple[int, int]]
    operators: list[Operator]
    #: The index of an operator, its start and its end, in the order in which they ended.
    events: list[tuple[int, int, int]]
    clock: str = "perf_counter_ns"
    ticks_per_second: int = NS_PER_SECOND
    timeline: bool = True
    #: The operators that others can run inside. None for any.
    parents: set[int] | None = None


def read_live(profile: ForeignTrace) -> Trace:
    recording = msgspec.json.decode(profile.content, type=_EventFile)
    clock = Clock(name=recording.clock, rate=(recording.ticks_per_second, 1))
    count_work(recording.operators)
    events = (
        LooseEvent(index, start, end, can_contain=recording.parents is None or index in recording.parents)
        for index, start, end in recording.events
    )
    trace = assemble(clock, recording.runs, events, lambda index: replace(recording.operators[index]))
    trace.timeline = recording.timeline
    return trace
