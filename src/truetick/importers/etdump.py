"""ExecuTorch's ETDump: a block of events for each load and each run, in ticks of an unstated clock."""

import base64
import binascii
import re
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple, cast

from truetick.importers.assembly import LooseEvent, LooseRun, assemble_runs
from truetick.importers.etdump_buffer import Columns, read_columns
from truetick.importers.etdump_delegates import DelegateFitter, why_left_out
from truetick.importers.hints import Hints
from truetick.importers.recorded import Operators, Recorded, damaged
from truetick.importers.source import Source
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.errors import UsageError
from truetick.results.quantities import counted
from truetick.results.trace import Operator

_PERIOD = 2**32
_LONGEST = 2**56
_ENCODED = re.compile(r"(?<![\w+/])[A-Za-z0-9+/]{10}BFRDAw[A-Za-z0-9+/=\n]*")
_ASSUMED = (
    "An ETDump does not state its tick rate. It is assumed to be 1 GHz (a tick is 1 ns), as on Linux, macOS "
    "and Android. For a microcontroller, give --tick-rate."
)


class _Kind(NamedTuple):
    """What all events with one name, label and instruction have in common."""

    label: str
    instruction: int
    delegated: bool
    left_out: str | None


def read(source: Source, hints: Hints) -> list[Recorded]:
    return [_read(source.content(), source.name, hints, on_board=False)]


def read_log(source: Source, hints: Hints) -> list[Recorded]:
    """A board prints its dump as base64, which a terminal may have wrapped."""
    dumps = _ENCODED.findall(source.text)
    if len(dumps) > 1:
        raise UsageError(f"{source.name} holds {len(dumps)} ETDumps. Cut it down to the one that you want.")
    encoded = "".join(dumps).replace("\n", "").partition("=")[0]
    try:
        content = base64.b64decode(encoded[: len(encoded) - (len(encoded) % 4 == 1)] + "==")
    except binascii.Error as error:
        raise damaged(source.name, "a log with an ETDump", "its base64 is broken") from error
    return [_read(content, source.name, hints, on_board=True)]


def _read(content: bytes, name: str, hints: Hints, on_board: bool) -> Operators:
    columns = read_columns(content, name)
    known: dict[tuple[bytes, bytes, int, int], int] = {}
    identities = zip(columns.names, columns.labels, columns.numbers, columns.instructions, strict=True)
    keys = [known.setdefault(identity, len(known)) for identity in identities]
    kinds = [_kind(*identity) for identity in known]
    on_board |= any("EthosU" in kind.label for kind in kinds)
    clock = hints.clock("ETDump") if hints.given or on_board else Clock(name="ETDump")
    blocks = _Blocks(kinds, clock)
    blocks.add_all(keys, columns)
    found_kinds: list[_Kind] = []

    def describe(key: Hashable) -> Operator:
        found_kinds.append(kinds[cast(int, key)])
        return _operator(found_kinds[-1])

    trace = assemble_runs(clock, blocks.runs, describe)
    parents = {operator.parent for operator in trace.operators}
    for operator in trace.operators:
        operator.wrapper = (
            operator.type == "DELEGATE_CALL" and not operator.parent and operator.name in parents
        )
    trace.skipped, trace.truncated = dict(+blocks.skipped), blocks.unfinished
    trace.timeline = not blocks.fitter.moved
    notes = [] if hints.given or on_board else [_ASSUMED]
    if hints.etrecord:
        from truetick.importers.etrecord import add_sources

        owners = [
            (o, k.instruction) for o, k in zip(trace.operators, found_kinds, strict=True) if not k.delegated
        ]
        notes += add_sources(owners, hints.etrecord)
    return Operators(
        tool="ExecuTorch ETDump",
        trace=trace,
        from_load=blocks.from_load,
        notes=notes,
        findings=blocks.findings(),
        hinted=hints.given,
    )


def _kind(name: bytes, label: bytes, number: int, instruction: int) -> _Kind:
    text = (name or label).decode(errors="replace") or f"delegate event {number}"
    return _Kind(text, instruction, not name, None if name else why_left_out(text))


def _operator(kind: _Kind) -> Operator:
    if kind.delegated:
        return Operator(name=kind.label, type=re.sub(r" #\d+$| \(us\)$", "", kind.label))
    if kind.label.startswith("native_call_"):
        name = kind.label.removeprefix("native_call_")
        return Operator(name=f"{name} @{kind.instruction}", type=name.partition(".")[0])
    return Operator(name=f"{kind.label} @{kind.instruction}", type=kind.label)


class _Blocks:
    def __init__(self, kinds: list[_Kind], clock: Clock) -> None:
        self._kinds = kinds
        self._roles: dict[Hashable, str] = {
            key: "left out" if kind.left_out else "delegated" if kind.delegated else kind.label
            for key, kind in enumerate(kinds)
        }
        self._in_us: set[object] = {key for key, kind in enumerate(kinds) if kind.label.endswith(" (us)")}
        self._wraps = 0
        self.runs: list[LooseRun] = []
        self.skipped: Counter[str] = Counter()
        self.fitter = DelegateFitter(clock, self.skipped)
        self.from_load = self.unfinished = False

    def add_all(self, keys: list[int], columns: Columns) -> None:
        self.skipped["that record memory or values, not time"] = columns.others
        events = list(map(LooseEvent, keys, columns.starts, columns.ends))
        runs = {key for key, role in self._roles.items() if role == "Method::execute"}
        first = 0
        for last in columns.block_ends:
            for index in [index for index in range(first, last) if keys[index] in runs]:
                self._add_run(events[index], events[first:index])
                first = index + 1
            rest = {self._roles[key] for key in keys[first:last]}
            loading = bool(rest & {"Method::init", "Program::load_method", "Program::load"})
            self.from_load |= loading and not self.runs
            self.unfinished |= bool(rest) and not loading
            self.skipped["of loading the model" if loading else "outside any run"] += last - first
            first = last

    def findings(self) -> list[Finding]:
        findings = list(filter(None, [self.fitter.finding]))
        if self._wraps:
            message = (
                f"In {counted(self._wraps, 'run')} the end reads less than the start, as a 32-bit counter "
                "does when it wraps. One period was added. A run longer than a whole period would still read "
                "too short: use a 64-bit counter to rule that out."
            )
            findings.append(Finding("counter-wrap", "warning", message))
        if impossible := self.skipped["with an impossible time"]:
            message = (
                "Left out for lying outside their run or ending before they start: "
                f"{counted(impossible, 'event')}. "
                "Check the platform's clock, and record again."
            )
            findings.append(Finding("impossible-sample", "warning", message))
        return findings

    def _add_run(self, run: LooseEvent, events: list[LooseEvent]) -> None:
        if run.end < run.start < _PERIOD:
            self._unwrap(run, events)
        if not 0 <= run.end - run.start < _LONGEST:
            self.skipped["with an impossible time"] += len(events) + 1
            return
        roles = self._roles
        kept: list[LooseEvent] = []
        delegated: list[LooseEvent] = []
        for event in events:
            role = roles[event.key]
            if role == "delegated" and event.start <= event.end:
                delegated.append(event)
            elif role == "left out":
                self.skipped[self._kinds[cast(int, event.key)].left_out or ""] += 1
            elif not run.start <= event.start <= event.end <= run.end:
                self.skipped["with an impossible time"] += 1
            elif role == "DELEGATE_CALL":
                kept += [*self.fitter.fit(event, delegated, self._in_us), event]
                delegated = []
            # The kernel's own event stands for the operator, and the dispatch around it is remainder.
            elif not (role == "OPERATOR_CALL" and kept and self._is_kernel_of(kept[-1], event)):
                kept.append(event)
        self.skipped["outside any delegate call"] += len(delegated)
        self.runs.append(LooseRun(run.start, run.end, kept))

    def _is_kernel_of(self, event: LooseEvent, call: LooseEvent) -> bool:
        return event.start >= call.start and self._roles[event.key].startswith("native_call_")

    def _unwrap(self, run: LooseEvent, events: list[LooseEvent]) -> None:
        self._wraps += 1
        wrapped_until = run.end
        for event in [*events, run]:
            # A backend that reports only durations starts them all at zero.
            if event.start or self._roles[event.key] != "delegated":
                event.start += _PERIOD if event.start <= wrapped_until else 0
                event.end += _PERIOD if event.end <= wrapped_until else 0
