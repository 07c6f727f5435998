"""Sorts an ETDump's events into runs, and leaves out those that are no operator's time."""

import re
from collections import Counter, deque
from itertools import compress
from typing import NamedTuple

from truetick.analysis.operators.run_account import parents_first
from truetick.importers.executorch.buffer import Columns
from truetick.importers.executorch.delegates import DelegateFitter
from truetick.quantities import counted
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.trace import Event, TracedRun

_PERIOD = 2**32
_LONGEST = 2**56
#: Among a delegate's events.
_NOT_OPERATORS = {
    "that hold bytes or counts, not time": r"(?i)\((?:bytes|count)\)$",
    "that sum up a delegate's other rows": r"\btime \((?:us|cycles)\)$",
    "in cycles of an accelerator's own clock": r"\(cycles\)$",
}


class EventKind(NamedTuple):
    """What all events with one label, number and instruction have in common."""

    label: str
    instruction: int
    delegated: bool
    left_out: str | None


def kind_of(label: bytes, delegated: bool, number: int, instruction: int) -> EventKind:
    text = label.decode(errors="replace") or f"delegate event {number}"
    reasons = (reason for reason, sign in _NOT_OPERATORS.items() if delegated and re.search(sign, text))
    return EventKind(text, instruction, delegated, next(reasons, None))


class RunFinder:
    def __init__(self, kinds: list[EventKind], clock: Clock) -> None:
        self._kinds = kinds
        self._roles: dict[int, str] = {
            key: "left out" if kind.left_out else "delegated" if kind.delegated else kind.label
            for key, kind in enumerate(kinds)
        }
        self._in_us: set[int] = {key for key, kind in enumerate(kinds) if kind.label.endswith(" (us)")}
        self.wraps = 0
        self.runs: list[TracedRun] = []
        self.skipped: Counter[str] = Counter()
        self.fitter = DelegateFitter(clock, self.skipped)
        self.from_load = self.unfinished = False

    def add_all(self, keys: list[int], columns: Columns) -> None:
        self.skipped["that record memory or values, not time"] = columns.others
        events = list(map(Event, keys, columns.starts, columns.ends))
        is_run = [role == "Method::execute" for role in self._roles.values()]
        runs = deque(compress(range(len(keys)), map(is_run.__getitem__, keys)))
        first = 0
        for last in columns.block_ends:
            while runs and runs[0] < last:
                index = runs.popleft()
                self._add_run(events[index], events[first:index])
                first = index + 1
            if first == last:
                continue
            rest = {self._roles[key] for key in keys[first:last]}
            loading = bool(rest & {"Method::init", "Program::load_method", "Program::load"})
            self.from_load |= loading and not self.runs
            self.unfinished |= bool(rest - {"left out"}) and not loading
            self.skipped["of loading the model" if loading else "outside any run"] += last - first
            first = last

    def findings(self) -> list[Finding]:
        findings = list(filter(None, [self.fitter.finding]))
        if self.wraps:
            message = (
                f"In {counted(self.wraps, 'run')} the end reads less than the start, as a 32-bit counter "
                "does when it wraps. One period was added. A run longer than a whole period would still read "
                "too short: use a 64-bit counter to rule that out."
            )
            findings.append(Finding("counter-wrap", "warning", message))
        if impossible := self.skipped["with an impossible time"]:
            message = (
                "Left out for lying outside their run or ending before they start: "
                f"{counted(impossible, 'event')}. Check the platform's clock, and record again."
            )
            findings.append(Finding("impossible-sample", "warning", message))
        return findings

    def _add_run(self, run: Event, events: list[Event]) -> None:
        if run.end < run.start < _PERIOD:
            self._unwrap(run, events)
        if not 0 <= run.end - run.start < _LONGEST:
            self.skipped["with an impossible time"] += len(events) + 1
            return
        roles = self._roles
        kept: list[Event] = []
        delegated: list[Event] = []
        for event in events:
            role = roles[event.operator]
            if role == "delegated" and event.start <= event.end:
                delegated.append(event)
            elif role == "left out":
                self.skipped[self._kinds[event.operator].left_out or ""] += 1
            elif not run.start <= event.start <= event.end <= run.end:
                self.skipped["with an impossible time"] += 1
            elif role == "DELEGATE_CALL":
                kept += [*self.fitter.fit(event, delegated, self._in_us), event]
                delegated = []
            # The kernel's own event stands for the operator, and the dispatch around it is remainder.
            elif not (role == "OPERATOR_CALL" and kept and self._is_kernel_of(kept[-1], event)):
                kept.append(event)
        self.skipped["outside any delegate call"] += len(delegated)
        self.runs.append(TracedRun(start=run.start, end=run.end, events=parents_first(kept[::-1])))

    def _is_kernel_of(self, event: Event, call: Event) -> bool:
        return event.start >= call.start and self._roles[event.operator].startswith("native_call_")

    def _unwrap(self, run: Event, events: list[Event]) -> None:
        self.wraps += 1
        wrapped_until = run.end
        for event in [*events, run]:
            # A backend that reports only durations starts them all at zero.
            if event.start or self._roles[event.operator] not in ("delegated", "left out"):
                event.start += _PERIOD if event.start <= wrapped_until else 0
                event.end += _PERIOD if event.end <= wrapped_until else 0
