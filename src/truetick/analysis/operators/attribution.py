"""Divides the difference between two sides among their operators, with an interval for each."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from truetick.analysis.intervals import student_interval
from truetick.analysis.operators.accounting import used_runs
from truetick.analysis.operators.matching import match_operators
from truetick.analysis.operators.modules import alike_in_modules, members_by_module
from truetick.analysis.operators.naming import stable_names
from truetick.analysis.operators.run_account import account_for
from truetick.results.comparison import Difference, OperatorChange
from truetick.results.trace import Operator, Trace
from truetick.results.values import Array

_TRIM = 0.2


@dataclass(frozen=True)
class Attribution:
    """The operators and the remainder sum to the total, and so do the types and the remainder."""

    operators: list[OperatorChange]
    types: list[OperatorChange]
    remainder: OperatorChange
    total: OperatorChange
    modules: list[OperatorChange]


class _SideTimes:
    """`times[process, operator]`, with the remainder as the last column."""

    def __init__(self, traces: Sequence[Trace], trim: float) -> None:
        columns: dict[str, int] = {}
        self.operators: list[Operator] = []
        places = []
        for trace in traces:
            names = stable_names([operator.name for operator in trace.operators])
            for name, operator in zip(names, trace.operators, strict=True):
                if columns.setdefault(name, len(columns)) == len(self.operators):
                    self.operators.append(operator)
            places.append([*(columns[name] for name in names), -1])
        self.stable = [replace(op, name=name) for op, name in zip(self.operators, columns, strict=True)]
        self.times = np.zeros((len(traces), len(columns) + 1))
        for row, (trace, place) in enumerate(zip(traces, places, strict=True)):
            self.times[row, place] = _typical_times(trace, trim)

    def heaviest(self, indices: list[int]) -> Operator | None:
        return self.operators[max(indices, key=lambda i: self.times[:, i].sum())] if indices else None


def _typical_times(trace: Trace, trim: float) -> Array:
    accounts = [account_for([run], len(trace.operators)) for run in used_runs(trace)]
    ticks = np.sort([[*account.own, account.unattributed - account.overlap] for account in accounts], axis=0)
    cut = min(round(trim * len(ticks)), (len(ticks) - 1) // 2)
    per_tick = trace.clock.to_unit(10**9) / 10**9
    return np.asarray(ticks[cut : len(ticks) - cut].mean(axis=0) * per_tick)


def attribute(baseline: Sequence[Trace], candidate: Sequence[Trace], by_mean: bool = False) -> Attribution:
    """Trace i of each side was taken in turns with the other's. `by_mean` keeps the slow runs in."""
    old, new = (
        _SideTimes(traces, 0 if by_mean else _TRIM) for traces in alike_in_modules(baseline, candidate)
    )
    # The machine's speed differs from pair to pair, for both sides alike. That is no operator's doing.
    speed = np.sqrt(np.maximum(old.times.sum(axis=1) * new.times.sum(axis=1), 1))
    for side in (old, new):
        side.times *= (np.median(speed) / speed)[:, None]

    def change(name: str, kind: str, before: list[int], after: list[int]) -> OperatorChange:
        times = old.times[:, before].sum(axis=1), new.times[:, after].sum(axis=1)
        interval = student_interval((times[1] - times[0]).tolist())
        return OperatorChange(
            name=name,
            type=kind,
            delta=interval.centre,
            low=interval.low if interval.bounded else None,
            high=interval.high if interval.bounded else None,
            baseline=float(times[0].mean()),
            candidate=float(times[1].mean()),
        )

    operators = []
    by_type = defaultdict(list)
    all_grew = new.times.sum() > old.times.sum()
    for match in match_operators(old.stable, new.stable):
        leads = old.heaviest(match.baseline), new.heaviest(match.candidate)
        grew = new.times[:, match.candidate].sum() > old.times[:, match.baseline].sum()
        surplus = len(match.baseline) - len(match.candidate)
        lead = _named_after(leads, surplus, grew)
        row = change(lead.own_name, lead.type, match.baseline, match.candidate)
        members = [old.operators[i] for i in match.baseline], [new.operators[i] for i in match.candidate]
        row.baseline_nodes, row.candidate_nodes = ([operator.name for operator in side] for side in members)
        row.differences = _differences(members, leads)
        row.module, row.phase = lead.module, lead.phase
        operators.append(row)
        # Filed by its own direction, one replacement would become a type that gained and another that lost.
        by_type[_named_after(leads, surplus, all_grew).type].append((match, row))

    types = []
    for kind, found in by_type.items():
        before = [index for match, _ in found for index in match.baseline]
        after = [index for match, _ in found for index in match.candidate]
        types.append(change(kind, kind, before, after))
        types[-1].baseline_nodes = [name for _, row in found for name in row.baseline_nodes]
        types[-1].candidate_nodes = [name for _, row in found for name in row.candidate_nodes]
        types[-1].differences = max((row for _, row in found), key=lambda row: abs(row.delta)).differences
    everything = [list(range(side.times.shape[1])) for side in (old, new)]
    inside = members_by_module(old.operators), members_by_module(new.operators)
    modules = [
        change(path, "module", inside[0].get(path, []), inside[1].get(path, []))
        for path in inside[0] | inside[1]
    ]
    return Attribution(
        sorted(operators, key=lambda row: -abs(row.delta)),
        sorted(types, key=lambda row: -abs(row.delta)),
        change("outside operators", "", [-1], [-1]),
        change("profiled run", "", *everything),
        sorted(modules, key=lambda row: -abs(row.delta)),
    )


def _named_after(leads: tuple[Operator | None, Operator | None], surplus: int, grew: bool) -> Operator:
    """The slower side's. But a fused operator, such as LayerNormalization, names the work best."""
    lead = leads[surplus > 0 if abs(surplus) > 2 else int(grew)] or leads[0] or leads[1]
    assert lead
    return lead


def _differences(
    members: tuple[list[Operator], list[Operator]], leads: tuple[Operator | None, Operator | None]
) -> list[Difference]:
    old, new = (Counter(operator.type for operator in side) for side in members)
    differences = [Difference("operators", _type_counts(old), _type_counts(new))] if old != new else []
    if leads[0] and leads[1]:
        for what in ("kernel", "provider", "dtype"):
            before, after = getattr(leads[0], what), getattr(leads[1], what)
            if before and after and before != after:
                differences.append(Difference(what, before, after))
    return differences


def _type_counts(types: Counter[str]) -> str | None:
    return " + ".join(name if count == 1 else f"{count} {name}" for name, count in types.items()) or None
