"""Compares two recordings that were not taken in turns, and claims no more than they support."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Literal, TypeVar

from msgspec.structs import replace

from truetick.analysis.compare.change import environment_differences
from truetick.analysis.compare.verdict import FEWEST_RUNS_FOR_SAME, tail_changed
from truetick.analysis.intervals import WIDEST, Interval, mean_and_spread, t_quantile
from truetick.analysis.operators.accounting import used_runs
from truetick.analysis.operators.explanation import explain, kernel_findings
from truetick.quantities import Unit, counted, format_percent, format_time
from truetick.results.comparison import Change, Estimate, Side, Verdict
from truetick.results.document import Finding

_Item = TypeVar("_Item")

FEWEST_BLOCKS = 3
_MOST_BLOCKS = 10
#: The extremes of this many runs enclose their median 98 times in 100.
_FEWEST_FOR_EXTREMES = 7


@dataclass(frozen=True)
class UnpairedSide:
    """What one recording says of the time of a run."""

    side: Side
    unit: Unit
    #: The median, or the mean where the file gives nothing else.
    level: float
    count: int
    #: Times, by process or else by stretch of the recording. Empty where the file kept none.
    blocks: list[Sequence[float]]
    #: The smallest difference that its numbers can show.
    step: float = 0
    extremes: tuple[float, float] | None = None


def in_blocks(items: Sequence[_Item], count: int = _MOST_BLOCKS) -> list[Sequence[_Item]]:
    """Neighbouring runs share the machine's mood, so a stretch of them is one piece of evidence."""
    count = min(count, len(items))
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]


def compare_unpaired(old: UnpairedSide, new: UnpairedSide, threshold: float) -> tuple[Change, list[Finding]]:
    limit, centre = math.log1p(threshold), math.log(new.level / old.level)
    typical, mean = _welch(old, new, "typical"), _welch(old, new, "mean")
    low, high = min(centre, typical.low), max(centre, typical.high)
    if not typical.bounded:
        low, high = _from_extremes(old, new)
    findings, usual = [_UNPAIRED], _estimate(centre, low, high)
    basis: Literal["typical", "mean"] = "typical"
    if tail_changed(typical, mean, threshold) and low <= limit and high >= -limit:
        message = (
            f"The mean changed by {math.expm1(mean.centre):+.1%} and the typical run by "
            f"{math.expm1(centre):+.1%}, so only some of the runs changed. `truetick show` draws each side."
        )
        findings.append(Finding("tail-changed", "warning", message))
        basis, centre, low, high = "mean", mean.centre, mean.low, mean.high
    # Samples cannot show how their process or moment differed, so all of the interval must clear the limit.
    verdict: Verdict = "slower" if low > limit else "faster" if high < -limit else "undecided"
    gain_in_doubt = verdict == "faster" and mean.centre > limit
    if gain_in_doubt:
        verdict = "undecided"
    within = -limit <= low and high <= limit
    if within and abs(mean.centre) <= limit and min(old.count, new.count) >= FEWEST_RUNS_FOR_SAME:
        verdict = "same"
    subjects = old.side.subject, new.side.subject
    estimate = _estimate(centre, low, high)
    medians = bool(old.blocks and new.blocks)
    change = Change(
        workload=subjects[1].workload.name,
        baseline=subjects[0].label,
        candidate=subjects[1].label,
        verdict=verdict,
        ratio=estimate.ratio,
        low=estimate.low,
        high=estimate.high,
        basis=basis,
        typical=usual if medians else None,
        mean=mean.as_ratio() if mean.bounded else None,
        threshold=threshold,
        unit=old.unit,
        baseline_median=old.level if medians else None,
        candidate_median=new.level if medians else None,
        differences=environment_differences(*subjects) if all(s.environment.python for s in subjects) else [],
    )
    _explain(change, old.side, new.side)
    if gain_in_doubt:
        change.outlook = (
            f"The typical run is faster, but the slowest runs got worse, so that the mean changed by "
            f"{math.expm1(mean.centre):+.1%}. `truetick show` draws each side."
        )
    elif verdict == "undecided":
        bounded = estimate.low is not None
        change.outlook = _outlook(old, new, bounded, within, threshold) + _largest_differences(change)
    return change, [*findings, *kernel_findings(change)]


def _estimate(centre: float, low: float, high: float) -> Estimate:
    bounded = math.isfinite(high - low)
    return Estimate(math.exp(centre), math.exp(low) if bounded else None, math.exp(high) if bounded else None)


_UNPAIRED = Finding(
    "unpaired",
    "warning",
    "The two files were recorded at different times. The interval covers only the noise within each file: "
    "a busier machine or another process can move a whole recording by tens of percent. To be sure that the "
    "change is the cause, give `truetick compare` the workloads themselves.",
)


def _welch(old: UnpairedSide, new: UnpairedSide, basis: str) -> Interval:
    centres, variances = [], []
    for side in (old, new):
        levels = [median(block) if basis == "typical" else fmean(block) for block in side.blocks]
        if len(levels) < FEWEST_BLOCKS or min(levels) <= 0:
            return Interval(0, math.inf)
        centre, spread = mean_and_spread([math.log(level) for level in levels])
        if basis == "mean":
            level, spread = mean_and_spread(levels)
            centre, spread = math.log(level), spread / level
        centres.append(centre)
        variances.append((spread**2 / len(levels), len(levels) - 1))
    variance = sum(part for part, _ in variances)
    degrees = variance**2 / sum(part**2 / free for part, free in variances) if variance > 1e-60 else 1
    rounding = (old.step / old.level + new.step / new.level) / 2
    half_width = max(t_quantile(max(1, int(degrees))) * variance**0.5, rounding)
    return Interval(centres[1] - centres[0], half_width if half_width < WIDEST else math.inf)


def _from_extremes(old: UnpairedSide, new: UnpairedSide) -> tuple[float, float]:
    if not (old.extremes and new.extremes) or min(old.count, new.count) < _FEWEST_FOR_EXTREMES:
        return -math.inf, math.inf
    if min(old.extremes[0], new.extremes[0]) <= 0:
        return -math.inf, math.inf
    return math.log(new.extremes[0] / old.extremes[1]), math.log(new.extremes[1] / old.extremes[0])


def _explain(change: Change, old: Side, new: Side) -> None:
    traces = [trace for side in (old, new) for trace in side.traces if trace.operators]
    if len(traces) < 2:
        return
    count = min(_MOST_BLOCKS, *(len(used_runs(trace)) for trace in traces))
    count = count if count >= FEWEST_BLOCKS else 1
    parts = [[replace(t, runs=list(runs)) for runs in in_blocks(used_runs(t), count)] for t in traces]
    explain(change, *parts)


def _outlook(old: UnpairedSide, new: UnpairedSide, bounded: bool, within: bool, threshold: float) -> str:
    fewest, limit = min(old, new, key=lambda side: side.count), format_percent(threshold)
    if not bounded:
        held = counted(fewest.count, "run") if fewest.blocks else "only a total or a summary"
        return (
            f"{fewest.side.subject.label} has {held}, which cannot show how much its runs vary. "
            "Record the times of ten or more runs on each side."
        )
    if within and fewest.count < FEWEST_RUNS_FOR_SAME:
        return (
            f"The typical run is within {limit}, but ruling out a change in the slowest runs needs "
            f"{FEWEST_RUNS_FOR_SAME} runs a side. Record more."
        )
    return f"These runs neither show nor rule out a change of over {limit}. Record more of them."


def _largest_differences(change: Change) -> str:
    rows = [
        f"{row.label} {'+' if row.delta > 0 else ''}{format_time(row.delta, change.unit)}"
        for row in change.operators[:3]
        if row.delta
    ]
    return f" The largest differences, which may be noise: {'; '.join(rows)}." if rows else ""
