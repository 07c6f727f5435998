"""PyTorch's modules, which hold operators and each other."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from truetick.results.trace import Operator, Trace


def members_by_module(operators: Sequence[Operator]) -> dict[str, list[int]]:
    """The indices of the operators in each module, those of its submodules included."""
    members = defaultdict(list)
    for index, operator in enumerate(operators):
        parts = operator.module.split(".") if operator.module else []
        for depth in range(len(parts)):
            members[".".join(parts[: depth + 1])].append(index)
    return dict(members)


def alike_in_modules(
    baseline: Sequence[Trace], candidate: Sequence[Trace]
) -> tuple[Sequence[Trace], Sequence[Trace]]:
    """Where the sides share no module, as when only one has any, their operators are matched by type."""
    old, new = ({op.module for op in side[0].operators if op.module} for side in (baseline, candidate))
    if old & new or not (old or new):
        return baseline, candidate
    return list(map(_without_modules, baseline)), list(map(_without_modules, candidate))


def _without_modules(trace: Trace) -> Trace:
    if not any(operator.module for operator in trace.operators):
        return trace
    indices: dict[tuple[str, str | None], int] = {}
    operators: list[Operator] = []
    places = {}
    for index, operator in enumerate(trace.operators):
        if not operator.wrapper:
            places[index] = indices.setdefault((operator.type, operator.kernel), len(indices))
            if places[index] == len(operators):
                operators.append(replace(operator, name=operator.own_name, module=None, work=None))
    runs = [
        replace(
            run, events=[replace(e, operator=places[e.operator]) for e in run.events if e.operator in places]
        )
        for run in trace.runs
    ]
    return replace(trace, operators=operators, runs=runs)
