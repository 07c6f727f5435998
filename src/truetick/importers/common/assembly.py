"""Builds a `Trace` from loose events: assigns them to runs, and gives each operator one unique name."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from truetick.analysis.operators.run_account import parents_first
from truetick.errors import UsageError
from truetick.results.clock import Clock
from truetick.results.trace import Event, Operator, Trace, TracedRun

DEEPEST_EVENT = 2000
_LONGEST_PARENT_NAME = 200


class LooseEvent(Struct, gc=False):
    #: Anything hashable. Equal keys inside the same parent are the same operator.
    key: Any
    start: int
    end: int
    lane: Hashable = 0
    #: False for an event that can have no children, however its rounded times fall.
    can_contain: bool = True


class LooseRun(NamedTuple):
    start: int
    end: int
    events: list[LooseEvent]


#: Makes a new record for a key.
_Describe = Callable[[Any], Operator]


def assemble(
    clock: Clock, runs: Iterable[tuple[int, int]], events: Iterable[LooseEvent], describe: _Describe
) -> Trace:
    """Events must be listed as they ended, so that a child precedes a parent with the same times.

    A child that overhangs its parent, by rounding, is cut to fit.
    """
    grouped, outside = group_by_time(runs, events)
    trace = assemble_runs(clock, grouped, describe)
    trace.skipped = {"outside any run": outside} if outside else {}
    return trace


def group_by_time(
    spans: Iterable[tuple[int, int]], events: Iterable[LooseEvent]
) -> tuple[list[LooseRun], int]:
    """The runs with the events that start in each, and the number of events that start in none."""
    runs = [LooseRun(start, end, []) for start, end in sorted(spans)]
    starts, ends, members = [r.start for r in runs], [r.end for r in runs], [r.events for r in runs]
    outside = 0
    for event in events:
        position = bisect_right(starts, event.start) - 1
        if position < 0 or event.start > ends[position]:
            outside += 1
        else:
            members[position].append(event)
    return runs, outside


def assemble_runs(clock: Clock, runs: Sequence[LooseRun], describe: _Describe, flat: bool = False) -> Trace:
    """For a source that says which run each event is in. `flat` makes a key one operator under any parent."""
    operators: list[Operator] = []
    parents: list[int | None] = []
    indices: dict[tuple[int | None, Hashable], int] = {}
    lanes: dict[Hashable, int] = {}
    traced = []
    for run_start, run_end, loose_events in runs:
        stacks: dict[Hashable, tuple[int, list[Event]]] = {}
        events = []
        for loose in parents_first(loose_events[::-1]):
            start, end = loose.start, loose.end
            if loose.lane not in stacks:
                stacks[loose.lane] = lanes.setdefault(loose.lane, len(lanes)), []
            lane, stack = stacks[loose.lane]
            while stack and not (start < stack[-1].end and end <= stack[-1].end + 1):
                stack.pop()
            parent = stack[-1].operator if stack and not flat else None
            index = indices.get((parent, loose.key))
            if index is None:
                index = indices[parent, loose.key] = len(operators)
                operators.append(describe(loose.key))
                parents.append(parent)
            limit = stack[-1].end if stack else run_end
            event = Event(index, start, end if end < limit else limit, lane)
            events.append(event)
            if loose.can_contain:
                stack.append(event)
                if len(stack) > DEEPEST_EVENT:
                    raise UsageError(f"Events nest more than {DEEPEST_EVENT:,} deep. Profile fewer levels.")
        traced.append(TracedRun(start=run_start, end=run_end, events=events))
    _name_uniquely(operators, parents)
    return Trace(clock=clock, operators=operators, runs=traced)


def _name_uniquely(operators: list[Operator], parents: list[int | None]) -> None:
    uses = Counter(operator.name for operator in operators)
    taken: set[str] = set()
    numbers: Counter[str] = Counter()
    for operator, parent in zip(operators, parents, strict=True):
        if parent is not None:
            operator.parent = operators[parent].name
            if uses[operator.name] > 1:
                operator.name = f"{operator.parent[-_LONGEST_PARENT_NAME:]}/{operator.name}"
        stem = operator.name
        while operator.name in taken:
            numbers[stem] += 1
            operator.name = f"{stem} ({numbers[stem] + 1})"
        taken.add(operator.name)
