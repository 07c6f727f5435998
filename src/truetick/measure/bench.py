"""How long one workload takes, over several fresh processes."""

import math

from msgspec import UNSET

from truetick.analysis.compare.ageing import leak_findings, slowdown_findings
from truetick.analysis.generation.replies import audit_replies
from truetick.analysis.metrics.figures import figure, figures, metrics_of
from truetick.analysis.metrics.limits import budget_findings
from truetick.analysis.metrics.percentiles import fewest_runs
from truetick.analysis.samples.health import audit_machine
from truetick.analysis.samples.latency import summarise_latency
from truetick.analysis.samples.steadiness import Drift, drift_finding, wandering_findings
from truetick.analysis.samples.traffic import is_overloaded, stretches_of, traffic_findings
from truetick.catalog import defaults
from truetick.catalog.metrics import LATENCY
from truetick.errors import Interrupted, WorkloadError
from truetick.measure.goals import require_metrics
from truetick.measure.limits import DEFAULT_SECONDS, LONGEST_DEFAULT_SECONDS, Limits, shares
from truetick.measure.long_run import Age, run_long
from truetick.measure.progress import report_status
from truetick.measure.side import LiveProcess, SideState
from truetick.measure.traffic.stretches import serve_alone
from truetick.measure.warmup import DeadClock
from truetick.quantities import counted
from truetick.results.gate import worst_outcome
from truetick.results.measurement import Measurement
from truetick.results.method import LongRun
from truetick.results.metrics import Budget
from truetick.results.readings import Series
from truetick.targets.interfaces import Launcher, Turn

_PROCESSES = 5
_FEWEST_PROCESSES = 3
_PROCESS_SECONDS = 0.4
_TURN_SECONDS = 0.05
_FEWEST_RUNS_IN_A_PROCESS = 3
#: By default, a stretch at a rate may last as long as this many runs.
_RUNS_TO_FILL_A_QUEUE = 15
#: Keeps the file of a very quick workload small. --min-time lifts it.
_MOST_SAMPLES_IN_A_PROCESS = 10_000


def bench(launcher: Launcher, limits: Limits, rate: float | None = None) -> Measurement:
    """`rate` stands for `--rate max`."""
    run = _Bench(launcher, limits, rate)
    try:
        run.measure()
        if limits.soak:
            run.soak(limits.soak)
    except KeyboardInterrupt:
        raise Interrupted(run.result(interrupted=True)) from None
    except WorkloadError as error:
        error.keep(run.result())
        raise
    finally:
        run.side.close()
    result = run.result()
    if result is None:
        raise DeadClock(run.side.subject.clocks[0])
    return result


class _Bench:
    def __init__(self, launcher: Launcher, limits: Limits, rate: float | None) -> None:
        self.side = SideState(launcher, rate)
        self._limits = limits
        self._now = launcher.now
        self._began = launcher.now()
        self._random = limits.new_random()
        self._limit = limits.max_time or max(LONGEST_DEFAULT_SECONDS, 2 * limits.min_time)
        self._process_seconds = min(max(_PROCESS_SECONDS, limits.min_time / _PROCESSES), self._limit / 12)
        self._samples = 0
        self._goals = limits.goals
        #: When a drift was first seen. It is reported only if it lasts until twice that time.
        self._drift_seen: float | None = None
        self._soaked: tuple[list[Series], LongRun] | None = None

    def measure(self) -> None:
        if self._limits.runs:
            for runs in shares(self._limits.runs, _PROCESSES):
                self._add_process(runs)
            return
        while True:
            start = self._elapsed()
            self._add_process(None)
            if self._is_done(next_ends=2 * self._elapsed() - start):
                return

    def soak(self, seconds: float) -> None:
        """In a process of its own, whose runs enter no latency."""
        with self.side.launch(self._random.getrandbits(32)) as live:
            live.wait()
            live.warm_up(0)
            (self._soaked,) = run_long([live], Age.given(seconds), at_once=False)

    def result(self, interrupted: bool = False) -> Measurement | None:
        side = self.side
        if not any(process.turns for process in side.processes):
            return None
        subject, processes = side.subject, side.processes
        summary = summarise_latency(processes, subject.clocks)
        if summary is None or summary.max <= 0:
            return None
        summary.metrics = figures(side.record())
        summary.budgets = [self._explained(budget) for budget in self._budgets()] or UNSET
        findings = [
            *budget_findings(summary.budgets or []),
            *traffic_findings(subject, processes),
            *side.findings,
            *audit_replies(side.record()),
            *audit_machine(subject, processes),
        ]
        if summary.count < side.loaded.input_sets:
            subject.notes.append(
                f"Only {summary.count} of the {side.loaded.input_sets} inputs were timed. "
                "Raise --runs or --max-time to reach them all."
            )
        if drift := side.drift():
            celsius = [p.machine.celsius for p in processes if p.machine and p.machine.celsius]
            findings.append(drift_finding(drift, summary.unit, celsius))
        elif not side.demand:
            findings += wandering_findings(processes, subject.clocks, side.loaded.input_sets)
        if self._soaked:
            loop, summary.long_run = self._soaked
            findings += slowdown_findings(subject.label, summary.long_run, loop, subject.clocks)
            findings += leak_findings(subject.label, summary.long_run)
        return Measurement(
            summary=summary, subject=subject, processes=processes, findings=findings, interrupted=interrupted
        )

    def _budgets(self) -> list[Budget]:
        return self._goals.held_to_budgets(self.side.record(), self._limits.alpha)

    def _explained(self, budget: Budget) -> Budget:
        quantile = metrics_of(self.side.subject)[budget.name].quantile
        needed = fewest_runs(quantile, self._limits.alpha) if quantile else 0
        if budget.outcome == "undecided" and not budget.outlook:
            budget.outlook = (
                f"The {budget.name} needs at least {needed:,} runs, and had {self._samples:,}."
                if self._samples < needed
                else "It could be on either side of the budget."
            ) + f" Raise {'--runs' if self._limits.runs else self._limits.time_option}."
        return budget

    def _elapsed(self) -> float:
        return self._now() - self._began

    def _add_process(self, runs: int | None) -> None:
        with self.side.launch(self._random.getrandbits(32)) as live:
            live.wait()
            live.warm_up(min(self._limit, DEFAULT_SECONDS) / 6)
            (self._serve if self.side.demand else self._time)(live, runs)
            live.read_usage()
        if len(self.side.processes) == 1:
            require_metrics(self._goals.names, self.side.record())
        done = counted(len(self.side.processes), "process")
        report_status(f"{self.side.subject.label}: {done}, {counted(self._samples, 'sample')}")

    def _serve(self, live: LiveProcess, runs: int | None) -> None:
        limits, usual = self._limits, min(self._usual_seconds(), LONGEST_DEFAULT_SECONDS / 2)
        most = (limits.max_time or max(usual, 2 * limits.min_time)) / (_PROCESSES + 2)
        serve_alone(live, most, self._process_seconds, runs, self._random.getrandbits(32))
        self._samples += len(live.record.turns[-1].ends) - live.record.turns[-1].lead_in

    def _time(self, live: LiveProcess, runs: int | None) -> None:
        pace, input_sets = self.side.pace, self.side.loaded.input_sets
        deadline, done = self._elapsed() + self._process_seconds, 0
        most = math.inf if self._limits.min_time else _MOST_SAMPLES_IN_A_PROCESS

        def wants_more() -> bool:
            if runs is not None:
                return done < runs
            if self._elapsed() >= self._limit:
                return done == 0
            return done < max(_FEWEST_RUNS_IN_A_PROCESS, input_sets, self._runs_for_a_tail()) or (
                self._elapsed() < deadline and done < most
            )

        while wants_more():
            count = pace.samples_in(
                min(max(_TURN_SECONDS, pace.round_trip), self._process_seconds)
                * self._random.uniform(0.8, 1.2)
            )
            # A request that fails takes its turn with it, so each has a turn of its own.
            count = 1 if self.side.subject.generation else count
            count = count if runs is None else min(count, runs - done)
            lead_in = self.side.lead_in()
            live.take(Turn(count, pace.batch, lead_in, (self._samples - lead_in) % input_sets))
            done += count
            self._samples += count

    def _runs_for_a_tail(self) -> float:
        """In one process, which leaves time for the others."""
        return min(self._goals.runs, self._limit / 1.5 / self.side.pace.cost) / _PROCESSES

    def _usual_seconds(self) -> float:
        """Where the slow runs are asked about, it has room for twice the runs that they take."""
        demand, cost = self.side.demand, self.side.pace.cost
        to_fill = (_PROCESSES + 2) * _RUNS_TO_FILL_A_QUEUE * cost if demand and demand.rate else 0
        return max(DEFAULT_SECONDS, 2 * self._goals.runs * (1 / demand.pace if demand else cost), to_fill)

    def _is_done(self, next_ends: float) -> bool:
        side, limits = self.side, self._limits
        timed = [process for process in side.processes if process.turns]
        if next_ends > self._limit:
            return True
        if self._elapsed() < limits.min_time:
            return False
        usual = self._usual_seconds()
        if side.demand and len(timed) >= _FEWEST_PROCESSES and is_overloaded(stretches_of(timed)):
            return True
        if len(timed) < _PROCESSES:
            return len(timed) >= _FEWEST_PROCESSES and next_ends > (limits.max_time or usual)
        if self._goals.budgets:
            return next_ends > (limits.max_time or usual) or worst_outcome(self._budgets()) != "undecided"
        drift = side.drift()
        if drift and self._look_further(drift, limits.max_time or DEFAULT_SECONDS):
            return False
        if next_ends > (limits.max_time or defaults.BENCH_SECONDS) or drift:
            return True
        name = self._goals.metric
        found, threshold = (
            figure(name, side.record()),
            limits.threshold if name == LATENCY else self._goals.threshold_of(name),
        )
        if not found or found.low is None or found.high is None:
            return False
        return found.high - found.low <= 2 * threshold * abs(found.value)

    def _look_further(self, drift: Drift, budget: float) -> bool:
        if drift.within_process and drift.late < drift.early:
            # Starting over with a longer warm-up takes about twice the time so far.
            affordable = 3 * self._elapsed() < budget
            if affordable:
                self._extend_warmup()
            return affordable
        self._drift_seen = self._drift_seen or self._elapsed()
        return self._elapsed() < min(2 * self._drift_seen, budget)

    def _extend_warmup(self) -> None:
        """Every process got faster after its warm-up seemed over, so all of that was warm-up too."""
        timed = [process for process in self.side.processes if process.turns]
        self.side.pace.warmup_runs += max(sum(len(t.ends) * t.batch for t in p.turns) for p in timed)
        for process in timed:
            process.warmup, process.turns = process.warmup + process.turns, []
