"""Finds out whether taking turns is safe for a workload: the truth is what each side does in a plain loop."""

import math
import random
from collections import Counter
from collections.abc import Callable, Sequence

from truetick.analysis.compare.gaps import Conduct, Gap, conduct_in, gaps_between
from truetick.analysis.compare.verdict import summarise_pair
from truetick.analysis.intervals import mean_and_spread, sequential_half_width
from truetick.measure.side import NO_LEAD_IN_SECONDS, LiveProcess, checking
from truetick.measure.turns import TurnLimits, run_in_a_loop, take_turns
from truetick.measure.warmup import SLOW_RUN_SECONDS
from truetick.quantities import format_time
from truetick.results.readings import Series

#: Work that waits may be fed from a buffer, which takes a longer loop to empty.
LOOP_SECONDS, _COMPUTING_LOOP_SECONDS = 0.3, 0.05
#: How many times in a row a gap must show. Idle time is steady, and the others move with the machine.
_REPEATS = {"idle": 3, "time": 5, "queued": 7}
#: Sides that differ by more are told apart easily in turns.
_CLOSE = 1.5

Scheduler = Callable[[Sequence[LiveProcess], TurnLimits, random.Random], None]


def why_unsafe(
    running: Sequence[LiveProcess],
    schedule: Scheduler,
    threshold: float,
    order: random.Random,
    deadline: float,
) -> str | None:
    """The evidence that `schedule` misleads, as a clause. It starts from what the processes have done."""
    loops = _conducts(running, [live.record.warmup[len(live.record.warmup) // 2 :] for live in running])
    turns = _conducts(running, [live.record.turns for live in running])
    if not (loops and turns):
        return None
    is_slow = max(live.side.pace.cost for live in running) >= SLOW_RUN_SECONDS
    may_wait = any(map(_may_wait, [*running, *running], [*loops, *turns]))
    # The warm-up was a plain loop, and for work that only computes it is enough.
    streaks = Counter(gaps_between(loops, turns, threshold))
    must_look = may_wait and not is_slow
    seconds = LOOP_SECONDS if may_wait else _COMPUTING_LOOP_SECONDS
    while (streaks or must_look) and running[0].side.launcher.now() < deadline:
        loops, turns = _try_both(running, schedule, seconds, order)
        gaps = gaps_between(loops, turns, threshold) if loops and turns else set()
        streaks = Counter({gap: streaks[gap] + 1 for gap in gaps if must_look or streaks[gap]})
        must_look = False
        for gap in sorted(streaks, key=lambda gap: (gap.kind, gap.side)):
            if streaks[gap] >= _REPEATS[gap.kind]:
                return _evidence(gap, running, loops, turns)
    return None


def suits_running_together(running: Sequence[LiveProcess]) -> bool:
    """Long runs of like length that only compute, on one thread. Turns cannot cut those short enough."""
    costs = [live.side.pace.cost for live in running]
    loops = _conducts(running, [live.record.warmup[-1:] for live in running])
    return (
        NO_LEAD_IN_SECONDS <= min(costs) <= max(costs) < _CLOSE * min(costs)
        and all(live.runner.can_overlap and live.record.core is not None for live in running)
        and bool(loops)
        and not any(loop.waits for loop in loops)
    )


class SharingCheck:
    """Sides that run at once share the core's caches. Plain turns show whether that changes their ratio."""

    def __init__(self, threshold: float) -> None:
        self._limit = math.log1p(threshold)
        self._shifts: list[float] = []

    def fails_on(self, running: Sequence[LiveProcess], order: random.Random) -> bool:
        clocks = [live.side.subject.clocks for live in running]
        together = summarise_pair(running[0].record.turns, running[1].record.turns, clocks)
        # Most come early, to be ahead of a verdict.
        rounds = TurnLimits(fewest_rounds=2 if len(self._shifts) < 6 else 1)
        for first, second in zip(*checking(running, lambda: take_turns(running, rounds, order)), strict=True):
            if together and (plain := summarise_pair([first], [second], clocks)):
                self._shifts.append(plain.typical - together.typical)
        shift, spread = mean_and_spread(self._shifts or [0])
        return abs(shift) > max(self._limit / 2, sequential_half_width(len(self._shifts), spread))


def _try_both(
    running: Sequence[LiveProcess], schedule: Scheduler, seconds: float, order: random.Random
) -> tuple[list[Conduct], list[Conduct]]:
    cost = max(live.side.pace.cost for live in running)
    fewest = 1 if cost >= SLOW_RUN_SECONDS else 3
    input_sets = running[0].side.loaded.input_sets
    first_input = order.randrange(input_sets)

    def loop() -> None:
        for live in order.sample(running, len(running)):
            # Inputs differ in cost, so both sides must get the same ones.
            runs = round(seconds / cost) if input_sets > 1 else live.side.pace.samples_in(seconds)
            run_in_a_loop(live, max(fewest, runs), first_input)

    loops = checking(running, loop)
    turns = checking(running, lambda: schedule(running, TurnLimits(seconds, None, fewest), order))
    return _conducts(running, loops), _conducts(running, turns)


def _conducts(running: Sequence[LiveProcess], turns: Sequence[Sequence[Series]]) -> list[Conduct]:
    conducts = [conduct_in(each, live.side.subject.clocks) for live, each in zip(running, turns, strict=True)]
    return [conduct for conduct in conducts if conduct] if all(conducts) else []


def _may_wait(live: LiveProcess, conduct: Conduct) -> bool:
    return conduct.waits or (conduct.idle is None and live.side.runs_code)


def _evidence(gap: Gap, running: Sequence[LiveProcess], loops: list[Conduct], turns: list[Conduct]) -> str:
    subject = running[gap.side].side.subject
    if gap.kind == "queued":
        wait = format_time(loops[gap.side].queued or 0)
        return f"{subject.label} waits {wait} for a core in each run, far longer than the other side does"
    side = max((0, 1), key=lambda side: abs(math.log(loops[side].mean / turns[side].mean)))
    loop, turn = (format_time(each[side].mean, subject.clocks[0].unit) for each in (loops, turns))
    cause = " (its waiting passed while the other side ran)" if gap.kind == "idle" else ""
    label = running[side].side.subject.label
    return f"a run of {label} took {loop} in a plain loop, but {turn} when the sides alternated{cause}"
