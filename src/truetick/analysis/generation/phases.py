"""Takes a trace, or a comparison's explanation, apart into prefill and decode."""

from collections.abc import Sequence

from msgspec.structs import replace

from truetick.analysis.operators.accounting import break_down, used_runs
from truetick.analysis.operators.attribution import attribute
from truetick.analysis.operators.explanation import culprits_among
from truetick.results.comparison import VERDICT_OF, Change, OperatorChange, PhaseChange, Sides
from truetick.results.metrics import PHASES, TIME_OF, Phase
from truetick.results.profile import Breakdown
from truetick.results.trace import Event, Trace


def phase_breakdowns(trace: Trace) -> dict[Phase, Breakdown]:
    """Empty for anything but a language model."""
    named = {operator.phase for operator in trace.operators}
    found = {phase: break_down(only_phase(trace, phase)) for phase in PHASES if phase in named}
    return {phase: own for phase, own in found.items() if own.types and own.total}


def only_phase(trace: Trace, phase: Phase) -> Trace:
    """A run is cut where its last prefill operator ends, so the two phases add up to the whole."""
    kept = [index for index, operator in enumerate(trace.operators) if operator.phase == phase]
    places = {index: place for place, index in enumerate(kept)}
    runs = []
    for run in trace.runs:
        ends = (event.end for event in run.events if trace.operators[event.operator].phase == "prefill")
        cut = max(ends, default=run.start)
        start, end = (run.start, cut) if phase == "prefill" else (cut, run.end)
        events = [
            Event(places[e.operator], e.start, e.end, e.lane) for e in run.events if e.operator in places
        ]
        runs.append(replace(run, start=start, end=end, events=events))
    return replace(trace, operators=[trace.operators[index] for index in kept], runs=runs)


def phase_changes(change: Change, sides: Sides, are_alike: bool) -> list[PhaseChange]:
    """Needs the change's metrics. Unless the engines `are_alike`, their operators cannot be matched."""
    metrics = {metric.name: metric for metric in change.metrics or ()}
    changes = []
    for phase in PHASES:
        # A generator does not say how long its prompt is.
        if not (metric := metrics.get(phase) or metrics.get(TIME_OF[phase])):
            continue
        changes.append(found := PhaseChange(phase=phase, metric=metric.name))
        verdict = VERDICT_OF[metric.verdict]
        both = zip(sides.baseline.traces, sides.candidate.traces, strict=False)
        pairs = [(only_phase(old, phase), only_phase(new, phase)) for old, new in both if are_alike]
        pairs = [pair for pair in pairs if all(used_runs(trace) and trace.operators for trace in pair)]
        if pairs and verdict in ("slower", "faster"):
            parts = attribute([old for old, _ in pairs], [new for _, new in pairs])
            found.types, found.remainder, found.total = parts.types, parts.remainder, parts.total
            if parts.total.delta and (parts.total.delta > 0) == (verdict == "slower"):
                found.culprits = [row.type for row in _culprits(parts.types, parts.total)]
    return changes


def _culprits(types: Sequence[OperatorChange], total: OperatorChange) -> list[OperatorChange]:
    """A type that was only renamed gains all that its old name lost, and explains nothing."""
    shared = [row for row in types if row.baseline and row.candidate]
    net = sum(row.delta for row in types if row not in shared)
    return culprits_among(types if net / total.delta >= 0.5 else shared, total)
