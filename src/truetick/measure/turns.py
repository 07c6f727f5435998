"""The three schedules on which live processes are timed: in turns, at once, or each in a plain loop."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from truetick.analysis.generation.replies import with_token_totals
from truetick.measure.side import LiveProcess
from truetick.measure.warmup import Pace
from truetick.targets.interfaces import Turn

#: Short enough that neighbouring turns meet the same machine.
_TURN_SECONDS = 0.004
#: Sides whose speeds are within this factor get equal turns and batches, since a shorter turn reads about 1%
#: slower. It is wide because on a busy machine one side's first estimate can be twice too long.
_ALIKE = 4
_MOST_TRACED_RUNS_IN_A_TURN = 10
#: The clock of runs that shared a core with the other side's. It stops while a run waits for the core.
_OWN_CLOCK = "own time"


@dataclass(frozen=True)
class TurnLimits:
    """Turns go on until `seconds` have passed, or with `runs` until each side has just that many."""

    seconds: float = 0
    runs: int | None = None
    fewest_rounds: int = 1
    most_rounds: int | None = None
    #: About the least in a turn.
    runs_a_turn: int = 1

    def wants_more(self, rounds: int, runs: int, seconds: float) -> bool:
        if self.runs is not None:
            return runs < self.runs
        return rounds != self.most_rounds and (rounds < self.fewest_rounds or seconds < self.seconds)


def share_a_core(running: Sequence[LiveProcess]) -> None:
    """Cores differ, from moment to moment, so single-threaded sides are better compared on one."""
    if all(live.side.pace.single_threaded for live in running):
        core = running[0].record.core = running[0].runner.pin(None)
        for live in running[1:] if core is not None else ():
            live.record.core = live.runner.pin(core)


def match_batches(running: Sequence[LiveProcess]) -> None:
    """The median of larger batches is nearer the mean, so sides of similar speed need equal ones."""
    paces = [live.side.pace for live in running]
    batch = max(pace.batch for pace in paces)
    alike = max(pace.cost for pace in paces) < _ALIKE * min(pace.cost for pace in paces)
    if alike and all(live.side.loaded.can_batch for live in running):
        for pace in paces:
            pace.batch = batch


def round_seconds(paces: Sequence[Pace]) -> float:
    """The least that one round takes."""
    trip = max(pace.round_trip for pace in paces)
    return sum(max(pace.cost, trip) + pace.round_trip for pace in paces)


def take_turns(
    running: Sequence[LiveProcess], limits: TurnLimits, order: random.Random, traced: bool = False
) -> None:
    """Rounds in which each side has one turn, in random order."""
    now = running[0].side.launcher.now
    began = now()
    sides = [live.side for live in running]
    slowest = max(sides, key=lambda side: side.pace.cost)
    input_sets = max(side.loaded.input_sets for side in sides)
    # Equal turns also give equal inputs, and an exact count of runs.
    equal = input_sets > 1 or limits.runs is not None
    equal = equal or slowest.pace.cost < _ALIKE * min(side.pace.cost for side in sides)
    seconds = max(
        _TURN_SECONDS,
        (limits.runs_a_turn > 1) * limits.runs_a_turn * slowest.pace.cost,
        *(side.pace.round_trip for side in sides),
    )
    first_input = order.randrange(input_sets)
    rounds = runs_done = 0
    while limits.wants_more(rounds, runs_done, now() - began):
        # Turns of one length would always put a slow run that comes regularly into the lead-in, or never.
        stretch = order.uniform(0.5, 1.5)
        turns = []
        for side in sides:
            model = slowest if equal else side
            lead_in = model.lead_in()
            runs = max(model.pace.samples_in(stretch * seconds), 1 + (lead_in > 0 and stretch > 1))
            if traced:
                runs, lead_in = min(runs, _MOST_TRACED_RUNS_IN_A_TURN), min(lead_in, 2)
            runs = runs if limits.runs is None else min(runs, limits.runs - runs_done)
            turns.append(
                Turn(runs, side.pace.batch, lead_in, (first_input + runs_done - lead_in) % input_sets)
            )
        for index in order.sample(range(len(running)), len(running)):
            running[index].take(turns[index])
        latest = [live.record.turns for live in running if live.record.turns and not traced]
        # As with the latency, waits for a core come off both sides or neither.
        if len(latest) > 1 and all(own[-1].waited_ns is not None for own in latest):
            for own in latest:
                own[-1] = with_token_totals(own[-1], without_waits=True)
        rounds += 1
        runs_done += turns[0].runs


def run_together(running: Sequence[LiveProcess], limits: TurnLimits, order: random.Random) -> None:
    """Rounds of one run a side, both at once on their shared core.

    The system then alternates them every few milliseconds, as turns do for short runs.
    """
    now = running[0].side.launcher.now
    began, rounds = now(), 0
    input_sets = max(live.side.loaded.input_sets for live in running)
    first_input = order.randrange(input_sets)
    while limits.wants_more(rounds, rounds, now() - began):
        turn = Turn(1, first_input=(first_input + rounds) % input_sets)
        for live in order.sample(running, len(running)):
            live.runner.begin(turn)
        # Until it is asked for its reply, the side that ends first only waits.
        for live in running:
            live.take(turn)
            _leave_out_the_wait(live)
        rounds += 1


def _leave_out_the_wait(live: LiveProcess) -> None:
    turns, subject = live.record.turns, live.side.subject
    if all(clock.name != _OWN_CLOCK for clock in subject.clocks):
        subject.clocks = [*subject.clocks, replace(subject.clocks[0], name=_OWN_CLOCK)]
    end = turns[-1].ends[0] - (turns[-1].waited_ns or 0)
    turns[-1] = replace(turns[-1], clock=_OWN_CLOCK, ends=[end], waited_ns=None)
    turns[-1] = with_token_totals(turns[-1], without_waits=True)


def run_in_a_loop(live: LiveProcess, runs: int, first_input: int = 0) -> None:
    """One unbroken turn. Its first quarter is not counted: it uses up whatever a pause has stored."""
    side = live.side
    lead_in = max(1, runs // 3)
    live.take(Turn(runs, side.pace.batch, lead_in, (first_input - lead_in) % side.loaded.input_sets))
