"""Reads a long run for what the short lives of other processes cannot show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import median
from typing import Literal

from truetick.analysis.compare.gaps import Conduct, background_share, conduct_in, idle_gaps
from truetick.analysis.compare.rounds import own_times
from truetick.analysis.compare.verdict import MEAN_REACH, Pair, summarise_pair
from truetick.quantities import Unit, counted, format_bytes, format_time
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.method import LongRun
from truetick.results.readings import Series

#: The most that a shared machine's own speed swings by.
_MACHINE_FACTOR = 2.5
#: With fewer rounds, their own spread says too little of a pair's error.
_FEWEST_ROUNDS = 5
_CROWDED = 0.05
#: One core's speed seldom moves this far from the other's for a whole loop.
_SLOW_STRETCH = 0.15
#: In each half of a long run. Allocators and caches grow too, but mostly at first.
_LEAK_SHARE, _LEAK_BYTES = 0.02, 2**21

#: `slows` and `gains` are the candidate's, against the baseline. With `both-slow` their ratio holds.
#: `stalls` are slow runs that only the loop had, and `timed-stalls` ones that turns have too many of.
#: `pauses` are stalls that sleep or may wait for another thread, or such a thread's work itself.
Sign = Literal["slows", "gains", "both-slow", "waits", "stalls", "pauses", "timed-stalls"]


@dataclass(frozen=True)
class Life:
    """One process: its turns, then a plain loop, then turns again."""

    young: list[Series]
    loop: list[Series]
    old: list[Series]
    #: The turns of all its side's processes, which the verdict rests on.
    judged: list[Series]
    clocks: list[Clock]


def sign_in(lives: Sequence[Life], threshold: float, spread: float) -> Sign | None:
    """`spread` is that between pairs. A sign may be chance, until fresh processes repeat it."""
    clocks = [life.clocks for life in lives]
    young = summarise_pair(lives[0].young, lives[1].young, clocks)
    old = summarise_pair(lives[0].old, lives[1].old, clocks)
    before = _conducts([life.young for life in lives], clocks)
    after = _conducts([life.old for life in lives], clocks)
    loops = _conducts([life.loop for life in lives], clocks)
    judged = _conducts([life.judged for life in lives], clocks)
    if not (young and old and before and after and loops and judged):
        return None
    rounds = min(len(turns) for life in lives for turns in (life.young, life.old))
    if _has_moved(young, old, threshold, spread if rounds < _FEWEST_ROUNDS else 0):
        return "slows" if old.typical > young.typical else "gains"
    if all(map(_has_slowed, before, after)):
        return "both-slow"
    if _has_unseen_background(lives, threshold):
        return "pauses"
    # The verdict rests on young turns, so what only later ones saw is still missing from it.
    if sign := _missed_tail(loops, judged, threshold):
        return sign
    all_turns = _conducts([[*life.young, *life.old] for life in lives], clocks)
    if _has_timed_stalls(loops, all_turns, threshold):
        return "timed-stalls"
    if idle_gaps(loops, before, threshold):
        return "waits"
    least = max(_SLOW_STRETCH, threshold, abs(young.typical) / 4)
    return "stalls" if _one_sided_slowdown(loops, before) > least else None


def _conducts(turns: Sequence[Sequence[Series]], clocks: Sequence[list[Clock]]) -> list[Conduct]:
    conducts = [conduct for each in zip(turns, clocks, strict=True) if (conduct := conduct_in(*each))]
    return conducts if len(conducts) == len(turns) else []


def _has_moved(young: Pair, old: Pair, threshold: float, spread: float) -> bool:
    # The ratio of two different kernels moves with the state of the machine.
    chance = max(3 * math.hypot(young.error, old.error), 3 * spread, abs(young.typical) / 4)
    return abs(old.typical - young.typical) > max(math.log1p(threshold), chance)


def _has_slowed(young: Conduct, old: Conduct) -> bool:
    """By more than the machine can account for, which changes only the time spent computing."""
    idle = min(young.steady_idle, young.median)
    return not _is_crowded(old) and old.median > 1.25 * idle + _MACHINE_FACTOR * (young.median - idle)


def _is_crowded(conduct: Conduct) -> bool:
    return _queued_share(conduct) > _CROWDED


def _queued_share(conduct: Conduct) -> float:
    return (conduct.queued or 0) / conduct.mean


def _has_unseen_background(lives: Sequence[Life], threshold: float) -> bool:
    """Unlike slow runs, another thread's CPU time cannot be mistaken for the machine's noise."""
    in_loops = [background_share(life.loop, life.clocks) for life in lives]
    in_turns = [background_share(life.judged, life.clocks) for life in lives]
    return _side_with_more(in_loops, in_turns, _least_gap(threshold) / 2) is not None


def _missed_tail(loops: Sequence[Conduct], turns: Sequence[Conduct], threshold: float) -> Sign | None:
    # Waits for a core that are still in the times look like slow runs. Those of one side alone are its own.
    shared = min(max(map(_queued_share, each)) for each in zip(loops, turns, strict=True))
    doubt = shared if any(conduct.keeps_waits for conduct in loops) else 0
    least = _least_gap(threshold)
    # The machine's swings hardly show in spikes, so a smaller gap in them counts.
    for share, gap in ((attrgetter("tail"), least), (attrgetter("spikes"), least / 2)):
        side = _side_with_more([*map(share, loops)], [*map(share, turns)], gap + doubt)
        if side is not None:
            loop, turn = loops[side], turns[side]
            slept = (loop.idle or 0) - (turn.idle or 0) > (share(loop) - share(turn)) * loop.mean / 2
            return "pauses" if slept or loop.keeps_waits else "stalls"
    return None


def _has_timed_stalls(loops: Sequence[Conduct], turns: Sequence[Conduct], threshold: float) -> bool:
    # Taking a long wait off a loop's slowest runs levels its stalls too.
    if any(map(_is_crowded, [*loops, *turns])):
        return False
    side = _side_with_more([c.stalls for c in turns], [c.stalls for c in loops], _least_gap(threshold))
    return side is not None


def _one_sided_slowdown(loops: Sequence[Conduct], turns: Sequence[Conduct]) -> float:
    """As a log ratio. It shows a slow stretch so long that its runs are no tail among their neighbours."""
    slowed = [math.log(loop.mean / turn.mean) for loop, turn in zip(loops, turns, strict=True)]
    return min(max(slowed), abs(slowed[1] - slowed[0]))


def _least_gap(threshold: float) -> float:
    return MEAN_REACH * max(threshold, 0.02)


def _side_with_more(these: Sequence[float], those: Sequence[float], least: float) -> int | None:
    """The side whose share is far larger in `these`, when the other's is not."""
    gaps = [this - that for this, that in zip(these, those, strict=True)]
    side = max((0, 1), key=lambda side: abs(gaps[side]))
    return side if gaps[side] - gaps[1 - side] >= least and these[side] >= 1.5 * those[side] else None


def first_and_last_tenth(loop: Sequence[Series], clocks: list[Clock]) -> list[float]:
    """Their medians."""
    tenth = max(1, len(loop) // 10)
    parts = (
        [time for turn in part for time in own_times(turn, clocks)] for part in (loop[:tenth], loop[-tenth:])
    )
    return [median(times or [0]) for times in parts]


def leak_findings(label: str, run: LongRun) -> list[Finding]:
    rises = [later - earlier for earlier, later in zip(run.memory, run.memory[1:], strict=False)]
    if not rises or min(rises) < max(_LEAK_BYTES, _LEAK_SHARE * run.memory[0]):
        return []
    message = (
        f"The memory of {label} grew from {format_bytes(run.memory[0])} to {format_bytes(run.memory[-1])} "
        f"over {counted(run.runs, 'run')}, and was still growing in the second half. That is a leak, "
        "or a cache that is not yet full. A longer --soak shows whether it levels off."
    )
    return [Finding("drifts-with-age", "warning", message)]


def slowdown_findings(label: str, run: LongRun, loop: Sequence[Series], clocks: list[Clock]) -> list[Finding]:
    """For a process that had no other beside it, and so can only be held against its own start."""
    tenth = max(1, len(loop) // 10)
    ends = _conducts([loop[:tenth], loop[-tenth:]], [clocks, clocks])
    if not (ends and _has_slowed(*ends)):
        return []
    message = (
        f"{label} gets slower the longer it runs: {growth_of(run, clocks[0].unit)} over "
        f"{counted(run.runs, 'run')} in one process. The result is for fresh processes. Look for state "
        "that grows with each call."
    )
    return [Finding("drifts-with-age", "warning", message)]


def growth_of(run: LongRun, unit: Unit) -> str:
    return f"a run went from {format_time(run.early, unit)} to {format_time(run.late, unit)}"
