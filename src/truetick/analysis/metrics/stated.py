"""Compares the metrics of two files."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from truetick.analysis.intervals import ALPHA
from truetick.analysis.metrics.figures import metrics_of
from truetick.analysis.metrics.limits import gate_shift, hold_to_budget
from truetick.analysis.metrics.shifts import Shift, worse_by
from truetick.catalog.metrics import LATENCY, Metric
from truetick.results.gate import Gate
from truetick.results.measurement import Measurement
from truetick.results.metrics import Budget, MetricChange, MetricValue
from truetick.results.profile import Profile

AS_STATED = "This goes by the figures as they stand, and cannot allow for their noise."
_TOO_WIDE = "The files cannot settle this. Give truetick the workloads, or a --cmd with --times-from."


class FileMetrics(NamedTuple):
    figures: Mapping[str, MetricValue]
    #: Of those for which it is known which way is better.
    kinds: Mapping[str, Metric]
    #: Another tool wrote it. In truetick's own files, a missing interval means too few runs.
    is_foreign: bool

    @classmethod
    def of(cls, result: Measurement | Profile) -> "FileMetrics":
        summary = result.summary
        if isinstance(result, Measurement):
            figures = {metric.name: metric for metric in result.summary.all_metrics()}
            if LATENCY in figures:
                figures[LATENCY] = replace(figures[LATENCY], low=result.summary.low, high=result.summary.high)
        else:
            figures = {metric.name: metric for metric in summary.metrics or ()}
        return cls(figures, metrics_of(result.subject), result.subject.workload.kind == "file")

    def is_bare(self, name: str) -> bool:
        figure = self.figures[name]
        return self.is_foreign and figure.low is None and figure.high is None

    def budget(self, name: str, bound: str) -> Budget:
        figure, kind = self.figures[name], self.kinds[name]
        if self.is_bare(name):
            point = replace(figure, low=figure.value, high=figure.value)
            return replace(hold_to_budget(point, kind, bound, ALPHA), low=None, high=None, outlook=AS_STATED)
        budget = hold_to_budget(figure, kind, bound, ALPHA)
        return replace(budget, outlook=_TOO_WIDE) if budget.outcome == "undecided" else budget


def shared_names(old: FileMetrics, new: FileMetrics) -> list[str]:
    return [
        name
        for name, figure in new.figures.items()
        if name in old.figures and old.figures[name].shown_unit == figure.shown_unit
    ]


def stated_change(name: str, old: FileMetrics, new: FileMetrics, threshold: float) -> MetricChange:
    change = _shift(name, old, new, threshold).as_change()
    change.outlook = _TOO_WIDE if change.verdict == "undecided" else UNSET
    return change


def stated_gate(name: str, old: FileMetrics, new: FileMetrics, limit: float) -> Gate:
    shift = _shift(name, old, new, limit)
    gate = gate_shift(shift, limit, ALPHA)
    # Two times or rates often differ by noise alone, and nothing here says by how much.
    if old.is_bare(name) and new.is_bare(name) and shift.record.unit not in ("ns", "1/s"):
        is_past = shift.centre > shift.bar(limit) and not math.isclose(shift.centre, shift.bar(limit))
        return replace(gate, outcome="regressed" if is_past else "passed", outlook=AS_STATED)
    return replace(gate, outlook=_TOO_WIDE) if gate.outcome == "undecided" else gate


def _shift(name: str, old: FileMetrics, new: FileMetrics, threshold: float) -> Shift:
    """Its ends set one side's best against the other's worst, which is wider than their joint interval."""
    before, after = old.figures[name], new.figures[name]
    kind = new.kinds.get(name, Metric(name, after.unit))._replace(threshold=threshold)
    centre = worse_by(before.value, after.value, kind.better)
    low, high = -math.inf, math.inf
    if before.low and before.high and after.low and after.high:
        ends = worse_by(before.high, after.low, kind.better), worse_by(before.low, after.high, kind.better)
        low, high = min(*ends, centre), max(*ends, centre)
    return Shift(after, kind, before.value, after.value, centre, low, high, [])
