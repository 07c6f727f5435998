"""Whether times have settled: within each process (warm-up), and over the whole measurement (heat)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from truetick.analysis.intervals import sequential_half_width
from truetick.quantities import Unit, format_time
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.readings import Process, pooled_samples

_STILL_FALLING = 0.97
#: Drifts smaller than this are within what a healthy machine does.
_DRIFT = 1.1
_BLOCKS = 10
#: Kendall's tau over the blocks. A machine's random wandering is seldom this one-sided.
_ONE_SIDED = 0.85
_FEWEST_PROCESSES = 4
#: A swing counts if it is this many times the usual step from one process to the next, and not trifling.
_BEYOND_STEPS, _LEAST_SWING = 3.5, 0.01


@dataclass(frozen=True)
class Drift:
    early: float
    late: float
    #: It starts again in each process, so it belongs to the workload rather than the machine.
    within_process: bool


def has_settled(levels: Sequence[float]) -> bool:
    """The last third of the warm-up set no clearly better time than what came before."""
    recent = max(1, len(levels) // 3)
    return len(levels) > recent and min(levels[-recent:]) >= _STILL_FALLING * min(levels[:-recent])


def find_drift(processes: Sequence[Process], clocks: list[Clock], input_sets: int = 1) -> Drift | None:
    timed = [times for process in processes if (times := pooled_samples(process.turns, clocks))]
    rounds = [_whole_rounds(times, input_sets) for times in timed]
    fresh = sum(1 for process in processes if process.first_run) > 1
    return (_drift_within(rounds) if fresh else None) or _drift_across([t for times in rounds for t in times])


def _whole_rounds(times: list[float], input_sets: int) -> list[float]:
    """Inputs differ in cost, so only the means of rounds through all of them can be held together."""
    whole = len(times) - len(times) % input_sets
    return list(np.reshape(times[:whole], (-1, input_sets)).mean(axis=1))


def _drift_within(timed: list[list[float]]) -> Drift | None:
    ends = [
        (float(np.median(times[: len(times) // 4])), float(np.median(times[-(len(times) // 4) :])))
        for times in timed
        if len(times) >= 8
    ]
    falling = all(early > _DRIFT * late for early, late in ends)
    rising = all(late > _DRIFT * early for early, late in ends)
    if len(ends) < _FEWEST_PROCESSES or not (falling or rising):
        return None
    early, late = np.median(ends, axis=0)
    return Drift(float(early), float(late), within_process=True)


def _drift_across(times: list[float]) -> Drift | None:
    if len(times) < 2 * _BLOCKS:
        return None
    levels = [float(np.median(block)) for block in np.array_split(times, _BLOCKS)]
    early, late = levels[0], levels[-1]
    if max(early, late) < _DRIFT * min(early, late):
        return None
    # Steps too small to matter count for neither direction, so that a drift that levels off is found too.
    least = abs(late - early) / 10
    steps = [np.sign(b - a) for a, b in combinations(levels, 2) if abs(b - a) > least]
    if len(steps) < 2 * _BLOCKS or abs(sum(steps)) < _ONE_SIDED * len(steps):
        return None
    return Drift(early, late, within_process=False)


def drift_finding(drift: Drift, unit: Unit, celsius: Sequence[float] = ()) -> Finding:
    early, late = format_time(drift.early, unit), format_time(drift.late, unit)
    where = "In every process" if drift.within_process else "Over the measurement"
    heat = f", while the machine went from {celsius[0]:.0f} to {celsius[-1]:.0f} °C" if celsius else ""
    if drift.late < drift.early:
        cause = (
            "The workload was still warming up, or other programs were finishing. Measure for longer with "
            "--min-time."
        )
    elif drift.within_process:
        cause = "The likely cause is state that grows with each run. Reset that state with --before-each."
    else:
        cause = (
            "The likely cause is heat or a growing load on the machine. Use --min-time to see where the "
            "latency levels off."
        )
    message = (
        f"{where}, runs went from {early} at first (burst) to {late} at the end (sustained){heat}. {cause}"
    )
    return Finding("no-steady-state", "warning", message)


def wandering_findings(processes: Sequence[Process], clocks: list[Clock], input_sets: int) -> list[Finding]:
    """A process's own bias ends with it, while the machine's speed carries over into the next one."""
    timed = [_whole_rounds(pooled_samples(process.turns, clocks), input_sets) for process in processes]
    halves = [[np.median(half) for half in np.array_split(times, 2)] for times in timed if len(times) > 1]
    if len(halves) < _FEWEST_PROCESSES or np.min(halves) <= 0:
        return []
    levels = np.log(halves)
    step = math.sqrt(np.mean((levels[1:, 0] - levels[:-1, 1]) ** 2))
    stretches = [block.mean() for block in np.array_split(levels.ravel(), min(_BLOCKS, len(halves)))]
    swing, steady = max(stretches) - min(stretches), sequential_half_width(len(halves), step / math.sqrt(2))
    if swing <= max(steady, _BEYOND_STEPS * step, _LEAST_SWING):
        return []
    fast, slow = (format_time(math.exp(level), clocks[0].unit) for level in (min(stretches), max(stretches)))
    message = (
        f"The machine's speed drifted by {math.expm1(swing):.1%} during the measurement, between {fast} and "
        f"{slow} a run, so a later measurement may fall outside the interval. To tell whether something "
        "changed, use `truetick compare`, in which the drift cancels."
    )
    return [Finding("machine-drift", "warning", message)]
