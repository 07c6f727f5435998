"""Holds what the sides did in turns against what each did in a plain loop."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from truetick.analysis.compare.rounds import duration, own_times
from truetick.results.clock import Clock
from truetick.results.readings import Series

#: A run that takes this many times the median is a stall.
_STALL = 2.5
#: The median of this many runs in a row follows the machine's speed, and not the odd slow run.
_NEIGHBOURS = 20
#: The median of a run and three on each side follows even a sudden change of speed.
_NEAREST = 7
#: What the speed of a shared machine often moves by between two moments.
_MACHINE_SWING = 0.1
#: A gap that both sides have leaves their ratio right, and matters only to the times that are reported.
_SHARED_GAP = 0.15
_WAITS = 0.02
#: One stall in this many runs is part of the tail, which the long run looks at, and no sign of waiting.
_RARE = 15


@dataclass(frozen=True)
class Conduct:
    """How one side spent some turns. Times are of one run."""

    median: float
    mean: float
    #: Asleep or blocked, and waiting for a core. None where that is not known.
    idle: float | None
    queued: float | None
    #: Those waits could not be taken off its times, as with several threads.
    keeps_waits: bool
    #: The share of the time by which stalls outlast the median.
    stalls: float
    #: The same, with the share by which the other runs outlast their neighbours.
    tail: float
    #: The share by which runs outlast their nearest neighbours, leaving out the one that does so most.
    #: It is sharper than `tail`, but blind to four or more slow runs in a row.
    spikes: float
    #: What a single stall among many runs adds to each.
    lone_stall: float = 0

    @property
    def steady_idle(self) -> float:
        return max(0, (self.idle or 0) - self.lone_stall)

    @property
    def waits(self) -> bool:
        return self.steady_idle > _WAITS * self.mean


@dataclass(frozen=True)
class Gap:
    """In a plain loop a side was slower, waited for more or lost its core for longer than turns showed."""

    kind: Literal["time", "idle", "queued"]
    #: 0 for the baseline and 1 for the candidate. It may be that the other side was quicker instead.
    side: int


def conduct_in(turns: Sequence[Series], clocks: list[Clock]) -> Conduct | None:
    timed = [(own_times(turn, clocks), turn) for turn in turns]
    times = [time for each, _ in timed for time in each]
    if not times or median(times) <= 0:
        return None

    def for_each_run(totals: list[int | None]) -> float | None:
        known = [(total, len(each) * t.batch) for total, (each, t) in zip(totals, timed, strict=True)]
        known = [(total, runs) for total, runs in known if total is not None and runs]
        return sum(total or 0 for total, _ in known) / sum(runs for _, runs in known) if known else None

    middle, total = median(times), math.fsum(times)
    stalls = [time - middle for time in times if time > _STALL * middle]
    usual = [[time for time in each if time <= _STALL * middle] for each, _ in timed]
    return Conduct(
        median=middle,
        mean=total / len(times),
        idle=for_each_run([turn.idle_ns for turn in turns]),
        queued=for_each_run([turn.queued_ns if turn.waited_ns is None else turn.waited_ns for turn in turns]),
        keeps_waits=any(turn.waited_ns is None and turn.queued_ns is not None for turn in turns),
        stalls=sum(stalls) / total,
        tail=max(0, sum(stalls) + _beyond_neighbours(usual)) / total,
        spikes=_beyond_nearest(times) / total,
        lone_stall=stalls[0] / len(times) if len(stalls) == 1 and len(times) >= _RARE else 0,
    )


def _beyond_neighbours(turns: Sequence[list[float]]) -> float:
    groups: list[list[float]] = [[]]
    for times in turns:
        if len(groups[-1]) >= _NEIGHBOURS:
            groups.append([])
        groups[-1] += times
    return sum(math.fsum(group) - len(group) * median(group) for group in groups if group)


def _beyond_nearest(times: list[float]) -> float:
    windows = sliding_window_view(np.pad(times, _NEAREST // 2, mode="reflect"), _NEAREST)
    excess = times - np.median(windows, axis=1)
    return max(0, float(excess.sum() - excess.max()))


def background_share(turns: Sequence[Series], clocks: list[Clock]) -> float:
    """The CPU time of other threads and helpers, over the time that the turns took."""
    return sum(turn.background_ns or 0 for turn in turns) / (sum(duration(t, clocks) for t in turns) or 1)


def gaps_between(loops: Sequence[Conduct], turns: Sequence[Conduct], threshold: float) -> set[Gap]:
    """Each has the baseline's and the candidate's. One gap may be chance: only one that recurs is not."""
    both = list(zip(loops, turns, strict=True))
    times = [math.log(loop.median / turn.median) for loop, turn in both]
    shares = [(loop.queued or 0) / (loop.mean + (loop.queued or 0)) for loop in loops]
    return {
        *(Gap("time", side) for side in _ahead(times, max(_MACHINE_SWING, tolerance_for(turns, threshold)))),
        *(Gap("idle", side) for side in idle_gaps(loops, turns, threshold)),
        # Other programs take the core from both sides alike.
        *(Gap("queued", side) for side in _ahead(shares, max(_MACHINE_SWING, threshold), math.inf)),
    }


def idle_gaps(loops: Sequence[Conduct], turns: Sequence[Conduct], threshold: float) -> list[int]:
    """The sides that waited more in a loop than in turns. The machine's speed is no part of this."""
    excess = []
    for loop, turn in zip(loops, turns, strict=True):
        if loop.idle is None or turn.idle is None:
            return []
        excess.append(max(0, loop.steady_idle - turn.idle) / loop.mean)
    return _ahead(excess, tolerance_for(turns, threshold))


def tolerance_for(sides: Sequence[Conduct], threshold: float) -> float:
    """A gap under this neither changes a verdict nor matters beside the change."""
    return max(_WAITS, threshold, abs(math.log(sides[1].median / sides[0].median)) / 10)


def _ahead(values: Sequence[float], apart: float, outright: float = _SHARED_GAP) -> list[int]:
    return [side for side in (0, 1) if values[side] - values[1 - side] > apart or values[side] > outright]
