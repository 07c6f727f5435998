"""Both sides of a change on a page: their charts."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from truetick.analysis.compare.change import compared_times
from truetick.analysis.compare.verdict import summarise_pair
from truetick.analysis.samples.latency import two_modes
from truetick.report.blocks import Block
from truetick.report.charts import Charts, Distribution, Intervals
from truetick.report.numbers import Scale
from truetick.report.parts import samples_of
from truetick.report.views.common.shorthand import notes
from truetick.results.comparison import Change, Sides


def before_and_after(change: Change, sides: Sides, label: str) -> Iterator[Block]:
    """`label` is the change, as the headline writes it."""
    times = compared_times(sides) if change.pairs else [*map(samples_of, (sides.baseline, sides.candidate))]
    series = (
        list(zip((change.baseline, change.candidate), times, strict=True)) if times and all(times) else []
    )
    scale = Scale(change.baseline_median or 0, change.unit)
    yield Charts([*([Distribution(series, change.unit)] if series else []), _intervals(change, sides, label)])
    yield from notes(_two_groups(name, each, scale) for name, each in series)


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
