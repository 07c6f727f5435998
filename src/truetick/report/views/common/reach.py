"""How a result was measured, and what it did not look at."""

import math
from collections.abc import Iterator

from truetick.quantities import Unit, counted, format_bytes
from truetick.report.numbers import Scale, format_change
from truetick.results.comparison import Change
from truetick.results.method import LongRun

#: Medians whose ratio is off by less, or by under a third of the change, tell the same story.
_NEAR = math.log(1.05)


def medians_note(change: Change) -> str:
    """Where the two medians seem to contradict the headline."""
    old, new = change.baseline_median, change.candidate_median
    if not (old and new and change.pairs and change.mean) or (change.low or 0) <= new / old <= (
        change.high or 0
    ):
        return ""
    if abs(math.log(new / old / change.ratio)) < max(_NEAR, abs(math.log(change.ratio)) / 3):
        return ""
    if change.basis == "mean":
        return "The headline compares the means, because the medians miss a change in the slowest runs."
    return (
        f"The medians differ by {format_change(new / old)} and the means by "
        f"{format_change(change.mean.ratio)}. Trust the headline, which compares runs that were next to "
        "each other in time: a median of all runs can jump when some runs are much slower than the rest."
    )


def method_notes(change: Change) -> Iterator[str]:
    if not change.method:
        return
    if change.method.schedule == "together":
        yield "Baseline and candidate ran at once on one core, and each was timed only while it had the core."
    if change.long_runs and change.method.aged:
        yield f"Each process did {_extent(change.long_runs)} without a break before it was timed."
    elif change.long_runs:
        yield (
            "To look for ageing (a slowdown that grows as a process runs), one process of each side did "
            f"{_extent(change.long_runs)} without a break."
        )
    if change.verdict != "undecided" and change.pairs and not change.shared_process:
        # With that share of slow processes, every pair misses them one time in twenty.
        share = 1 - 0.05 ** (1 / change.pairs)
        yield (
            f"{counted(change.pairs, 'pair')} can miss a slowdown that appears in under {share:.0%} of "
            "freshly started processes."
        )


def growth_lines(change: Change) -> Iterator[str]:
    for label, run in zip((change.baseline, change.candidate), change.long_runs or (), strict=False):
        if run.is_soak:
            yield f"{label}: {growth(run, change.unit)}"


def growth(run: LongRun, unit: Unit) -> str:
    scale = Scale(run.early, unit)
    times = f"latency went from {scale.alone(run.early)} to {scale.alone(run.late)}"
    sizes = [format_bytes(size) for size in run.memory]
    memory = f", and memory from {sizes[0]} to {sizes[-1]}" if sizes else ""
    return f"Over {counted(run.runs, 'run')} in {run.seconds:.1f} s, {times}{memory}."


def _extent(runs: list[LongRun]) -> str:
    shorter = min(runs, key=lambda run: run.runs)
    return f"{counted(shorter.runs, 'run')} ({shorter.seconds:.1f} s)"
