"""Builds a `Trace` from loose events: assigns them to runs, and gives each operator one unique name."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from truetick.results.clock import Clock
from truetick.results.trace import Event, Operator, Trace, TracedRun


class LooseEvent(NamedTuple):
    #: Equal keys inside the same parent are the same operator.
    key: Hashable
    start: int
    end: int
    lane: Hashable = 0
    #: False for an event that can have no children, however its rounded times fall.
    can_contain: bool = True


def assemble(
    clock: Clock,
    runs: Iterable[tuple[int, int]],
    events: Iterable[LooseEvent],
    describe: Callable[[Hashable], Operator],
) -> Trace:
    """Events must be listed as they ended, so that a child precedes a parent with the same times.

    `describe` makes a new record for a key. A child that overhangs its parent, by rounding, is cut to fit.
    """
    traced = [TracedRun(start=start, end=end, events=[]) for start, end in sorted(runs)]
    run_starts = [run.start for run in traced]
    operators: list[Operator] = []
    parents: list[int | None] = []
    indices: dict[tuple[int | None, Hashable], int] = {}
    lanes: dict[Hashable, tuple[int, list[Event]]] = {}
    outside = 0
    parents_first = list(events)[::-1]
    for loose in sorted(parents_first, key=lambda event: (event.start, -event.end)):
        position = bisect_right(run_starts, loose.start) - 1
        if position < 0 or loose.start > traced[position].end:
            outside += 1
            continue
        lane, open_events = lanes.setdefault(loose.lane, (len(lanes), []))
        while open_events and not _holds(open_events[-1], loose):
            open_events.pop()
        parent = open_events[-1].operator if open_events else None
        if (parent, loose.key) not in indices:
            indices[parent, loose.key] = len(operators)
            operators.append(describe(loose.key))
            parents.append(parent)
        limit = open_events[-1].end if open_events else traced[position].end
        event = Event(indices[parent, loose.key], loose.start, min(loose.end, limit), lane)
        traced[position].events.append(event)
        if loose.can_contain:
            open_events.append(event)
    _name_uniquely(operators, parents)
    return Trace(
        clock=clock, operators=operators, runs=traced, skipped={"outside any run": outside} if outside else {}
    )


def _holds(parent: Event, child: LooseEvent) -> bool:
    return child.start < parent.end and child.end <= parent.end + 1


def _name_uniquely(operators: list[Operator], parents: list[int | None]) -> None:
    uses = Counter(operator.name for operator in operators)
    taken: set[str] = set()
    for operator, parent in zip(operators, parents, strict=True):
        if parent is not None:
            operator.parent = operators[parent].name
            if uses[operator.name] > 1:
                operator.name = f"{operator.parent}/{operator.name}"
        stem, number = operator.name, 1
        while operator.name in taken:
            number += 1
            operator.name = f"{stem} ({number})"
        taken.add(operator.name)
