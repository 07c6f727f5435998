"""Times live processes under load. A side that was stopped mid-queue would stall, so each stretch drains."""

import random
from collections.abc import Sequence

from truetick.measure.side import LiveProcess
from truetick.measure.traffic.demand import Demand

#: A process serves about this many, so that a stall which comes every few hundred requests is met.
_REQUESTS_IN_A_PROCESS = 1000
_REQUESTS_IN_A_PAIR = 500
_SHORTEST_SECONDS = 0.1
#: Shorter stretches would be mostly their start.
_FEWEST_IN_A_STRETCH = 50
_MOST_ROUNDS = 10


def serve_alone(
    live: LiveProcess, most_seconds: float, least_seconds: float, runs: int | None, seed: int
) -> None:
    """One unbroken stretch."""
    demand = _demand(live)
    wanted = max(least_seconds, _REQUESTS_IN_A_PROCESS / demand.pace, demand.seconds_to_settle())
    live.serve(demand.stretch(runs or demand.requests_in(min(wanted, most_seconds)), seed))


def take_stretches(
    running: Sequence[LiveProcess], most_seconds: float, runs: int | None, seed: int, order: random.Random
) -> None:
    """Rounds in which each side serves one stretch, in random order. `most_seconds` is for each side."""
    demands = [_demand(live) for live in running]
    slowest = min(demand.pace for demand in demands)
    one = max(_SHORTEST_SECONDS, _FEWEST_IN_A_STRETCH / slowest, *(d.seconds_to_settle() for d in demands))
    seconds = min(most_seconds, max(4 * one, _REQUESTS_IN_A_PAIR / slowest))
    # A side that runs alone cannot know how many rounds the other will have.
    rounds = max(1, min(int(seconds / one), _MOST_ROUNDS)) if running[1:] and not runs else 1
    chance, sent = random.Random(seed), 0
    for _ in range(rounds):
        counts = [runs or demand.requests_in(seconds / rounds) for demand in demands]
        if len({demand.rate for demand in demands}) == 1 and demands[0].rate:
            counts = [min(counts)] * len(counts)
        arrivals = chance.getrandbits(32)
        for index in order.sample(range(len(running)), len(running)):
            running[index].serve(demands[index].stretch(counts[index], arrivals, sent))
        sent += counts[0]


def _demand(live: LiveProcess) -> Demand:
    """Beside a side under load, one without is a single client."""
    side = live.side
    side.demand = side.demand or Demand(None, 1, side.pace.cost)
    return side.demand
