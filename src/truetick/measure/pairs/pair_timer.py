"""Times the live processes of one pair, by the method that the comparison has come to."""

import random
from collections.abc import Sequence

from msgspec.structs import replace

from truetick.analysis.compare.ageing import Life
from truetick.analysis.compare.pair_lengths import PairLengths
from truetick.analysis.compare.verdict import FEWEST_RUNS_FOR_SAME, summarise_pair
from truetick.measure.long_run import Age, can_overlap, run_long
from truetick.measure.pairs.self_check import LOOP_SECONDS, Scheduler
from truetick.measure.side import LiveProcess, checking
from truetick.measure.turns import (
    TurnLimits,
    round_seconds,
    run_in_a_loop,
    run_together,
    share_a_core,
    take_turns,
)
from truetick.measure.warmup import SLOW_RUN_SECONDS
from truetick.results.method import LongRun, Method
from truetick.results.readings import Series

#: A verdict seldom takes fewer, so the runs that `same` needs are spread over this many.
USUAL_PAIRS = 5
_PAIRS_FOR_A_TAIL = 8
_REQUESTS_A_PAIR = 2
#: In shorter turns, much of the time and many of the slow runs would go to the lead-in.
_RUNS_A_TURN_FOR_A_TAIL = 6
_GLANCE_SECONDS = 0.05
_TRACED_PAIRS = 4
_TRACE_SECONDS = 0.05
_MOST_TRACED_ROUNDS = 12


class PairTimer:
    """`running` has both sides, baseline first, or under the schedule `alone` one of them."""

    def __init__(
        self, lengths: PairLengths, age: Age, order: random.Random, method: Method, runs_wanted: int = 0
    ) -> None:
        self.method = method
        #: What a verdict on the slow runs takes of each side, where one is sought.
        self.runs_wanted = runs_wanted
        self._lengths, self._age, self._order = lengths, age, order
        #: The runs and first input of the side that was alone first, for the other to repeat.
        self._inputs: tuple[int, int] | None = None

    @property
    def schedule(self) -> Scheduler:
        return run_together if self.method.schedule == "together" else take_turns

    def time(self, running: Sequence[LiveProcess], seconds_left: float, runs: int | None) -> None:
        lengths, now = self._lengths, running[0].side.launcher.now
        began, paces = now(), [live.side.pace for live in running]
        # Leaves time for the other pairs that a verdict needs.
        available = seconds_left / max(1, USUAL_PAIRS - len(lengths.pairs)) - lengths.startups[-1]
        rounds = 3 if lengths.clearly_different() else FEWEST_RUNS_FOR_SAME // USUAL_PAIRS
        round_cost = round_seconds(paces)
        if running[0].side.subject.generation and round_cost >= SLOW_RUN_SECONDS:
            # A request is already the sum of many steps, so the time is better spent on more pairs.
            rounds = min(rounds, _REQUESTS_A_PAIR)
        rounds = max(1, int(min(rounds, available / round_cost)))
        for_a_tail = self.runs_wanted / _PAIRS_FOR_A_TAIL * sum(pace.cost for pace in paces)
        planned = min(max(lengths.planned(), for_a_tail), available)
        runs_a_turn = _RUNS_A_TURN_FOR_A_TAIL if for_a_tail and running[0].side.lead_in() else 1
        if self.method.long:
            planned = len(paces) * max(map(self._age.seconds_at, paces))
        if self.method.schedule == "alone":
            seconds = max(planned, min(LOOP_SECONDS, available))
            self._time_alone(running[0], runs or max(rounds, paces[0].samples_in(seconds)))
            return
        self.schedule(running, TurnLimits(planned, runs, rounds, None, runs_a_turn), self._order)
        # A pair that met a noisy moment goes on, rather than widen the interval for all the others.
        end, step = began + min(lengths.longest(), available), max(planned / 2, round_cost)
        clocks = [live.side.subject.clocks for live in running]
        while runs is None and now() + step < end:
            pair = summarise_pair(running[0].record.turns, running[1].record.turns, clocks)
            if pair is None or lengths.is_sharp(pair):
                return
            self.schedule(running, TurnLimits(step), self._order)

    def glance(self, running: Sequence[LiveProcess]) -> None:
        if self.method.schedule == "alone":
            self._time_alone(running[0], running[0].side.pace.samples_in(_GLANCE_SECONDS))
        else:
            take_turns(running, TurnLimits(_GLANCE_SECONDS), self._order)

    def age(self, running: Sequence[LiveProcess]) -> list[LongRun]:
        """Before the processes share a core."""
        aged = [run for _, run in run_long(running, self._age, can_overlap(running))]
        for live, run in zip(running, aged, strict=True):
            if live.side.subject.clocks[0].unit == "ns" and run.late:
                live.side.pace.cost = max(live.side.pace.cost, run.late / 1e9)
        return aged

    def look_at_age(self, running: Sequence[LiveProcess], may_overlap: bool) -> list[tuple[Life, LongRun]]:
        """After the timed turns: a long run, and then as many turns again."""
        at_once = may_overlap and can_overlap(running)
        pinned = at_once and running[0].record.core is not None
        for live in running if pinned else ():
            live.runner.unpin()
        loops = run_long(running, self._age, at_once)
        if pinned:
            share_a_core(running)
        young = running[0].record.turns

        def time_again() -> None:
            if self.method.schedule == "alone":
                self._time_alone(running[0], max(1, len(young[0].ends) - young[0].lead_in))
                return
            is_slow = max(live.side.pace.cost for live in running) >= SLOW_RUN_SECONDS
            limits = TurnLimits(self._lengths.planned(), None, min(len(young), 3 if is_slow else 8))
            self.schedule(running, limits, self._order)

        return [
            (Life(live.record.turns, loop, old, _all_turns(live), live.side.subject.clocks), run)
            for live, (loop, run), old in zip(running, loops, checking(running, time_again), strict=True)
        ]

    def trace(self, running: Sequence[LiveProcess], deadline: float) -> None:
        cost = sum(live.side.pace.cost for live in running)
        wanted = 3 if cost > SLOW_RUN_SECONDS else _TRACED_PAIRS
        if len(running[0].side.traces) >= wanted or running[0].side.launcher.now() + 3 * cost > deadline:
            return
        for live in running:
            live.start_trace()
        limits = TurnLimits(_TRACE_SECONDS, None, 1 if cost > SLOW_RUN_SECONDS else 3, _MOST_TRACED_ROUNDS)
        take_turns(running, limits, self._order, traced=True)
        for live in running:
            live.finish_trace()

    def begin_pair(self) -> None:
        self._inputs = None

    def _time_alone(self, live: LiveProcess, runs: int) -> None:
        input_sets = live.side.loaded.input_sets
        if input_sets > 1:
            self._inputs = self._inputs or (runs, self._order.randrange(input_sets))
        run_in_a_loop(live, *self._inputs or (runs, 0))
        # Nothing is taken off: whatever it waited for, it would wait for in a user's loop too.
        turn = live.record.turns[-1]
        if turn.waited_ns is not None:
            live.record.turns[-1] = replace(turn, waited_ns=None, queued_ns=turn.waited_ns)


def _all_turns(live: LiveProcess) -> list[Series]:
    return [turn for process in live.side.processes for turn in process.turns]
