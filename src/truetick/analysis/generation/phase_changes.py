"""Explains a comparison of language models phase by phase."""

from collections.abc import Sequence

from truetick.analysis.generation.phases import only_phase
from truetick.analysis.operators.accounting import used_runs
from truetick.analysis.operators.attribution import attribute
from truetick.analysis.operators.explanation import culprits_among
from truetick.results.comparison import VERDICT_OF, Change, OperatorChange, PhaseChange, Sides
from truetick.results.metrics import PHASES, TIME_OF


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
