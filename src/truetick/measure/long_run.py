"""Calls a process over and over without a break, to see what comes only with age."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from truetick.analysis.compare.ageing import first_and_last_tenth
from truetick.analysis.compare.rounds import duration
from truetick.measure.progress import report_status
from truetick.measure.side import LiveProcess, checking
from truetick.measure.warmup import Pace
from truetick.quantities import counted
from truetick.results.clock import NS_PER_SECOND
from truetick.results.method import LongRun
from truetick.results.readings import Series
from truetick.targets.interfaces import Turn

#: It comes in parts, so that work which slows down still ends on time.
_PARTS, _LONGEST_PART_SECONDS = 10, 0.3
#: Keeps the file of a long soak small.
_MOST_SAMPLES_IN_A_PART = 200


@dataclass(frozen=True)
class Age:
    """A long run ends at whichever comes first."""

    runs: float = 500
    seconds: float = 3.0

    @staticmethod
    def given(soak: float | None) -> "Age":
        return Age(math.inf, soak) if soak else Age()

    def seconds_at(self, pace: Pace) -> float:
        return min(self.seconds + pace.cost, self.runs * pace.cost)


def can_overlap(running: Sequence[LiveProcess]) -> bool:
    """Both can have their long run at once, each on a core of its own."""
    cores = len(running[0].side.subject.environment.machine.cpus)
    return cores >= len(running) > 1 and all(live.runner.can_overlap for live in running)


def run_long(running: Sequence[LiveProcess], age: Age, at_once: bool) -> list[tuple[list[Series], LongRun]]:
    loops = [_Loop(live, age, live.side.pace.cost) for live in running]

    def run() -> None:
        for group in [loops] if at_once else [[loop] for loop in loops]:
            while active := [loop for loop in group if loop.progress < 1]:
                _take_a_part(active)

    return [(turns, loop.summary(turns)) for loop, turns in zip(loops, checking(running, run), strict=True)]


@dataclass
class _Loop:
    live: LiveProcess
    age: Age
    #: Seconds that a run took just now.
    cost: float
    runs: int = 0
    seconds: float = 0
    memory: list[int] = field(default_factory=list)

    @property
    def progress(self) -> float:
        return max(self.runs / self.age.runs, self.seconds / self.age.seconds)

    def next_turn(self, seconds: float) -> Turn:
        side = self.live.side
        runs = max(1, round(min(seconds / self.cost, self.age.runs - self.runs)))
        batch = max(side.pace.batch, runs // _MOST_SAMPLES_IN_A_PART if side.loaded.can_batch else 1)
        count = math.ceil(runs / batch)
        lead_in = int(count > 3)
        return Turn(count - lead_in, batch, lead_in, self.runs % side.loaded.input_sets)

    def summary(self, turns: list[Series]) -> LongRun:
        early, late = first_and_last_tenth(turns, self.live.side.subject.clocks)
        is_soak = math.isinf(self.age.runs)
        return LongRun(
            runs=self.runs, seconds=self.seconds, early=early, late=late, memory=self.memory, is_soak=is_soak
        )

    def read_memory(self) -> None:
        """At the start, the middle and the end."""
        while len(self.memory) <= 2 * min(1, self.progress) and (resident := self.live.runner.memory()):
            self.memory.append(resident)


def _take_a_part(loops: Sequence[_Loop]) -> None:
    """Parts that run at once are equally long, so that neither side is left waiting."""
    launcher, age = loops[0].live.side.launcher, loops[0].age
    seconds = min(_LONGEST_PART_SECONDS, age.seconds / _PARTS, *(age.runs * x.cost / _PARTS for x in loops))
    turns = [loop.next_turn(max(seconds, *(x.cost for x in loops))) for loop in loops]
    for loop in loops:
        loop.read_memory()
    began = launcher.now() - launcher.delay()
    for loop, turn in zip(loops, turns, strict=True) if loops[1:] else ():
        loop.live.runner.begin(turn)
    for loop, turn in zip(loops, turns, strict=True):
        loop.live.take(turn)
    elapsed = max(1e-9, launcher.now() - launcher.delay() - began)
    for loop, turn in zip(loops, turns, strict=True):
        runs, clocks = (turn.lead_in + turn.runs) * turn.batch, loop.live.side.subject.clocks
        own = duration(loop.live.record.turns[-1], clocks) / NS_PER_SECOND / (turn.runs * turn.batch)
        loop.cost = own if loops[1:] and own else elapsed / runs
        loop.runs += runs
        loop.seconds += elapsed
        loop.read_memory()
    report_status(f"a long run: {counted(loops[0].runs, 'run')}")
