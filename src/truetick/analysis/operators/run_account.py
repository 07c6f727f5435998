"""Makes runs add up: operators + unattributed - overlap = total, exactly."""

from collections import defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeVar

from truetick.results.trace import Event, TracedRun

_Event = TypeVar("_Event")


@dataclass(frozen=True)
class RunAccount:
    """One run or the sum of several, in ticks."""

    total: int
    #: Each operator's time without that of the operators inside it.
    own: list[int]
    before: int
    between: int
    after: int
    overlap: int
    #: For each operator: its time with its children, and its own before the first and after the last.
    whole: list[int]
    leading: list[int]
    trailing: list[int]

    @property
    def unattributed(self) -> int:
        return self.before + self.between + self.after


def account_for(runs: Iterable[TracedRun], operators: int, wrappers: Set[int] = frozenset()) -> RunAccount:
    """The own time of `wrappers` is unattributed. These loops see every event, so they avoid calls."""
    nesting = _Nesting(operators)
    total = busy = before = after = 0
    for run in runs:
        events = run.events if _is_in_order(run) else parents_first([_clipped(e, run) for e in run.events])
        for lane in _by_lane(events):
            nesting.add(lane, run)
        work = [event for event in events if event.operator not in wrappers] if wrappers else events
        first = busy_until = work[0].start if work else run.end
        for event in work:
            start, end = event.start, event.end
            if end > busy_until:
                busy += end - (start if start > busy_until else busy_until)
                busy_until = end
        total += run.end - run.start
        before += first - run.start
        after += run.end - busy_until
    own = [time - children for time, children in zip(nesting.whole, nesting.inside, strict=True)]
    # An operator that calls itself is under way only once.
    whole = [time - again for time, again in zip(nesting.whole, nesting.repeated, strict=True)]
    overlap = sum(own) - sum(own[index] for index in wrappers) - busy
    between = total - busy - before - after
    return RunAccount(total, own, before, between, after, overlap, whole, nesting.leading, nesting.trailing)


class _Nesting:
    """Sums for each operator: its time, that of its children, and that spent inside itself."""

    def __init__(self, operator_count: int) -> None:
        self.whole, self.inside, self.repeated, self.leading, self.trailing = (
            [0] * operator_count for _ in range(5)
        )

    def add(self, events: list[Event], run: TracedRun) -> None:
        """Those of one lane, parents first. Most have no children, and never reach the stack."""
        whole, inside = self.whole, self.inside
        # The innermost open parent: its operator, its end, and the end of its children so far.
        parent, parent_end, covered_until = 0, run.end, run.start
        outer: list[tuple[int, int, int]] = []
        # By operator: where its outermost event with children ends.
        open_until: dict[int, int] = {}
        last, last_end = events[0], run.start - 1
        for event in events:
            operator, start, end = event.operator, event.start, event.end
            if end <= last_end:
                outer.append((parent, parent_end, covered_until))
                parent, parent_end, covered_until = last.operator, last.end, start
                self.leading[parent] += start - last.start
                open_until[parent] = max(last.end, open_until.get(parent, last.end))
            else:
                while end > parent_end:
                    self.trailing[parent] += parent_end - covered_until
                    parent, parent_end, covered_until = outer.pop()
            if outer:
                if operator in open_until and start < open_until[operator]:
                    self.repeated[operator] += end - start
                if end > covered_until:
                    inside[parent] += end - (start if start > covered_until else covered_until)
                    covered_until = end
            whole[operator] += end - start
            last, last_end = event, end if end > start else end - 1
        while outer:
            self.trailing[parent] += parent_end - covered_until
            parent, parent_end, covered_until = outer.pop()


def _is_in_order(run: TracedRun) -> bool:
    """With parents first, and all inside the run. Readers leave most runs so."""
    last_start, last_end, run_end = run.start, run.end, run.end
    for event in run.events:
        start, end = event.start, event.end
        if not (last_start <= start <= end <= run_end) or (start == last_start and end > last_end):
            return False
        last_start, last_end = start, end
    return True


def _by_lane(events: list[Event]) -> Iterable[list[Event]]:
    if len({event.lane for event in events}) == 1:
        return [events]
    lanes = defaultdict(list)
    for event in events:
        lanes[event.lane].append(event)
    return lanes.values()


def parents_first(events: list[_Event]) -> list[_Event]:
    """Sorts them in place. Of two with the same times, the one listed first is the parent."""
    events.sort(key=attrgetter("end"), reverse=True)
    events.sort(key=attrgetter("start"))
    return events


def _clipped(event: Event, run: TracedRun) -> Event:
    if run.start <= event.start <= event.end <= run.end:
        return event
    start = min(max(event.start, run.start), run.end)
    return Event(event.operator, start, min(max(event.end, start), run.end), event.lane)
