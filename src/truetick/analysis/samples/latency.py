"""The statistics of a measurement."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import UNSET

from truetick.analysis.intervals import ALPHA, Interval, mean_and_spread, sequential_half_width
from truetick.analysis.samples.device import summarise_device
from truetick.analysis.samples.traffic import summarise_traffic
from truetick.results.clock import NS_PER_SECOND, Clock
from truetick.results.measurement import Latency, Mode
from truetick.results.readings import Process, clock_named, pooled_samples, timed_samples
from truetick.results.values import Array

_MOST_RESEMBLANCE = 0.8
_FEWEST_FOR_MODES = 60
_SMALLEST_MODE = 0.1
_NEAREST_MODES = math.log(1.15)


def summarise_latency(processes: Sequence[Process], clocks: list[Clock]) -> Latency | None:
    """None if there is no valid sample."""
    turns = [turn for process in processes for turn in process.turns]
    values = np.array(pooled_samples(turns, clocks))
    if not values.size:
        return None
    unit = clock_named(clocks, turns[0].clock).unit
    middle, p90, p99 = (float(value) for value in np.percentile(values, [50, 90, 99]))
    mean = float(values.mean())
    interval = median_interval(processes, clocks)
    first_runs = pooled_samples((p.first_run for p in processes if p.first_run), clocks)
    # Device time alone leaves out the launching, which back-to-back runs would pay.
    held = turns[0].device and turns[0].device.held
    loads = [p.load_ns for p in processes if p.load_ns is not None and not p.forked]
    traffic = summarise_traffic(processes)
    back_to_back = NS_PER_SECOND / mean if unit == "ns" and mean > 0 and not held else None
    return Latency(
        unit=unit,
        count=values.size,
        median=middle,
        mean=mean,
        min=float(values.min()),
        max=float(values.max()),
        low=min(middle, math.exp(interval.low)) if interval.bounded else None,
        high=max(middle, math.exp(interval.high)) if interval.bounded else None,
        p90=p90,
        p99=p99,
        throughput=traffic.reached if traffic else back_to_back,
        batch=max(turn.batch for turn in turns),
        processes=max(1, sum(1 for process in processes if process.first_run and process.turns)),
        first_run=float(np.median(first_runs)) if first_runs else None,
        load=float(np.median(loads)) if loads else None,
        peak_memory=max(filter(None, (process.peak_memory for process in processes)), default=None),
        modes=two_modes(values),
        device=summarise_device(turns),
        traffic=traffic or UNSET,
    )


def median_interval(processes: Sequence[Process], clocks: list[Clock], alpha: float = ALPHA) -> Interval:
    """From one median for each process: runs within a process share its luck."""
    timed = [times for process in processes if (times := pooled_samples(process.turns, clocks))]
    return interval_over_processes([float(np.median(times)) for times in timed], alpha)


def interval_over_processes(values: Sequence[float], alpha: float) -> Interval:
    """In logarithms, from one value for each process in the order in which they ran."""
    if not values or min(values) <= 0:
        return Interval(0, math.inf)
    logs = np.log(values)
    centre, spread = mean_and_spread(logs.tolist())
    # While the machine wanders, neighbouring processes resemble each other and count for less.
    resemblance = float((logs[1:] - centre) @ (logs[:-1] - centre)) / (logs.size * spread**2) if spread else 0
    resemblance = min(max(resemblance, 0), _MOST_RESEMBLANCE)
    spread *= math.sqrt((1 + resemblance) / (1 - resemblance))
    return Interval(centre, sequential_half_width(logs.size, spread, alpha=alpha))


def two_modes(values: Array) -> list[Mode]:
    """Both groups, if a split leaves two large ones that are well apart, with few samples between them."""
    logs = np.sort(np.log(values[values > 0]))
    count = logs.size
    if count < _FEWEST_FOR_MODES:
        return []
    # Otsu's split, with the extremes pulled in so that a few spikes do not claim a group.
    clipped = np.clip(logs, *np.percentile(logs, [2, 98]))
    sizes = np.arange(1, count)
    split = 1 + int(np.argmax(np.cumsum(clipped - clipped.mean())[:-1] ** 2 / (sizes * (count - sizes))))
    centres = float(np.median(logs[:split])), float(np.median(logs[split:]))
    gap = centres[1] - centres[0]
    if min(split, count - split) < _SMALLEST_MODE * count or gap < _NEAREST_MODES:
        return []
    fast, valley, slow = (np.count_nonzero(abs(logs - at) < gap / 6) for at in np.linspace(*centres, 3))
    if valley > min(fast, slow) / 4:
        return []
    return [Mode(math.exp(centres[0]), split / count), Mode(math.exp(centres[1]), 1 - split / count)]


def level_of(processes: Sequence[Process], clocks: list[Clock]) -> float | None:
    """The median of all samples."""
    values = timed_samples(processes, clocks)
    return float(np.median(values)) if values else None
