"""ExecuTorch's ETDump: a block of events for each load and each run, in ticks of an unstated clock."""

import base64
import re
from collections import Counter, defaultdict

from truetick.importers.common.hints import Hints
from truetick.importers.common.records import Operators, Recorded, damaged, several
from truetick.importers.common.source import Source
from truetick.importers.executorch.buffer import read_columns
from truetick.importers.executorch.runs import EventKind, RunFinder, kind_of
from truetick.quantities import counted
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.trace import Operator, Trace, TracedRun

_ENCODED = re.compile(r"(?<![\w+/])[A-Za-z0-9+/]{10}BFRDAw[A-Za-z0-9+/=\n]*")
_ASSUMED = (
    "An ETDump does not state its tick rate. It is assumed to be 1 GHz (a tick is 1 ns), as on Linux, macOS "
    "and Android. For a microcontroller, use --tick-rate."
)


def read(source: Source, hints: Hints) -> list[Recorded]:
    return [_read(source.content(), source.name, hints, on_board=False)]


def read_log(source: Source, hints: Hints) -> list[Recorded]:
    """A board prints its dump as base64, which a terminal may have wrapped."""
    dumps = _ENCODED.findall(source.text)
    if len(dumps) > 1:
        raise several(source.name, f"{len(dumps)} ETDumps")
    encoded = "".join(dumps).replace("\n", "").partition("=")[0]
    try:
        content = base64.b64decode(encoded[: len(encoded) - (len(encoded) % 4 == 1)] + "==")
    except ValueError as error:
        raise damaged(source.name, "a log with an ETDump", "its base64 is broken") from error
    return [_read(content, source.name, hints, on_board=True)]


def _read(content: bytes, name: str, hints: Hints, on_board: bool) -> Operators:
    columns = read_columns(content, name)
    known: defaultdict[tuple[bytes, bool, int, int], int] = defaultdict(lambda: len(known))
    identities = zip(columns.labels, columns.delegated, columns.numbers, columns.instructions, strict=True)
    keys = list(map(known.__getitem__, identities))
    kinds = [kind_of(*identity) for identity in known]
    on_board |= any("EthosU" in kind.label for kind in kinds)
    clock = hints.clock("ETDump") if hints.given or on_board else Clock(name="ETDump")
    finder = RunFinder(kinds, clock)
    finder.add_all(keys, columns)
    # The nanosecond clocks of Linux, macOS and Android have 64 bits.
    if finder.wraps and not (hints.given or on_board):
        return _read(content, name, hints, on_board=True)
    used = _renumber(finder.runs, kinds)
    trace = Trace(
        clock=clock,
        operators=_operators(used),
        runs=finder.runs,
        truncated=finder.unfinished,
        skipped=dict(+finder.skipped),
        timeline=not finder.fitter.moved,
    )
    notes = [] if hints.given or on_board else [_ASSUMED]
    if hints.etrecord:
        from truetick.importers.executorch.etrecord import add_sources

        owners = [(o, k.instruction) for o, k in zip(trace.operators, used, strict=True) if not o.parent]
        notes += add_sources(owners, hints.etrecord)
    return Operators(
        tool="ExecuTorch ETDump",
        trace=trace,
        from_load=finder.from_load,
        notes=notes,
        findings=finder.findings() + _mixed_runs(trace),
        hinted=hints.given,
    )


def _renumber(runs: list[TracedRun], kinds: list[EventKind]) -> list[EventKind]:
    """The kinds that have events, in the order in which they first ran. Events then index that list."""
    indices: defaultdict[int, int] = defaultdict(lambda: len(indices))
    for run in runs:
        for event in run.events:
            event.operator = indices[event.operator]
    return [kinds[key] for key in indices]


def _operators(kinds: list[EventKind]) -> list[Operator]:
    """An event's instruction tells its parent. Its times cannot, as many last no whole tick."""
    calls = {kind.instruction for kind in kinds if kind.label == "DELEGATE_CALL"}
    operators, uses = [], Counter[str]()
    for label, instruction, delegated, _ in kinds:
        inside = instruction in calls and label != "DELEGATE_CALL" and not label.startswith("native_call_")
        name = label.removeprefix("native_call_")
        kind = name.partition(".")[0] if name != label else re.sub(r" #\d+$| \(us\)$", "", label)
        # A backend numbers its operators anew in each call.
        name += "" if delegated and len(calls) == 1 else f" @{instruction}"
        uses[name] += 1
        name += f" ({uses[name]})" if uses[name] > 1 else ""
        parent = f"DELEGATE_CALL @{instruction}" if inside else None
        operators.append(Operator(name=name, type=kind, parent=parent))
    parents = {operator.parent for operator in operators}
    for operator in operators:
        operator.wrapper = operator.name in parents
    return operators


def _mixed_runs(trace: Trace) -> list[Finding]:
    """A dump does not say which method a run was of."""
    shapes = Counter(frozenset([event.operator for event in run.events]) for run in trace.runs)
    if len(shapes) < 2:
        return []
    (usual, count), (other, _) = shapes.most_common(2)
    if 4 * len(usual ^ other) < len(usual | other):
        return []
    message = (
        f"Only {count:,} of the {counted(len(trace.runs), 'run')} have the same operators, so the means mix "
        "different work. The dump holds several methods, or branches of one. Write a dump for each."
    )
    return [Finding("mixed-runs", "warning", message)]
