"""The metrics of which a process gives one value. A pair gives one log ratio, as it does for latency."""

import math
from collections.abc import Sequence
from statistics import median

from truetick.analysis.intervals import Interval, mean_and_spread, sequential_half_width
from truetick.catalog.metrics import METRICS
from truetick.results.comparison import Sides
from truetick.results.gate import Gate
from truetick.results.metrics import MetricChange, MetricValue
from truetick.results.readings import Process


def figure(name: str, processes: Sequence[Process]) -> MetricValue | None:
    metric = METRICS[name]
    values = [value for process in processes if (value := process.get(name)) is not None]
    if not values:
        return None
    return MetricValue(
        name, metric.unit or "", metric.combine(values) if metric.combine else float(median(values))
    )


def metric_change(name: str, sides: Sides, alpha: float) -> MetricChange | None:
    """None for one that is never judged, or that no pair has a ratio of."""
    metric, processes = METRICS[name], (sides.baseline.processes, sides.candidate.processes)
    old, new = (figure(name, side) for side in processes)
    pairs = ((a.get(name) or 0, b.get(name) or 0) for a, b in zip(*processes, strict=False))
    ratios = [math.log(b / a) for a, b in pairs if a > 0 and b > 0]
    if not (metric.threshold and old and new and ratios):
        return None
    limit, (centre, spread) = math.log1p(metric.threshold), mean_and_spread(ratios)
    interval = Interval(centre, sequential_half_width(len(ratios), spread, 2 * limit, alpha))
    estimate = interval.as_ratio()
    change = MetricChange(
        name, old.unit, old.value, new.value, estimate.ratio, estimate.low, estimate.high, "undecided"
    )
    if interval.within(limit):
        change.verdict = "same"
    elif interval.excludes(0):
        change.verdict = "worse" if (centre > 0) == (metric.better == "lower") else "better"
    return change


def gate_metric(name: str, sides: Sides, limit: float, alpha: float) -> Gate:
    gate = Gate(
        outcome="undecided", limit=limit, ratio=1, low=None, high=None, confidence=1 - alpha, metric=name
    )
    change = metric_change(name, sides, alpha)
    if change is None:
        gate.outlook = f"The sides gave no {METRICS[name].label} above zero to compare."
        return gate
    gate.ratio, gate.low, gate.high = change.ratio, change.low, change.high
    sign = 1 if METRICS[name].better == "lower" else -1
    worse_by = [sign * (end - 1) for end in (change.low, change.high) if end]
    if worse_by and not min(worse_by) <= limit < max(worse_by):
        gate.outcome = "regressed" if min(worse_by) > limit else "passed"
    else:
        gate.outlook = "The change could be under the limit, or over it. Try a longer --max-time."
    return gate
