"""Gathers evidence on a baseline and a candidate, one fresh pair of processes at a time."""

import math
from collections.abc import Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from truetick.analysis.compare.change import describe_change
from truetick.analysis.compare.logs import one_sided_messages
from truetick.analysis.compare.outputs import compare_outputs, not_compared
from truetick.analysis.compare.pair_lengths import PairLengths
from truetick.analysis.compare.ranking import crosses_runtimes
from truetick.analysis.compare.verdict import FEWEST_RUNS_FOR_SAME, Judgement, Pair, judge, summarise_pair
from truetick.analysis.samples.health import audit_machine
from truetick.analysis.samples.steadiness import drift_finding
from truetick.errors import UsageError, WorkloadError
from truetick.measure.limits import DEFAULT_SECONDS, Limits
from truetick.measure.side import LiveProcess, SideState
from truetick.measure.turns import TurnLimits, match_batches, round_seconds, share_a_core, take_turns
from truetick.measure.warmup import SLOW_RUN_SECONDS, DeadClock
from truetick.results.comparison import Change, OutputCheck, Sides
from truetick.results.document import Finding
from truetick.targets.interfaces import Launcher

#: A verdict seldom takes fewer, so the runs that `same` needs are spread over this many.
USUAL_PAIRS = 5
_TRACED_PAIRS = 4
_TRACE_SECONDS = 0.05
_MOST_TRACED_ROUNDS = 12
#: Clocks that are wrong alike leave a ratio right. Their speeds are known to about this share.
_CLOCK_TOLERANCE = 0.03


class Pairing:
    """Whoever holds it decides when there are enough pairs, and must close it."""

    def __init__(self, baseline: Launcher, candidate: Launcher, limits: Limits) -> None:
        self.pairs: list[Pair] = []
        self.limits = limits
        self._sides = [SideState(launcher, limits.tolerance != "off") for launcher in (baseline, candidate)]
        self._together = baseline.can_coexist and candidate.can_coexist
        self._now = baseline.now
        self._random = limits.new_random()
        self._seconds = 0.0
        self._lengths = PairLengths(self.pairs, limits.threshold)
        self._traceable = limits.explain
        self._may_pin = True

    @property
    def seconds(self) -> float:
        """Spent on its pairs so far."""
        return self._seconds

    def judge(self) -> Judgement:
        return judge(self.pairs, self.limits.threshold, self.limits.alpha)

    def add_pair(self, seconds_left: float = math.inf, runs: int | None = None) -> None:
        """Cut short to fit `seconds_left`, as far as a pair can be. `runs` fixes each side's count."""
        start = self._now()
        seed = self._random.getrandbits(32)
        sides = self._random.sample(self._sides, 2)
        try:
            if self._together:
                self._run(sides, seed, start + seconds_left, runs)
            else:
                for share, side in zip((0.5, 1), sides, strict=True):
                    self._run([side], seed, start + share * seconds_left, runs)
        finally:
            self._seconds += self._now() - start
            self._summarise_latest()
        if len(self.pairs) < len(self._sides[0].processes):
            raise DeadClock(self._sides[0].subject.clocks[0])
        self._refuse_unlike_clocks()

    def close(self) -> None:
        for side in self._sides:
            side.close()

    def sides(self) -> Sides:
        return Sides(*(side.record() for side in self._sides))

    def conclude(self) -> tuple[Change, Sides, list[Finding]]:
        """Needs at least one pair."""
        baseline, candidate = self._sides
        sides = self.sides()
        old, new, limits = baseline.subject.workload, candidate.subject.workload, self.limits
        # That two different commands or runtimes print different things is no news.
        are_unlike = (old.kind == "command" and old != new) or crosses_runtimes(sides)
        logs = [] if are_unlike else one_sided_messages(baseline.log, candidate.log)
        outputs = self._check_outputs()
        change, findings = describe_change(
            sides, self.pairs, limits.threshold, self._seconds, outputs, logs, limits.alpha, bool(limits.runs)
        )
        by_code: dict[str, Finding] = {}
        for side in self._sides:
            findings += [finding for finding in side.findings if finding not in findings]
            by_code |= {finding.code: finding for finding in audit_machine(side.subject, side.processes)}
            # A drift of the machine is shared by both sides, and cancels.
            drift = side.drift()
            if drift and drift.within_process:
                finding = drift_finding(drift, change.unit)
                findings.append(replace(finding, message=f"{side.subject.label}: {finding.message}"))
        if not all(side.launcher.can_restart for side in self._sides):
            message = (
                "The sides were not started afresh for each pair, so the interval leaves out the bias that "
                "a process has, which can be a few percent. For smaller changes, use 'file.py:function'."
            )
            findings.append(Finding("shared-process", "info", message))
        return change, sides, [*findings, *by_code.values()]

    def _run(self, sides: Sequence[SideState], seed: int, deadline: float, runs: int | None) -> None:
        start = self._now()
        with ExitStack() as stack:
            # All load at once, and none is timed until all have.
            running = [stack.enter_context(side.launch(seed)) for side in sides]
            for live in running:
                live.wait()
            for live in running:
                live.warm_up(min(deadline - start, DEFAULT_SECONDS) / 12)
            if self._may_pin:
                share_a_core(running)
            match_batches(running)
            self._lengths.startups.append(self._now() - start)
            began = self._now()
            self._time(running, deadline - began, runs)
            self._lengths.timed.append(self._now() - began)
            if not any(live.went_parallel and live.record.core is not None for live in running):
                for live in running:
                    live.read_usage()
                self._trace(running, deadline)
                return
        # Threads that came late were confined to the one core, so this pair is taken again without it.
        self._may_pin = False
        for side in sides:
            side.processes.pop()
        self._run(sides, seed, deadline, runs)

    def _refuse_unlike_clocks(self) -> None:
        speeds = [side.clock_speed for side in self._sides]
        if not math.isclose(*speeds, rel_tol=_CLOCK_TOLERANCE):
            self.pairs.clear()
            causes = [
                f"\n{side.subject.label}: {finding.message}"
                for side in self._sides
                for finding in side.findings
                if finding.code == "clock-mismatch"
            ]
            raise WorkloadError(
                "clock-mismatch: the sides' clocks run at different speeds, so their times cannot be "
                f"compared.{''.join(causes)}"
            )

    def _time(self, running: Sequence[LiveProcess], seconds_left: float, runs: int | None) -> None:
        began, lengths = self._now(), self._lengths
        # Leaves time for the other pairs that a verdict needs.
        available = seconds_left / max(1, USUAL_PAIRS - len(self.pairs)) - lengths.startups[-1]
        rounds = 3 if lengths.clearly_different() else FEWEST_RUNS_FOR_SAME // USUAL_PAIRS
        round_cost = round_seconds([live.side.pace for live in running])
        rounds = max(1, int(min(rounds, available / round_cost)))
        planned = min(lengths.planned(), available)
        take_turns(running, TurnLimits(planned, runs, rounds), self._random)
        # A pair that met a noisy moment goes on, rather than widen the interval for all the others.
        end, step = began + min(lengths.longest(), available), max(planned / 2, round_cost)
        while runs is None and self._together and self._now() + step < end:
            pair = self._latest()
            if pair is None or lengths.is_sharp(pair):
                return
            take_turns(running, TurnLimits(step), self._random)

    def _trace(self, running: Sequence[LiveProcess], deadline: float) -> None:
        self._traceable = self._traceable and all(live.runner.can_trace for live in running)
        cost = sum(live.side.pace.cost for live in running)
        traced = len(running[0].side.traces)
        wanted = 3 if cost > SLOW_RUN_SECONDS else _TRACED_PAIRS
        if not self._traceable or traced >= wanted or self._now() + 3 * cost > deadline:
            return
        for live in running:
            live.start_trace()
        rounds = 1 if cost > SLOW_RUN_SECONDS else 3
        take_turns(
            running, TurnLimits(_TRACE_SECONDS, None, rounds, _MOST_TRACED_ROUNDS), self._random, traced=True
        )
        for live in running:
            live.finish_trace()

    def _summarise_latest(self) -> None:
        """Also after Ctrl-C, so that a pair that was under way is kept."""
        index = len(self.pairs)
        if all(len(side.processes) > index and side.processes[index].turns for side in self._sides):
            units = {side.subject.clocks[0].unit for side in self._sides}
            if len(units) > 1:
                raise UsageError("One side's clock has no known rate, so the sides cannot be compared.")
            if pair := self._latest():
                self.pairs.append(pair)

    def _latest(self) -> Pair | None:
        baseline, candidate = self._sides
        old, new = (side.processes[len(self.pairs)] for side in self._sides)
        return summarise_pair(old, new, baseline.subject.clocks, candidate.subject.clocks)

    def _check_outputs(self) -> OutputCheck:
        tolerance = self.limits.tolerance
        if tolerance == "off":
            return not_compared("--tolerance is off")
        baseline, candidate = self._sides
        inputs = [
            sorted((i.shape, i.sha256 or i.origin) for i in side.subject.inputs) for side in self._sides
        ]
        if inputs[0] != inputs[1]:
            return not_compared("the sides have different inputs")
        precisions = [side.subject.precision for side in self._sides]
        # Exporters rename a model's outputs at will, while a function's keys mean something.
        is_model = any(side.subject.workload.kind not in ("function", "callable") for side in self._sides)
        check = compare_outputs(baseline.outputs[0], candidate.outputs[0], tolerance, precisions, is_model)
        if check.status == "differ" and len(baseline.outputs) > 1:
            itself = compare_outputs(baseline.outputs[0], baseline.outputs[1], tolerance, precisions)
            if itself.status == "differ":
                return not_compared("the baseline's own differ from one run to the next. Seed it")
        elif check.status == "differ" and len(self.pairs) < 2:
            doubt = "One pair cannot tell that from randomness in the workload itself."
            return replace(check, text=f"{check.text} {doubt}")
        return check
