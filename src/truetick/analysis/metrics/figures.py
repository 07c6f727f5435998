"""One side's metrics: a value from each process, and from those a figure with its interval."""

import math
from collections.abc import Sequence
from statistics import fmean, median

import numpy as np
from msgspec import UNSET

from truetick.analysis.intervals import ALPHA, FEWEST_PAIRS, mean_and_spread, sequential_half_width
from truetick.analysis.metrics.percentiles import percentile_ends
from truetick.analysis.samples.latency import interval_over_processes, median_interval
from truetick.analysis.samples.traffic import reached_rate, stretches_of
from truetick.catalog.metrics import LATENCY, METRICS, Metric
from truetick.results.clock import NS_PER_SECOND
from truetick.results.comparison import Side
from truetick.results.metrics import MetricValue
from truetick.results.readings import Process, pooled_samples, samples
from truetick.results.subject import Subject

#: Those that are statistics of the samples themselves, with the percentiles.
_OF_SAMPLES = (LATENCY, "mean", "throughput")


def comes_from_samples(name: str, side: Side) -> bool:
    """Under load, requests overlap or leave gaps, so their latency says nothing of the throughput."""
    return name in _OF_SAMPLES and not (name == "throughput" and stretches_of(side.processes))


def metrics_of(subject: Subject) -> dict[str, Metric]:
    """The catalog's, and the workload's own."""
    recorded = (subject.recorded or {}).items()
    return METRICS | {name: Metric(name, own.unit, own.better) for name, own in recorded}


def named(name: str, subject: Subject) -> MetricValue:
    """A record of that metric with no value yet."""
    metric = metrics_of(subject)[name]
    counts = "items" if name == "throughput" and subject.items else metric.counts
    unit = subject.clocks[0].unit if metric.unit is None else metric.unit
    is_rate = unit == "1/s" and name in METRICS
    return MetricValue(name=name, unit=unit, value=0, counts=counts if is_rate else UNSET)


def figures(side: Side, alpha: float = ALPHA) -> list[MetricValue]:
    return [found for name in metrics_of(side.subject) if (found := figure(name, side, alpha))]


def figure(name: str, side: Side, alpha: float = ALPHA) -> MetricValue | None:
    """None where the side has no reading of it."""
    metric = metrics_of(side.subject).get(name)
    if metric is None or not side.subject.clocks:
        return None
    is_of_samples = comes_from_samples(name, side) or metric.quantile
    found = _of_samples(name, metric, side, alpha) if is_of_samples else _of_values(name, metric, side, alpha)
    if found is None:
        return None
    record, (value, low, high) = named(name, side.subject), found
    record.value = float(value)
    record.low = None if low is None else float(min(low, value))
    record.high = None if high is None else float(max(high, value))
    return record


def values_of(name: str, side: Side) -> list[float | None]:
    """One for each process."""
    values = [_value(name, process, side.subject) for process in side.processes]
    known = [value for value in values if value is not None]
    if name == "score" and is_constant(known):
        return [known[0]] * len(values)  # Later processes were spared the work.
    if name == "memory" and known:
        # A forked process lacks the pages that only the runtime's import touched, so its own peak is too low.
        shares = values_of("model-memory", side)
        rests = [whole - share for whole, share in zip(values, shares, strict=True) if whole and share]
        forked = [rests[0] + share if rests and share else None for share in shares]
        return [whole or estimate for whole, estimate in zip(values, forked, strict=True)]
    return values


def is_constant(values: Sequence[float]) -> bool:
    """Enough processes gave just the same value to take it for exact."""
    return len(values) >= FEWEST_PAIRS and all(math.isclose(value, values[0]) for value in values)


def has_single_runs(side: Side) -> bool:
    """Percentiles of means would hide the slow runs."""
    return all(turn.batch == 1 and not turn.summarised for p in side.processes for turn in p.turns)


def rate_of(mean: float, side: Side) -> float | None:
    """Runs or items a second. Device time alone leaves out the launching, which such runs would pay."""
    is_held = any(turn.device and turn.device.held for process in side.processes for turn in process.turns)
    if is_held or mean <= 0 or side.subject.clocks[0].unit != "ns":
        return None
    return (side.subject.items or 1) * NS_PER_SECOND / mean


_Figure = tuple[float, float | None, float | None]


def _of_samples(name: str, metric: Metric, side: Side, alpha: float) -> _Figure | None:
    clocks = side.subject.clocks
    processes = [np.array(own) for p in side.processes if (own := pooled_samples(p.turns, clocks))]
    if not processes or (metric.quantile and not has_single_runs(side)):
        return None
    times, level = np.concatenate(processes), median_interval(side.processes, clocks, alpha)
    if name == LATENCY:
        ends = level.as_ratio()
        return float(np.median(times)), ends.low, ends.high
    if metric.quantile:
        value = float(np.quantile(times, metric.quantile))
        low, high = percentile_ends(processes, metric.quantile, alpha)
        # The slowest process so far need not be the slowest, so the doubt about their level is added.
        return value, _widened(value, low, level.half_width), _widened(value, high, level.half_width, 1)
    mean = float(times.mean())
    ends = interval_over_processes([float(own.mean()) for own in processes], alpha).as_ratio()
    if name == "mean":
        return mean, ends.low, ends.high
    rate, least, most = (time and rate_of(time, side) for time in (mean, ends.high, ends.low))
    return (rate, least, most) if rate else None


def _widened(value: float, end: float, by: float, direction: int = -1) -> float | None:
    if min(value, end) <= 0 or math.isinf(end) or by > 10:
        return None
    return value * math.exp(direction * math.hypot(math.log(end / value), by))


def _of_values(name: str, metric: Metric, side: Side, alpha: float) -> _Figure | None:
    values = [
        value
        for value, process in zip(values_of(name, side), side.processes, strict=True)
        if value is not None and not (process.forked and metric.needs_fresh_process)
    ]
    if not values:
        return None
    if metric.exact or is_constant(values):
        return values[0], values[0], values[0]
    value = float((metric.combine or (median if metric.needs_fresh_process else fmean))(values))
    if name == "throughput":  # As the summary has it: a mean of rates would favour the quick processes.
        value = (side.subject.items or 1) * reached_rate(stretches_of(side.processes))
    if min(values) > 0:
        ends = interval_over_processes(values, alpha).as_ratio()
        return value, ends.low, ends.high
    centre, spread = mean_and_spread(values)
    reach = sequential_half_width(len(values), spread, alpha=alpha)
    return (value, centre - reach, centre + reach) if math.isfinite(reach) else (value, None, None)


def _value(name: str, process: Process, subject: Subject) -> float | None:
    if name == "first-run" and process.get(name) is None:
        return next(iter(samples(process.first_run, subject.clocks)), None) if process.first_run else None
    if name == "throughput":
        stretches = stretches_of([process])
        return (subject.items or 1) * reached_rate(stretches) if stretches else None
    totals = [turn.totals[name] for turn in process.turns if name in turn.totals]
    if totals:
        return math.fsum(total for total, _ in totals) / sum(count for _, count in totals)
    return process.get(name)
