"""Warms a runner up, and learns how fast it goes."""

import math
from dataclasses import dataclass
from statistics import median

from truetick.analysis.samples.steadiness import has_settled
from truetick.errors import WorkloadError
from truetick.results.clock import Clock
from truetick.results.readings import Series, samples
from truetick.targets.interfaces import Launcher, Loaded, Runner, Turn

#: A sample lasts at least this many steps of the clock, which then costs it under 0.5%.
_STEPS_IN_A_SAMPLE = 200
_LARGEST_BATCH = 2**20
_CHUNK_SECONDS = 0.01
_LEAST_SECONDS = 0.06
#: Runs this long are warmed by the first run, unless the second shows otherwise.
SLOW_RUN_SECONDS = 0.25
_NEAR_STEADY = 1.1
#: A clock that shows nothing for this long is not merely coarse.
_DEAD_CLOCK_SECONDS = 1.0


@dataclass
class Pace:
    """Learned in a side's first process, and used in the later ones."""

    #: Wall seconds for one run, with whatever is done before it.
    cost: float
    batch: int
    #: Runs after the first that a fresh process needs to settle.
    warmup_runs: int
    single_threaded: bool
    #: Wall seconds that a turn costs besides its runs. A shorter turn would be mostly waiting.
    round_trip: float = 0.0

    def samples_in(self, seconds: float) -> int:
        return max(1, round(seconds / (self.cost * self.batch)))


class DeadClock(WorkloadError):
    def __init__(self, clock: Clock) -> None:
        super().__init__(
            f"dead-clock: the counter {clock.name!r} did not move while the workload ran, so there is no "
            "measurement. Check that it is started and that the hardware has it, or choose another."
        )


def learn_pace(
    runner: Runner,
    loaded: Loaded,
    first_run: Series,
    warmup: list[Series],
    launcher: Launcher,
    deadline: float,
) -> Pace:
    """Run until the times stop falling, or until `deadline`. The readings are added to `warmup`."""
    clock = loaded.clocks[0]
    shortest = clock.to_unit(_STEPS_IN_A_SAMPLE * clock.step)
    # A batch must end well within one period of a narrow counter.
    shortest = min(shortest, clock.to_unit(clock.modulus) // 8) if clock.modulus else shortest
    levels, runs_before = samples(first_run, loaded.clocks), [0]
    costs, trips, alone = [], [], []
    now = launcher.now
    began, turn, runs_done = now(), Turn(1), 0
    while True:
        start, delay = now(), launcher.delay()
        warmup.append(runner.time(turn))
        runs = turn.runs * turn.batch
        trips.append(launcher.delay() - delay)
        cost = max(now() - start - trips[-1], 1e-9) / runs
        times = samples(warmup[-1], loaded.clocks)
        level = (median(times) or sum(times) / len(times)) if times else 0
        costs.append(cost)
        alone.append(runner.single_threaded)
        if level > 0:
            levels.append(level)
            runs_before.append(runs_done)
        elif len(levels) == 1 and now() - began > _DEAD_CLOCK_SECONDS:
            raise DeadClock(clock)
        runs_done += runs
        batch = _batch_for(level, shortest, turn.batch) if loaded.can_batch else 1
        # With a folder of inputs, only whole rounds of it can be held against each other.
        rounds = math.ceil(max(_CHUNK_SECONDS, min(trips)) / (cost * batch * loaded.input_sets))
        count = rounds * loaded.input_sets if cost * loaded.input_sets < 1 else 1
        enough = cost >= SLOW_RUN_SECONDS or (len(levels) > 3 and now() - began >= _LEAST_SECONDS)
        if level > 0 and batch <= 2 * turn.batch and ((enough and has_settled(levels)) or now() >= deadline):
            break
        turn = Turn(count, batch)
    steady = median(levels[-max(1, len(levels) // 3) :])
    settled_at = next(i for i, level in enumerate(levels) if level <= _NEAR_STEADY * steady)
    single_threaded = all(alone[-max(1, len(alone) // 2) :])
    return Pace(min(costs[-3:]), batch, runs_before[settled_at], single_threaded, median(trips))


def _batch_for(level: float, shortest: float, current: int) -> int:
    wanted = math.ceil(shortest / level) if level > 0 else 8 * current
    return max(1, min(wanted, 64 * current, _LARGEST_BATCH))


def repeat_warmup(runner: Runner, pace: Pace, warmup: list[Series]) -> None:
    """What a later process needs: what the first one did, and for quick work at least a moment."""
    runs = max(pace.warmup_runs, int(_CHUNK_SECONDS / pace.cost))
    remaining = math.ceil(runs / pace.batch)
    while remaining > 0:
        # In parts, so that no one request comes near the time limit.
        count = min(remaining, pace.samples_in(1))
        warmup.append(runner.time(Turn(count, pace.batch)))
        remaining -= count
