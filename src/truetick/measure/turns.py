"""Lets live processes take turns."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from truetick.measure.side import Launch
from truetick.measure.warmup import Pace
from truetick.targets.interfaces import Turn

#: Short enough that neighbouring turns meet the same machine.
_TURN_SECONDS = 0.004
#: Sides that are nearer than this factor get identical turns.
_ALIKE = 2
_MOST_TRACED_RUNS_IN_A_TURN = 10


@dataclass(frozen=True)
class Quota:
    """Turns go on until `seconds` have passed, or with `runs` until each side has just that many."""

    seconds: float = 0
    runs: int | None = None
    fewest_rounds: int = 1
    most_rounds: int | None = None


def share_a_core(launches: Sequence[Launch]) -> None:
    """Cores differ, from moment to moment, so single-threaded sides are better compared on one."""
    if all(launch.contender.pace.single_threaded for launch in launches):
        core = launches[0].process.core = launches[0].runner.pin(None)
        for launch in launches[1:] if core is not None else ():
            launch.process.core = launch.runner.pin(core)


def match_batches(launches: Sequence[Launch]) -> None:
    """The median of larger batches is nearer the mean, so sides of similar speed need equal ones."""
    paces = [launch.contender.pace for launch in launches]
    batch = max(pace.batch for pace in paces)
    alike = max(pace.cost for pace in paces) < 4 * min(pace.cost for pace in paces)
    if alike and all(launch.contender.loaded.can_batch for launch in launches):
        for pace in paces:
            pace.batch = batch


def round_seconds(paces: Sequence[Pace]) -> float:
    """The least that one round takes."""
    trip = max(pace.round_trip for pace in paces)
    return sum(max(pace.cost, trip) + pace.round_trip for pace in paces)


def take_turns(launches: Sequence[Launch], quota: Quota, order: random.Random, traced: bool = False) -> None:
    """Rounds in which each side has one turn, in random order."""
    now = launches[0].contender.launcher.now
    deadline = now() + quota.seconds
    contenders = [launch.contender for launch in launches]
    slowest = max(contenders, key=lambda contender: contender.pace.cost)
    input_sets = max(contender.loaded.input_sets for contender in contenders)
    # Equal turns also give equal inputs, and an exact count of runs.
    equal = input_sets > 1 or quota.runs is not None
    equal = equal or slowest.pace.cost < _ALIKE * min(contender.pace.cost for contender in contenders)
    seconds = max(_TURN_SECONDS, *(contender.pace.round_trip for contender in contenders))
    first_input = order.randrange(input_sets)
    rounds = runs_done = 0
    while rounds != quota.most_rounds and (
        rounds < quota.fewest_rounds or now() < deadline if quota.runs is None else runs_done < quota.runs
    ):
        # Turns of one length would always put a slow run that comes regularly into the lead-in, or never.
        stretch = order.uniform(0.5, 1.5)
        turns = []
        for contender in contenders:
            model = slowest if equal else contender
            lead_in = model.lead_in()
            runs = max(model.pace.samples_in(stretch * seconds), 1 + (lead_in > 0 and stretch > 1))
            if traced:
                runs, lead_in = min(runs, _MOST_TRACED_RUNS_IN_A_TURN), min(lead_in, 2)
            runs = runs if quota.runs is None else min(runs, quota.runs - runs_done)
            turns.append(
                Turn(runs, contender.pace.batch, lead_in, (first_input + runs_done - lead_in) % input_sets)
            )
        for index in order.sample(range(len(launches)), len(launches)):
            launches[index].take(turns[index])
        rounds += 1
        runs_done += turns[0].runs
