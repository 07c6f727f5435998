"""One workload across its processes: opens them, and gathers what they report."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from statistics import fmean

from msgspec import UNSET, structs

from truetick.analysis.compare.logs import Log
from truetick.analysis.metrics.figures import is_constant
from truetick.analysis.samples.steadiness import Drift, find_drift
from truetick.catalog.parsers import HIGHEST_RATE, MOST_CLIENTS
from truetick.errors import UsageError
from truetick.importers.live import import_trace
from truetick.measure.traffic.demand import Demand
from truetick.measure.warmup import Pace, learn_pace, repeat_warmup
from truetick.results.comparison import Side
from truetick.results.document import Finding
from truetick.results.readings import Process, Series
from truetick.results.subject import Subject
from truetick.results.trace import Trace
from truetick.results.values import Outputs
from truetick.targets.interfaces import Launcher, Loaded, Runner, StretchPlan, Turn

#: Waking up costs a run longer than this nothing worth a whole untimed run.
NO_LEAD_IN_SECONDS = 0.02
_LEAD_IN_SECONDS = 0.001
_FIRST_STRETCH_SECONDS, _MOST_FIRST_STRETCHES = 0.1, 6
#: From four times as many clients.
_WORTHWHILE_GAIN = 1.3


class SideState:
    subject: Subject
    pace: Pace
    loaded: Loaded

    def __init__(self, launcher: Launcher, rate: float | None = None) -> None:
        """`rate` stands for `--rate max`. An infinite one leaves no pause between requests."""
        self.launcher = launcher
        self._rate = rate
        #: The load that it is timed under.
        self.demand: Demand | None = None
        self.processes: list[Process] = []
        self.traces: list[Trace] = []
        #: Its next process gives its outputs on every input, which takes `output_seconds` beyond the first.
        self.wants_outputs = False
        self.outputs: list[list[Outputs]] = []
        self.output_seconds = 0.0
        self.log = Log()
        self.findings: dict[Finding, None] = {}
        self.clock_speed = 1.0
        self._kept: Runner | None = None
        #: Its model is so slow to load that one process serves every pair.
        self.stays_loaded = False

    @contextmanager
    def launch(self, seed: int) -> Iterator["LiveProcess"]:
        """A fresh process, which loads while the caller goes on. Without restarts, a new block of one."""
        fresh = self._kept is None
        runner = self._kept or self.launcher.open(seed)
        # Two sides that can neither restart nor coexist must take turns to hold the device.
        if not self.launcher.can_restart and self.launcher.can_coexist:
            self._kept = runner
        try:
            yield LiveProcess(self, runner, fresh)
        finally:
            if self._kept is None:
                runner.close()

    def close(self) -> None:
        if self._kept:
            self._kept.close()

    def stay_loaded(self, runner: Runner) -> None:
        self._kept, self.stays_loaded = runner, True

    @property
    def runs_code(self) -> bool:
        """The user's own, which may keep state or wait, as a model does not."""
        return self.subject.workload.kind in ("function", "callable")

    @property
    def needs_outputs(self) -> bool:
        """Once processes have agreed on the score, the later ones are spared the work."""
        scores = [score for process in self.processes if (score := process.get("score")) is not None]
        return self.wants_outputs or (bool(self.launcher.on_host.score) and not is_constant(scores))

    def settle_demand(self) -> None:
        """Once its first process has been described and warmed up."""
        settings, rate = self.subject.settings, self._rate or self.subject.settings.rate
        if isinstance(rate, str):
            raise UsageError(f"--rate {HIGHEST_RATE} works only in bench. Give a rate such as 200/s.")
        if not (rate or settings.clients):
            return
        rate = None if rate == math.inf else rate
        clients = settings.clients or (MOST_CLIENTS if rate and self.loaded.queues_requests else 1)
        self.subject.settings = structs.replace(settings, rate=rate)
        self.demand = Demand(rate, clients, self.pace.cost)

    def lead_in(self) -> int:
        pace = self.pace
        return (
            0
            if pace.cost >= NO_LEAD_IN_SECONDS
            else math.ceil(_LEAD_IN_SECONDS / (pace.cost * pace.batch) - 0.2) or 1
        )

    def drift(self) -> Drift | None:
        if self.demand:
            return None  # A queue's latency wanders by itself.
        return find_drift(self.processes, self.subject.clocks, self.loaded.input_sets)

    def record(self) -> Side:
        return Side(subject=self.subject, processes=self.processes, traces=self.traces)


class LiveProcess:
    """A live process of a side. Its readings are on record as soon as they are taken."""

    def __init__(self, side: SideState, runner: Runner, fresh: bool) -> None:
        self.side = side
        self.runner = runner
        self.record = Process(forked=runner.is_forked or UNSET)
        self._fresh = fresh
        self._tracing = self._has_loaded = False
        #: Some turn kept more than one core busy.
        self.went_parallel = False

    def wait(self) -> None:
        if self._fresh and not self._has_loaded:
            self.side.loaded, self._has_loaded = self.runner.wait(), True
            self.record.load_ns = self.side.loaded.load_ns

    def warm_up(self, seconds: float) -> None:
        """The first run, then warm-up. A side's first process gives up on settling after `seconds`."""
        side, runner, process = self.side, self.runner, self.record
        is_first = not hasattr(side, "pace")
        side.processes.append(process)
        if not self._fresh:
            if side.needs_outputs and side.subject.workload.kind == "callable":
                runner.first_run(keep_outputs=True)
                self._read_outputs()
            return
        deadline = side.launcher.now() + seconds - side.output_seconds
        first_run = runner.first_run(side.needs_outputs)
        if is_first or side.launcher.can_restart:
            process.first_run = first_run
        if side.needs_outputs:
            self._read_outputs()
        deadline += side.output_seconds
        if is_first:
            side.subject = runner.describe()
            side.subject.items = side.launcher.on_host.items or UNSET
            side.pace = learn_pace(runner, side.loaded, first_run, process.warmup, side.launcher, deadline)
            side.settle_demand()
        else:
            repeat_warmup(runner, side.pace, process.warmup)
        if side.demand:
            self._warm_up_clients(side.demand, is_first)

    def _warm_up_clients(self, demand: Demand, is_first: bool) -> None:
        """Gives each client a first run. In the first process it also learns what the side gets through."""
        if demand.clients > 1 and not self.side.loaded.queues_requests:
            all_at_once = StretchPlan(demand.clients, demand.clients, demand.clients)
            seconds = all_at_once.total * self.side.pace.cost
            self.record.warmup.append(self.runner.serve(replace(all_at_once, seconds=seconds)))
        if not is_first:
            return
        self._learn_its_pace(demand)
        if self.side.loaded.queues_requests and not (demand.rate or self.side.subject.settings.clients):
            self._saturate(demand)

    def _saturate(self, demand: Demand) -> None:
        """Adds clients while that pays. The most that are allowed could keep a server busy for hours."""
        before = 0.0
        while demand.pace > _WORTHWHILE_GAIN * before and demand.clients < MOST_CLIENTS:
            before, demand.clients = demand.pace, min(4 * demand.clients, MOST_CLIENTS)
            self._learn_its_pace(demand)

    def _learn_its_pace(self, demand: Demand) -> None:
        for seed in range(_MOST_FIRST_STRETCHES):
            requests = demand.requests_in(_FIRST_STRETCH_SECONDS)
            if requests / demand.pace > 10 * _FIRST_STRETCH_SECONDS and demand.rate:
                return  # Arrivals this rare, or work this slow, leave no time for a trial.
            self.record.warmup.append(self.runner.serve(demand.stretch(requests, seed)))
            demand.learn(self.record.warmup[-1])
            if demand.requests_in(_FIRST_STRETCH_SECONDS) < 1.2 * requests:
                return

    def serve(self, stretch: StretchPlan) -> None:
        assert self.side.demand
        self.record.turns.append(self.runner.serve(stretch))
        self.side.demand.learn(self.record.turns[-1])

    def take(self, turn: Turn) -> None:
        if self._tracing:
            self.record.traced_turns.append(self.runner.time(replace(turn, batch=1)))
        else:
            self.record.turns.append(self.runner.time(turn))
            self.went_parallel |= not self.runner.single_threaded

    @contextmanager
    def checking(self) -> Iterator[list[Series]]:
        """Turns that are taken within it go into the list that it gives, and into no latency."""
        record, taken = self.record, list[Series]()
        timed, record.turns = record.turns, taken
        try:
            yield taken
        finally:
            record.turns, record.check_turns = timed, [*(record.check_turns or []), *taken]

    def read_usage(self) -> None:
        """Before any tracing, which takes memory and prints messages of its own."""
        usage = self.runner.usage()
        self.record.machine = usage.machine
        size = self.side.subject.footprint.get("flash") or self.side.launcher.on_host.size
        # One process's memory, read again, is no new evidence.
        values = {} if self.side.stays_loaded and not self._fresh else usage.values
        for metric, value in (({"size": size} if size else {}) | values).items():
            self.record.set(metric, value)
        self.side.subject.recorded = (self.side.subject.recorded or {}) | usage.recorded or UNSET
        self.side.log.add(usage.log)
        self.side.findings |= dict.fromkeys(usage.findings)
        self.side.clock_speed = usage.clock_speed

    def start_trace(self) -> None:
        """Ends with a warm-up, since the runtime may have loaded the model again."""
        self.runner.start_trace()
        self._tracing = True
        pace = self.side.pace
        self.take(Turn(0, lead_in=1 + min(pace.warmup_runs, 2 if pace.cost < NO_LEAD_IN_SECONDS else 1)))

    def finish_trace(self) -> None:
        self._tracing = False
        trace = import_trace(self.runner.finish_trace(with_graph=not self.side.traces))
        turns = self.record.traced_turns
        is_warmup = [index < turn.lead_in for turn in turns for index in range(len(turn.ends))]
        # A runtime that gives only means has taken the warm-up out itself.
        for run, warmup in zip(trace.runs if trace.mean_of is None else [], is_warmup, strict=False):
            run.warmup = warmup
        self.side.traces.append(trace)

    def _read_outputs(self) -> None:
        """Right after the first run, when a workload that keeps state has the same one on both sides."""
        side, outputs = self.side, [self.runner.outputs()]
        began = side.launcher.now()
        if outputs[0].values:
            outputs += map(self.runner.outputs, range(1, side.loaded.input_sets))
        if score := side.launcher.on_host.score:
            self.record.set("score", fmean(map(score, range(len(outputs)), outputs)))
        side.output_seconds += side.launcher.now() - began
        side.outputs += [outputs] if side.wants_outputs else []
        side.wants_outputs = False


def checking(running: Sequence[LiveProcess], work: Callable[[], object]) -> list[list[Series]]:
    """Each side's turns during `work`, which enter no latency."""
    with ExitStack() as stack:
        taken = [stack.enter_context(live.checking()) for live in running]
        work()
    return taken
