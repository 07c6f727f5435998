"""Gathers evidence on a baseline and a candidate, one fresh pair of processes at a time."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from statistics import fmean

from msgspec.structs import replace

from truetick.analysis.compare.ageing import Life
from truetick.analysis.compare.outlook import Spending
from truetick.analysis.compare.pair_lengths import PairLengths
from truetick.analysis.compare.verdict import (
    FEWEST_RUNS_FOR_SAME,
    Judgement,
    Pair,
    judge,
    spread_of,
    summarise_pair,
)
from truetick.analysis.samples.traffic import traffic_doubt
from truetick.catalog.metrics import LATENCY
from truetick.errors import Error, TargetError, UsageError, WorkloadError
from truetick.measure.limits import DEFAULT_SECONDS, Limits
from truetick.measure.long_run import Age, can_overlap
from truetick.measure.pairs.ageing_watch import AgeingWatch
from truetick.measure.pairs.metric_watch import MetricWatch
from truetick.measure.pairs.output_watch import OutputWatch
from truetick.measure.pairs.package_watch import PackageWatch
from truetick.measure.pairs.pair_timer import USUAL_PAIRS, PairTimer
from truetick.measure.pairs.self_check import SharingCheck, suits_running_together, why_unsafe
from truetick.measure.side import LiveProcess, SideState
from truetick.measure.traffic.stretches import take_stretches
from truetick.measure.turns import match_batches, round_seconds, share_a_core
from truetick.measure.warmup import DeadClock
from truetick.results.comparison import Sides
from truetick.results.document import Finding
from truetick.results.method import LongRun, Method, Schedule
from truetick.targets.interfaces import Launcher

#: Clocks that are wrong alike leave a ratio right. Their speeds are known to about this share.
_CLOCK_TOLERANCE = 0.03
#: A language model that takes longer to load is loaded only once.
_SLOW_LOAD_NS = 10e9


class _Retake(Exception):
    """The pair under way was not measured as it should be."""


class Pairing:
    """Whoever holds it decides when there are enough pairs, and must close it.

    A workload may turn out to need another method. The pairs so far are then dropped.
    """

    def __init__(
        self, baseline: Launcher, candidate: Launcher, limits: Limits, method: Method | None = None
    ) -> None:
        """`method` is what the same workload has already been found to need."""
        self.limits = limits
        self.pairs: list[Pair] = []
        self.states = [SideState(baseline), SideState(candidate)]
        self.outputs = OutputWatch(self.states[0], self.states[1], limits.tolerance)
        self.packages = PackageWatch(self.states, limits.must_differ)
        self.metrics = MetricWatch(self.states, self.pairs, limits)
        self.ageing = AgeingWatch(limits.threshold)
        #: Why the method is not the usual one, each as a clause.
        self.reasons: list[str] = []
        #: Spent on its pairs so far.
        self.seconds = 0.0
        self._now, self._random = baseline.now, limits.new_random()
        self._age, self._lengths = Age.given(limits.soak), PairLengths(self.pairs, limits.threshold)
        self._timer = PairTimer(self._lengths, self._age, self._random, method or Method(), limits.goals.runs)
        if not (baseline.can_coexist and candidate.can_coexist):
            self._timer.method = replace(self.method, schedule="alone")
        elif self.method.schedule == "together":
            self._timer.method = replace(self.method, schedule="turns")
        self._sharing = SharingCheck(limits.threshold)
        self._parent = ExitStack()
        self._may_pin = True
        # Runs that share a core have each other's slow moments, which hides a tail.
        self._may_run_together = not (limits.glance or limits.goals.runs)
        self._may_fork = not (limits.glance or limits.least_pairs or limits.goals.needs_fresh_processes)
        self._is_checked = self._overlaps = False
        self._traceable = limits.explain
        #: Of each pair by the present method, without what was done only once.
        self._durations: list[float] = []
        self._once = self._loading = self._soaked = 0.0
        self._looked: dict[SideState, tuple[Life, LongRun]] = {}
        #: From the latest pair whose processes were aged before they were timed.
        self.aged: dict[SideState, LongRun] = {}

    @property
    def method(self) -> Method:
        return self._timer.method

    @property
    def generates(self) -> bool:
        """Both sides are language models. Known once they have run."""
        return all(side.subject.generation for side in self.states)

    @property
    def goes_by_phase(self) -> bool:
        """Under load, the speeds of the phases would hide the wait."""
        return self.generates and not self.is_under_load

    @property
    def charged_seconds(self) -> float:
        """What counts against the budget: not the outputs of further inputs, nor the first --soak."""
        return self.seconds - self._soaked - sum(side.output_seconds for side in self.states)

    @property
    def pair_seconds(self) -> float:
        """What the next pair should take."""
        return fmean(self._durations[1:] or self._durations or [self.seconds])

    @property
    def long_run_seconds(self) -> float:
        """What a long run adds to a pair."""
        each = [self._age.seconds_at(side.pace) for side in self.states]
        return max(each) if self._overlaps and not self.ageing.suspects else sum(each)

    @property
    def lacks_long_run(self) -> bool:
        can_age = self._can_age or bool(self.limits.soak)
        return can_age and not self.is_under_load and not self.ageing.is_done and not self.packages.doubt()

    @property
    def is_under_load(self) -> bool:
        return any(side.demand for side in self.states)

    @property
    def _can_age(self) -> bool:
        """A long run is a plain loop, which says nothing of latency under load."""
        return any(side.loaded.can_age for side in self.states) and not self.is_under_load

    @property
    def doubts_any_verdict(self) -> bool:
        """Its `doubt` holds for `slower` too."""
        return bool(self.packages.doubt()) or self.ageing.may_have_caught_up

    def judge(self) -> Judgement:
        """Of the metric that the headline goes by."""
        name = self.limits.goals.metric
        shift = None if name == LATENCY else self.metrics.shift(name)
        return shift.as_judgement() if shift else self.judge_latency()

    def judge_latency(self) -> Judgement:
        return judge(self.pairs, self.limits.threshold, self.limits.alpha)

    def doubt(self) -> str | None:
        """Why `same`, `faster` or a pass cannot be said, whatever the interval."""
        doubt = self.packages.doubt() or traffic_doubt(self.states[1].processes)
        return doubt or (self.ageing.doubt() if self._can_age else None)

    def spending(self) -> Spending:
        limits, rounds = self.limits, FEWEST_RUNS_FOR_SAME // USUAL_PAIRS
        timed = max(self._lengths.planned(), rounds * round_seconds([side.pace for side in self.states]))
        return Spending(
            spent=self.seconds,
            allowed=0 if limits.glance else limits.max_time or 0,
            loading=self._loading,
            pair=max(self.pair_seconds, min(self._lengths.startups) + timed),
            long_run=self.long_run_seconds * self.lacks_long_run,
            option=limits.time_option,
            sharers=limits.sharers,
            fixed_runs=bool(limits.runs),
        )

    def sides(self) -> Sides:
        return Sides(*(side.record() for side in self.states))

    def close(self) -> None:
        with self._parent:
            for side in self.states:
                side.close()

    def add_pair(
        self, seconds_left: float = math.inf, runs: int | None = None, long_run: bool = False
    ) -> None:
        """Cut short to fit `seconds_left`, as far as a pair can be. `runs` fixes each side's count."""
        start = self._now()
        self._timer.runs_wanted = self.metrics.runs_wanted
        try:
            while not self._try_pair(start + seconds_left, runs, long_run):
                pass
        finally:
            self.seconds += self._now() - start
            self._summarise_latest()
        if len(self.pairs) < len(self.states[0].processes):
            raise DeadClock(self.states[0].subject.clocks[0])
        self._refuse_unlike_clocks()
        if len(self.pairs) == 1:
            self.metrics.require()
        self.outputs.update()
        if long_run:
            self._read_long_run(keeps_old_turns=runs is None)

    def _try_pair(self, deadline: float, runs: int | None, long_run: bool) -> bool:
        start, seed = self._now(), self._random.getrandbits(32)
        sides = self._random.sample(self.states, 2)
        self._once, self._seed = 0, seed
        self._timer.begin_pair()
        try:
            if self.method.schedule == "alone":
                self._run(sides[:1], seed, (start + deadline) / 2, runs, long_run)
                self._run(sides[1:], seed, deadline, runs, long_run)
            else:
                self._run(sides, seed, deadline, runs, long_run)
        except _Retake:
            for side in self.states:
                del side.processes[len(self.pairs) :]
            return False
        self._durations.append(self._now() - start - self._once)
        return True

    def _run(
        self, sides: Sequence[SideState], seed: int, deadline: float, runs: int | None, long_run: bool
    ) -> None:
        with ExitStack() as stack:
            began = self._now()
            # None is timed until all have loaded. They load at once, unless that is what is asked about.
            running = []
            try:
                for side in sides:
                    running.append(stack.enter_context(side.launch(seed)))
                    if "load" in self.limits.goals.names:
                        running[-1].wait()
                self._prepare(running, began, deadline)
                self._measure(
                    sorted(running, key=lambda live: self.states.index(live.side)), deadline, runs, long_run
                )
                return
            except WorkloadError:
                # The shortcut may be the cause. If it is not, the plain way fails too, and says why.
                if self.method.schedule == "together":
                    self._may_run_together = False
                    self._switch_to("turns")
                elif not any(live.runner.is_forked for live in running):
                    raise
        self._parent.close()
        raise _Retake

    def _prepare(self, running: Sequence[LiveProcess], began: float, deadline: float) -> None:
        will_fork = False
        if self._may_fork and len(running) == 2:
            # The first pair is always fresh, as only that shows what a process takes in memory.
            self._may_fork = False
            baseline, candidate = (side.launcher for side in self.states)
            will_fork = self._parent.enter_context(baseline.share_parent(candidate))
        for live in running:
            live.wait()
        loading = self._now() - began
        self._loading += loading
        # Forked pairs only load their models, so the imports say nothing of what a pair costs.
        once = loading - max(live.record.load_ns or 0 for live in running) / 1e9 if will_fork else 0
        once -= sum(side.output_seconds for side in self.states)
        for live in running:
            live.warm_up(min(deadline - began, DEFAULT_SECONDS) / 12)
        once += sum(side.output_seconds for side in self.states)
        self._once += once
        self._lengths.startups.append(self._now() - began - once)
        self._refuse_daemons(running)
        is_slow = any((live.record.load_ns or 0) > _SLOW_LOAD_NS for live in running)
        if is_slow and len(running) == 2 and self.generates and not self.limits.goals.needs_fresh_processes:
            self._once += loading
            self._lengths.startups[-1] = min(self._lengths.startups[-1], _SLOW_LOAD_NS / 1e9)
            for live in running:
                live.side.stay_loaded(live.runner)
        if self.is_under_load:
            return
        if self.method.aged:
            self.aged |= zip((live.side for live in running), self._timer.age(running), strict=True)
        if self._may_pin and len(running) == 2:
            share_a_core(running)
        match_batches(running)
        if (
            self._may_run_together
            and self.method == Method()
            and suits_running_together(running)
            and not self.pairs
        ):
            self._switch_to("together")

    def _measure(
        self, running: Sequence[LiveProcess], deadline: float, runs: int | None, long_run: bool
    ) -> None:
        if self.is_under_load:
            self._measure_under_load(running, deadline, runs)
            return
        if self.limits.glance:
            self._timer.glance(running)
            return
        began = self._now()
        deadline += self._once
        self._timer.time(running, deadline - began - (self.long_run_seconds if long_run else 0), runs)
        self._lengths.timed.append(self._now() - began)
        self._check_method(running, deadline)
        if long_run:
            began = self._now()
            looked = self._timer.look_at_age(running, may_overlap=not self.ageing.suspects)
            self._looked |= zip((live.side for live in running), looked, strict=True)
            self._once += self._now() - began
            if self.limits.soak and not self.ageing.long_runs:
                self._soaked += self._now() - began
            self._refuse_daemons(running)
            self._refuse_late_threads(running)
        self._overlaps = can_overlap(running)
        for live in running:
            live.read_usage()
            self.packages.ask(live, again=long_run)
        self._traceable = self._traceable and all(live.runner.can_trace for live in running)
        if self._traceable:
            self._trace(running, deadline)

    def _measure_under_load(self, running: Sequence[LiveProcess], deadline: float, runs: int | None) -> None:
        limits, began = self.limits, self._now()
        seconds = (limits.max_time or DEFAULT_SECONDS) / (USUAL_PAIRS + 2)
        seconds = min(seconds, deadline + self._once - began)
        take_stretches(running, seconds / 2, runs, self._seed, self._random)
        self._lengths.timed.append(self._now() - began)
        for live in running:
            live.read_usage()
            self.packages.ask(live, again=False)
        # Operators are profiled one run at a time, which cannot explain what a different load did.
        loads = {(side.demand.rate, side.demand.clients) for side in self.states if side.demand}
        self._traceable &= len(loads) == 1 and all(live.runner.can_trace for live in running)
        if self._traceable and not limits.glance:
            self._trace(running, deadline)

    def _trace(self, running: Sequence[LiveProcess], deadline: float) -> None:
        """A profiler that fails costs the explanation, and never the verdict."""
        try:
            self._timer.trace(running, deadline)
        except TargetError:
            raise
        except Error as error:
            self._traceable = False
            message = f"Profiling failed, so the operators were not compared. The verdict stands. {error}"
            running[0].side.findings[Finding("profiling-failed", "warning", message)] = None

    def _check_method(self, running: Sequence[LiveProcess], deadline: float) -> None:
        self._refuse_daemons(running)
        self._refuse_late_threads(running)
        schedule, reason = self.method.schedule, None
        if schedule != "alone" and not self._is_checked:
            began = self._now()
            reason = why_unsafe(running, self._timer.schedule, self.limits.threshold, self._random, deadline)
            self._is_checked = True
            self._once += self._now() - began
        if schedule == "together" and (reason or self._sharing.fails_on(running, self._random)):
            self._may_run_together = False
            self._switch_to("turns")
            raise _Retake
        if reason:
            self._switch_to("alone", reason)
            raise _Retake

    def _refuse_daemons(self, running: Sequence[LiveProcess]) -> None:
        for live in running if self.method.schedule != "alone" else ():
            if live.runner.has_daemon:
                label = live.side.subject.label
                self._switch_to(
                    "alone",
                    f"{label} has a helper process that would keep running while the other side is timed",
                )
                raise _Retake

    def _refuse_late_threads(self, running: Sequence[LiveProcess]) -> None:
        """They were confined to the one core."""
        if any(live.went_parallel and live.record.core is not None for live in running):
            self._may_pin = False
            if self.method.schedule == "together":
                self._switch_to("turns")
            raise _Retake

    def _switch_to(self, schedule: Schedule, reason: str | None = None) -> None:
        if self.pairs:
            self._keep_only([])
        self._adopt(replace(self.method, schedule=schedule), reason)

    def _adopt(self, method: Method, reason: str | None) -> None:
        self._timer.method, self._is_checked = method, False
        self._durations = []
        self.reasons += [reason] if reason else []
        self.ageing.restart()

    def _read_long_run(self, keeps_old_turns: bool) -> None:
        lives, runs = map(list, zip(*(self._looked[side] for side in self.states), strict=True))
        self.metrics.add_long_run(lives)
        before = self.method
        method = self.ageing.add(len(self.pairs) - 1, lives, runs, spread_of(self.pairs), before)
        if method == before:
            return
        looks, reason = self.ageing.looks, self.ageing.reason()
        seconds = self.pair_seconds + self.long_run_seconds
        # Turns that came after a long run are already what the new method would take.
        kept = looks if keeps_old_turns and not reason else []
        for look in kept:
            for side, life in zip(self.states, look.lives, strict=True):
                process = side.processes[look.pair]
                others = (process.check_turns or [])[: -len(life.old)]
                process.turns, process.check_turns = life.old, [*life.young, *others]
        self._keep_only([look.pair for look in kept])
        self._adopt(method, reason)
        self._durations = [seconds]

    def _keep_only(self, indexes: Sequence[int]) -> None:
        self.pairs.clear()
        for side in self.states:
            side.processes[:] = [side.processes[index] for index in indexes]
        for _ in indexes:
            self._summarise_latest()

    def _refuse_unlike_clocks(self) -> None:
        speeds = [side.clock_speed for side in self.states]
        if not math.isclose(*speeds, rel_tol=_CLOCK_TOLERANCE):
            self.pairs.clear()
            causes = [
                f"\n{side.subject.label}: {finding.message}"
                for side in self.states
                for finding in side.findings
                if finding.code == "clock-mismatch"
            ]
            raise WorkloadError(
                "clock-mismatch: the sides' clocks run at different speeds, so their times cannot be "
                f"compared.{''.join(causes)}"
            )

    def _summarise_latest(self) -> None:
        """Also after Ctrl-C, so that a pair that was under way is kept."""
        index = len(self.pairs)
        if all(len(side.processes) > index and side.processes[index].turns for side in self.states):
            clocks = [side.subject.clocks for side in self.states]
            if clocks[0][0].unit != clocks[1][0].unit:
                raise UsageError("One side's clock has no known rate, so the sides cannot be compared.")
            old, new = (side.processes[index].turns for side in self.states)
            if pair := summarise_pair(old, new, clocks):
                self.pairs.append(pair)
