"""Experiments on a board's counter, each long enough that the link's delay does not decide it."""

import math
import time
from dataclasses import dataclass

from truetick.analysis.samples.counters import unwrap
from truetick.targets.mcu.agent import Agent, Burst

#: An RC oscillator may be off by this much, and is not misdeclared.
RATE_TOLERANCE = 0.03
#: A delay of the link is seldom longer than this, and not several times in a row.
LONGEST_DELAY = 0.2
#: A probe this long can clear a counter. One of `_LONG_PROBE` seconds counts against it.
_SHORT_PROBE, _LONG_PROBE = 0.3, 1.0
_STRIKES = 3
_MOST_GROWTH = 16
_LARGEST_BATCH = 2**31


@dataclass(frozen=True)
class Rate:
    """One stretch of time, in seconds by the counter and by the witness."""

    counted: float
    witnessed: float

    @classmethod
    def of(cls, burst: Burst, round_trip: float) -> "Rate":
        witnessed = burst.witnessed_seconds
        return cls(burst.counted_seconds, max(witnessed - round_trip, witnessed / 2, 1e-9))

    @property
    def speed(self) -> float:
        return self.counted / self.witnessed

    @property
    def is_right(self) -> bool:
        return abs(self.speed - 1) <= RATE_TOLERANCE


def is_ahead(agent: Agent, burst: Burst) -> bool:
    longest = burst.witnessed_seconds + agent.link.resolution + agent.board.clock.to_unit(2) / 1e9
    return burst.counted_seconds > (1 + RATE_TOLERANCE) * longest


def working_rate(agent: Agent, round_trip: float, seconds_a_run: float) -> Rate | None:
    """Over the workload, as some counters stop in sleep. None if no stretch of readings is long enough."""
    board, runs = agent.board, 1
    largest_batch = _LARGEST_BATCH
    if not board.counts_overflows:
        # Without an overflow count, each reading has to end well within a period.
        a_run = max(seconds_a_run, board.clock.to_unit(1) / 1e9)
        largest_batch = min(largest_batch, max(1, int(_period(agent) / 2 / a_run)))
    most_runs = largest_batch * (board.capacity // 2)
    # Nor may the witness's own steps decide it.
    short = max(_SHORT_PROBE, 2 * agent.link.resolution / RATE_TOLERANCE)
    wrong: list[Rate] = []
    while len(wrong) < _STRIKES:
        readings = math.ceil(runs / largest_batch)
        burst = agent.run(readings, runs // readings)
        rate = Rate.of(burst, round_trip)
        if rate.witnessed >= short and (rate.is_right or is_ahead(agent, burst)):
            return rate
        if abs(rate.witnessed - rate.counted) > LONGEST_DELAY and (
            rate.witnessed >= _LONG_PROBE or runs == most_runs
        ):
            wrong.append(rate)
        elif runs == most_runs:
            return None
        else:
            runs = min(most_runs, _grown(runs, rate.witnessed, max(short, 2 * rate.witnessed)))
    # Delays only lower the speed.
    return max(wrong, key=lambda rate: rate.speed)


def idle_rate(agent: Agent) -> Rate:
    """Between two empty readings, which takes an overflow count."""
    clock = agent.board.clock
    # The witness is read after each reply, as an emulator's clock is not brought up to date while it sleeps.
    first, began = agent.run(1, 0).stamps[0], agent.link.now()
    time.sleep(_LONG_PROBE)
    last, ended = agent.run(1, 0).stamps[0], agent.link.now()
    line = unwrap(clock, [first.reading, last.reading], [first.overflows, last.overflows])
    return Rate(clock.to_unit(line.ticks[-1]) / 1e9, max(ended - began, 1e-9))


def overlong_run(agent: Agent, speed: float) -> Rate | None:
    """The time of one run by both clocks, if the usual run outlasts a period.

    The witness times a whole batch, so the answer does not rest on the counter or on the size of the buffer.
    """
    counted = agent.run(1, 1).counted_seconds
    batch = 1
    seconds_a_run: list[float] = []
    while len(seconds_a_run) < _STRIKES:
        witnessed = agent.run(1, batch).witnessed_seconds + agent.link.resolution
        if witnessed * speed < batch * (counted + _period(agent) / 2):
            return None
        if witnessed >= _LONG_PROBE or batch == _LARGEST_BATCH:
            seconds_a_run.append(witnessed / batch)
        else:
            batch = min(_LARGEST_BATCH, _grown(batch, witnessed, _LONG_PROBE))
    return Rate(counted, min(seconds_a_run))


def _grown(runs: int, took: float, wanted: float) -> int:
    """By the witness, since a counter with a wrong rate could ask for hours."""
    return math.ceil(runs * min(_MOST_GROWTH, 1.2 * wanted / max(took, 1e-9)))


def _period(agent: Agent) -> float:
    return agent.board.clock.to_unit(agent.board.clock.modulus or 0) / 1e9
