"""Which operators allocate more or less than they did."""

from collections.abc import Sequence

from msgspec import UNSET, UnsetType

from truetick.results.comparison import Allocation, MemoryExplanation, OperatorChange
from truetick.results.trace import OperatorMemory, Trace


def explain_memory(
    matched: Sequence[OperatorChange], baseline: Trace, candidate: Trace
) -> MemoryExplanation | UnsetType:
    """`matched` says which nodes of the two sides belong together."""
    old, new = ({o.name: o.memory for o in trace.operators if o.memory} for trace in (baseline, candidate))
    if not (old and new):
        return UNSET
    rows = [
        Allocation(row.label, row.type, _sum(old, row.baseline_nodes), _sum(new, row.candidate_nodes))
        for row in matched
    ]
    fullest = max(candidate.operators, key=lambda operator: operator.memory.in_use if operator.memory else -1)
    most = (max(memory.in_use for memory in side.values()) for side in (old, new))
    firsts = (next(iter(side.values())) for side in (old, new))
    return MemoryExplanation(
        peak=Allocation(fullest.name, fullest.type, *most),
        at_start=Allocation("", "", *(first.in_use - first.allocated for first in firsts)),
        operators=sorted((row for row in rows if row.delta), key=lambda row: -abs(row.delta)),
    )


def _sum(side: dict[str, OperatorMemory], nodes: Sequence[str]) -> int:
    return sum(max(0, side[node].allocated) for node in nodes if node in side)
