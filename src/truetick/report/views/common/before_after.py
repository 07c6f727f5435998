"""Both sides of a change on a page: their figures side by side, and their charts."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from truetick.analysis.compare.change import compared_times
from truetick.analysis.compare.verdict import summarise_pair
from truetick.analysis.metrics import figure
from truetick.analysis.samples.latency import two_modes
from truetick.report.blocks import Block, Table
from truetick.report.charts import Charts, Distribution, Intervals
from truetick.report.numbers import Cell, Number, Scale, amount
from truetick.report.parts import samples_of
from truetick.report.views.common.shorthand import notes
from truetick.results.comparison import Change, Sides

_FEWEST_FOR_P99 = 100
_COSTS = ("load", "memory")


def before_and_after(change: Change, sides: Sides, label: str) -> Iterator[Block]:
    """`label` is the change, as the headline writes it."""
    times = compared_times(sides) if change.pairs else [*map(samples_of, (sides.baseline, sides.candidate))]
    series = (
        list(zip((change.baseline, change.candidate), times, strict=True)) if times and all(times) else []
    )
    scale = Scale(change.baseline_median or 0, change.unit)
    yield Charts([*([Distribution(series, change.unit)] if series else []), _intervals(change, sides, label)])
    yield from notes(_two_groups(name, each, scale) for name, each in series)
    if rows := [*_latencies(change, sides, times, scale), *_costs(change, sides)]:
        caption = "These figures have no intervals, so a small difference may be noise."
        if change.pairs:
            caption += (
                " The headline compares runs that were next to each other in time, so it can differ from "
                "the change in the medians."
            )
        yield Table(["", "before", "after"], rows, "lrr", title="Before and after", caption=caption)


def _latencies(
    change: Change, sides: Sides, times: Sequence[Sequence[float]], scale: Scale
) -> Iterator[list[Cell]]:
    if change.baseline_median is not None and change.candidate_median is not None:
        medians = change.baseline_median, change.candidate_median
        yield ["median (p50) latency", *(Number(time, scale.alone) for time in medians)]
    processes = *sides.baseline.processes, *sides.candidate.processes
    # The mean of a batch hides its slow runs.
    is_batched = any(turn.batch > 1 for process in processes for turn in process.turns)
    if min(map(len, times), default=0) >= _FEWEST_FOR_P99 and not is_batched:
        yield ["p99 latency", *(Number(float(np.percentile(each, 99)), scale.alone) for each in times)]


def _costs(change: Change, sides: Sides) -> Iterator[list[Cell]]:
    # A profiler's buffers would count as the workload's memory.
    plain = [[p for p in side.processes if not p.traced_turns] for side in (sides.baseline, sides.candidate)]
    judged = {metric.name for metric in change.metrics or ()}
    for name in _COSTS:
        old, new = (figure(name, processes) for processes in plain)
        if old and new and old.value and new.value and name not in judged:
            yield [old.label, amount(old.value, old.unit), amount(new.value, new.unit)]


def _two_groups(name: str, times: Sequence[float], scale: Scale) -> str:
    groups = " and ".join(f"{m.share:.0%} near {scale.alone(m.median)}" for m in two_modes(np.array(times)))
    cause = "Either the machine or the workload alternates between two speeds."
    return f"The runs of {name} fall into two groups: {groups}. {cause}" if groups else ""


def _intervals(change: Change, sides: Sides, label: str) -> Intervals:
    old, new = sides.baseline, sides.candidate
    both = zip(old.processes, new.processes, strict=False) if change.pairs else ()
    clocks = old.subject.clocks, new.subject.clocks
    pairs = (summarise_pair(first.turns, second.turns, clocks) for first, second in both)
    return Intervals(
        change,
        label,
        confidence=change.confidence,
        pairs=[math.exp(pair.typical) for pair in pairs if pair],
        threshold=change.threshold,
        limit=change.gate.limit if change.gate and not change.gate.metric else None,
    )
