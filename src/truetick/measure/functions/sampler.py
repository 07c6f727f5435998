"""Takes sampled turns of one side's processes, and gathers their stacks."""

import math
import random
from collections.abc import Sequence

from truetick.analysis.samples.health import share_held_up
from truetick.errors import WorkloadError
from truetick.importers.live import import_trace
from truetick.measure.side import LiveProcess
from truetick.results.document import Finding
from truetick.results.functions import RawSamples, Samples
from truetick.results.subject import Subject
from truetick.results.trace import Trace
from truetick.targets.interfaces import Launcher, Turn

#: Where there are operators to go by, sampling is left out unless it adds no more than this.
AFFORDABLE_SECONDS = 2.0
_TURN_SECONDS = 0.02
#: Gentle sampling that the system refuses is left with a timer of CPU time, which misses a turn's first 8 ms.
_COARSE_TURN_SECONDS = 0.4
_PERIOD_SECONDS = 4e-4
#: A command has its first sample one period after it starts, so a short one needs short periods.
_PERIODS_IN_A_COMMAND = 40
#: A Python that a command starts pays much for each sample.
_COMMAND_PERIOD_SECONDS = 1e-4, 1e-3
#: For one core in one turn: the buffer holds no more.
_MOST_SAMPLES = 700
#: With more operator events than this, the profiler's own work would swamp the samples.
_MOST_EVENTS_A_SECOND = 100_000
_CUT_SHORT = 0.5
NO_TIMER = "this operating system has no timer to take samples by"


def why_not(launcher: Launcher, subject: Subject) -> str | None:
    """As a clause."""
    if not launcher.can_sample:
        return "this target cannot be sampled"
    if subject.workload.kind == "server":
        return "the work is done by the server, and samples would show only its client"
    if "python-samples" in (subject.environment.machine.lacks or ()):
        return NO_TIMER
    if subject.settings.device != "cpu":
        return "samples of the CPU do not show the work on a GPU"
    if subject.settings.times_from:
        return "samples cover the command's whole life, and not the times that it reports"
    return None


def not_sampled(reason: str) -> Finding:
    return Finding("functions-not-sampled", "info", f"Functions were not sampled, because {reason}.")


def too_slow(seconds: float) -> Finding:
    return not_sampled(f"that would add about {math.ceil(seconds)} s. Add --functions to see them")


def can_place_operators(traces: Sequence[Trace]) -> bool:
    """By an earlier profile of the same workload."""
    if not (traces and traces[0].timeline and traces[0].runs and traces[0].mean_of is None):
        return False
    run = traces[0].runs[-1]
    return 0 < len(run.events) <= _MOST_EVENTS_A_SECOND * traces[0].clock.to_unit(run.end - run.start) / 1e9


class SideSampler:
    def __init__(self, with_operators: bool) -> None:
        # The disassembler and the reader of libraries are slow to import.
        from truetick.importers.sampling.symbols import FrameTable

        self._table, self._with_operators = FrameTable(), with_operators
        self.samples = Samples(frames=self._table.frames)
        self._turns: list[RawSamples] = []
        self.refusal: str | None = None
        self._sees_python = False

    def begin(self, live: LiveProcess) -> None:
        self._live, self._turns = live, []
        if self._with_operators:
            live.start_trace()

    def take(self, turn: Turn, period: float, gentle: bool) -> None:
        self._turns.append(self._live.runner.sample(turn, round(1e9 * period), gentle))
        self.refusal = self._turns[0].refusal

    def discard(self) -> None:
        """The profiler's runs are counted from the last, so it need not know."""
        self._turns = []

    def is_cut_short(self) -> bool:
        """A signal ends some native waits early, such as usleep."""
        plain, turns = self._live.record.warmup[-1:], self._turns
        if not (plain and plain[0].ends and any(turn.ticks for turn in turns)):
            return False
        count, runs = len(plain[0].ends) * plain[0].batch, sum(turn.runs for turn in turns)
        wall = (sum(plain[0].ends) - sum(plain[0].starts)) / count
        if plain[0].idle_ns is None:
            return sum(turn.wall for turn in turns) / runs < _CUT_SHORT * wall
        idle = sum(turn.wall - turn.cpu - turn.queued for turn in turns) / runs
        return plain[0].idle_ns / count > max(0.03 * wall, idle / _CUT_SHORT)

    def finish(self) -> None:
        from truetick.importers.sampling.stacks import sampled_process

        runner = self._table.source = self._live.runner
        trace = import_trace(runner.finish_trace(with_graph=False)) if self._with_operators else None
        self.samples.processes.append(sampled_process(self._turns, self._table, trace))
        self._sees_python |= any(turn.ticks for turn in self._turns)

    @property
    def saw_nothing(self) -> bool:
        """The system refused, and there was no Python to read instead."""
        return bool(self.refusal) and not self._sees_python

    @property
    def waited_share(self) -> float:
        """Of the latest process. Unlike timed turns, samples follow the processes that a command starts."""
        return share_held_up([(turn.wall, turn.cpu, turn.queued) for turn in self._turns])

    def findings(self, is_needed: bool) -> list[Finding]:
        """Functions are needed where they were asked for, or where there are no operators."""
        if not self.refusal:
            return []
        left = (
            "Native calls count as the time of the Python function that made them."
            if self._sees_python
            else "Only system time and waiting could be told from the rest."
        )
        message = f"Native code was not sampled. {left} {self.refusal}"
        return [Finding("sampling-refused", "warning" if is_needed else "info", message)]


class SamplingRounds:
    """Rounds in which each live process has one sampled turn, in random order."""

    def __init__(self, order: random.Random) -> None:
        self._order = order
        #: Waits are then counted, but not placed under the Python function that waited.
        self._gentle = False

    def take(
        self, running: Sequence[tuple[SideSampler, LiveProcess]], seconds: float, unbroken: bool = False
    ) -> None:
        """For `seconds` a side. An `unbroken` side has one turn, after a lead-in that uses up any rest."""
        for sampler, live in running:
            sampler.begin(live)
        try:
            self._rounds(running, seconds, unbroken)
            is_disturbed = any(sampler.is_cut_short() for sampler, _ in running)
        except WorkloadError:
            # Native code may take a wait that was interrupted for a failure.
            if self._gentle or not running[0][1].side.runs_code:
                raise
            is_disturbed = True
        if is_disturbed and not self._gentle:
            self._gentle = True
            for sampler, _ in running:
                sampler.discard()
            self._rounds(running, seconds, unbroken)
        for sampler, _ in running:
            sampler.finish()

    def _rounds(
        self, running: Sequence[tuple[SideSampler, LiveProcess]], seconds: float, unbroken: bool
    ) -> None:
        sides, order = [live.side for _, live in running], self._order
        slowest = max(side.pace.cost for side in sides)
        is_coarse = self._gentle and any(sampler.refusal for sampler, _ in running)
        usual = min(seconds, _COARSE_TURN_SECONDS) if is_coarse else _TURN_SECONDS
        length = max(seconds if unbroken else usual, slowest, *(s.pace.round_trip for s in sides))
        period = _PERIOD_SECONDS
        if sides[0].subject.workload.kind == "command":
            quickest = min(side.pace.cost for side in sides)
            period = sorted((*_COMMAND_PERIOD_SECONDS, quickest / _PERIODS_IN_A_COMMAND))[1]
        input_sets = max(side.loaded.input_sets for side in sides)
        first_input = order.randrange(input_sets)
        for _ in range(max(1, round(seconds / length))):
            # One period throughout could keep step with the workload's own.
            stretch, turns = order.uniform(0.8, 1.25), []
            for side in sides:
                # Equal turns give equal inputs.
                cost = slowest if input_sets > 1 else side.pace.cost
                batch = 1 if running[0][1].record.traced_turns else side.pace.batch
                runs = max(1, round(length / cost / batch))
                lead_in = max(1, runs * batch // 3) if unbroken else side.lead_in()
                turns.append(Turn(runs, batch, lead_in, (first_input - lead_in) % input_sets))
            longest = max(
                (t.runs * t.batch + t.lead_in) * s.pace.cost for t, s in zip(turns, sides, strict=True)
            )
            for index in order.sample(range(len(running)), len(running)):
                running[index][0].take(
                    turns[index], stretch * max(period, longest / _MOST_SAMPLES), self._gentle
                )
            first_input += turns[0].runs
