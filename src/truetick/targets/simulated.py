"""A device with seeded noise and virtual time, where the truth is known and nothing waits."""

import heapq
import math
import random
from dataclasses import dataclass, field
from typing import Literal

from truetick.errors import WorkloadError
from truetick.results.clock import NS_PER_SECOND, Clock
from truetick.results.readings import Series
from truetick.results.subject import Settings, Subject, Workload
from truetick.results.trace import Event, Operator, Trace, TracedRun
from truetick.results.values import Outputs
from truetick.targets.interfaces import Launcher, Loaded, Runner, StretchPlan, Turn, Usage

_ROUND_TRIP_SECONDS = 1e-4
_TIME_SLICE_NS = 4_000_000
_RESIDENT_BYTES = 50_000_000


@dataclass(frozen=True)
class Noise:
    """Spreads are standard deviations of log time. The defaults resemble a quiet virtual machine."""

    jitter: float = 0.02
    process_bias: float = 0.004
    #: The machine's speed wanders by this much, forgetting itself in `drift_seconds`.
    drift: float = 0.05
    drift_seconds: float = 1.0
    #: The share of time spent in bursts of other work, which slow everything by `burst_factor`.
    bursts: float = 0.0
    burst_factor: float = 2.0
    burst_seconds: float = 0.2
    #: The share of runs that are held up by a Pareto-distributed delay.
    spikes: float = 0.0
    #: Times a second that other work takes the core for a time slice, which the system reports.
    preemptions: float = 0.0
    #: Log slow-down for each second since the start, as from heat.
    heating: float = 0.0


@dataclass(frozen=True)
class Work:
    """A simulated workload. Times are in ns."""

    operators: dict[str, float] = field(default_factory=lambda: {"work": 1e6})
    kind: Literal["model", "function"] = "model"
    kernels: dict[str, str] = field(default_factory=dict)
    unattributed: float = 0
    #: A share of the runs takes `slow_factor` times as long: at random, or regularly if `slow_periodic`.
    slow_runs: float = 0.0
    slow_factor: float = 3.0
    slow_periodic: bool = False
    #: How many runs come before the first slow one can.
    slow_after: int = 0
    #: Slow and aged runs are held up by another thread of its own, which computes for that long.
    slow_by_thread: bool = False
    #: A share of the processes takes `slow_process_factor` times as long.
    slow_processes: float = 0.0
    slow_process_factor: float = 1.08
    #: The first `cold_runs` of a process take `cold_factor` times as long.
    cold_runs: int = 1
    cold_factor: float = 1.5
    #: Added to the first run of each turn.
    wake: float = 0
    profiler_cost: float = 0
    profiler_error: str | None = None
    #: A rate limit of `quota` runs in each `period`, which the first `burst` runs are free of.
    period: float = 0
    quota: int = 1
    burst: int = 0
    #: Runs after the first `young_runs` take `aged_factor` times as long. That repeats every `cycle` runs.
    young_runs: float = math.inf
    cycle: float = math.inf
    aged_factor: float = 2.0
    #: Bytes that each run keeps.
    leak: int = 0
    #: Every `stall_seconds` of real time, the next run takes `stall` longer.
    stall_seconds: float = math.inf
    stall: float = 0
    #: What each run waits for the core, behind a helper of its own.
    own_wait: float = 0
    #: How many times as long it computes while the other side shares its caches.
    crowding: float = 1.0
    startup_seconds: float = 0.15
    #: Run times are exponentially distributed, as queueing theory likes them.
    memoryless: bool = False
    #: It takes any number of requests, as a server does, and serves this many at once.
    slots: int | None = None
    #: Such as the load that it is under.
    settings: Settings = field(default_factory=Settings)
    outputs: Outputs = field(default_factory=Outputs)
    #: By name, in place of `outputs` where there are several inputs.
    outputs_by_input: dict[str, Outputs] = field(default_factory=dict)
    log: str = ""
    #: What each process reports of other metrics, apart from its bias.
    values: dict[str, float] = field(default_factory=dict)

    @classmethod
    def taking(cls, ns: float, **fields: object) -> "Work":
        return cls(operators={"work": ns}, **fields)  # type: ignore[arg-type]


class SimulatedDevice:
    """The machine that its launchers share: one time line, one counter and one source of noise."""

    def __init__(
        self,
        seed: int = 0,
        noise: Noise | None = None,
        clock: Clock | None = None,
        *,
        counts_wraps: bool = False,
        can_restart: bool = True,
        can_coexist: bool = True,
        has_cores: bool = False,
    ) -> None:
        """With `has_cores` it is like a Linux host: it reports waits, pins, and runs sides at once."""
        self.has_cores = has_cores
        #: The time and the drift at which turns were begun that have yet to be taken.
        self.begun: list[tuple[float, float]] = []
        self.noise = noise or Noise()
        self.clock = clock or Clock(name="simulated", step=25)
        self.counts_wraps = counts_wraps
        self.can_restart = can_restart
        self.can_coexist = can_coexist
        self.random = random.Random(seed)
        self.seconds = 0.0
        self.open_runners = 0
        self.most_open_runners = 0
        self.drift = self.random.gauss(0, self.noise.drift)
        self._in_burst = self.random.random() < self.noise.bursts

    def launcher(self, work: Work, label: str = "simulated") -> Launcher:
        return _SimulatedLauncher(self, work, label)

    def slowness(self) -> float:
        noise = self.noise
        factor = math.exp(self.drift + noise.heating * self.seconds + self.random.gauss(0, noise.jitter))
        if noise.spikes and self.random.random() < noise.spikes:
            factor *= self.random.paretovariate(2)
        return factor * noise.burst_factor if self._in_burst else factor

    def wait_for_core(self, ns: float) -> int:
        expected = self.noise.preemptions * ns / NS_PER_SECOND
        return _TIME_SLICE_NS * int(expected + self.random.random()) if expected else 0

    def advance(self, seconds: float) -> None:
        noise = self.noise
        self.seconds += seconds
        memory = math.exp(-seconds / noise.drift_seconds)
        self.drift = self.drift * memory + self.random.gauss(0, noise.drift * math.sqrt(1 - memory**2))
        if noise.bursts and self.random.random() > math.exp(-seconds / noise.burst_seconds):
            self._in_burst = self.random.random() < noise.bursts

    def ticks(self) -> int:
        """Since the start, without wrapping."""
        count, seconds = self.clock.rate or (NS_PER_SECOND, 1)
        return int(self.seconds * count / seconds)

    def reading(self, ticks: int) -> int:
        modulus = self.clock.modulus
        if modulus is None:
            return ticks if self.clock.direction == "up" else -ticks
        return ticks % modulus if self.clock.direction == "up" else modulus - 1 - ticks % modulus


class _SimulatedLauncher(Launcher):
    def __init__(self, device: SimulatedDevice, work: Work, label: str) -> None:
        self._device, self._work, self._label = device, work, label
        self.can_restart, self.can_coexist = device.can_restart, device.can_coexist

    def open(self, seed: int) -> Runner:
        return _SimulatedRunner(self._device, self._work, self._label)

    def now(self) -> float:
        return self._device.seconds


class _SimulatedRunner(Runner):
    can_trace = True

    def __init__(self, device: SimulatedDevice, work: Work, label: str) -> None:
        self._device, self._work, self._label = device, work, label
        self._duration = sum(work.operators.values()) + work.unattributed
        self._bias = math.exp(device.random.gauss(0, device.noise.process_bias))
        if device.random.random() < work.slow_processes:
            self._bias *= work.slow_process_factor
        self._runs_done, self._background = 0, 0.0
        self._traced: list[TracedRun] | None = None
        self._closed = self._is_pinned = False
        self._limited_until, self._stalled_at = 0.0, device.seconds
        self.single_threaded = self.can_overlap = device.has_cores
        device.open_runners += 1
        device.most_open_runners = max(device.most_open_runners, device.open_runners)

    def wait(self) -> Loaded:
        self._device.advance(self._work.startup_seconds)
        load_ns = round(self._work.startup_seconds * NS_PER_SECOND)
        names, is_server = tuple(self._work.outputs_by_input), bool(self._work.slots)
        return Loaded([self._device.clock], load_ns, input_names=names, queues_requests=is_server)

    def first_run(self, keep_outputs: bool) -> Series:
        return self.time(Turn(1))

    def begin(self, turn: Turn) -> None:
        self._device.begun.append((self._device.seconds, self._device.drift))

    def time(self, turn: Turn) -> Series:
        device = self._device
        if not device.begun:
            return self._time(turn, is_crowded=False)
        # Turns that run at once start from the same moment.
        other_ended = device.seconds
        device.seconds, device.drift = device.begun.pop()
        series = self._time(turn, is_crowded=self._is_pinned)
        device.seconds = max(device.seconds, other_ended)
        return series

    def _time(self, turn: Turn, is_crowded: bool) -> Series:
        device, modulus = self._device, self._device.clock.modulus
        device.advance(_ROUND_TRIP_SECONDS)
        spans, waits, sleeps = [], [], []
        for index in range(turn.lead_in + turn.runs):
            if index == turn.lead_in:
                self._background = 0.0
            start = device.ticks()
            ns = sum(self._next_run() for _ in range(turn.batch)) + (self._work.wake if index == 0 else 0)
            if self._traced is not None:
                ns += self._work.profiler_cost
                self._traced.append(self._traced_run(round(device.seconds * NS_PER_SECOND), ns))
            ns *= self._work.crowding if is_crowded else 1
            waits.append(device.wait_for_core(ns) + round(self._work.own_wait + ns * is_crowded))
            sleeps.append(self._sleep())
            device.advance((ns + waits[-1] + sleeps[-1]) / NS_PER_SECOND)
            spans.append((start, device.ticks()))
        return Series(
            clock=device.clock.name,
            starts=[device.reading(start) for start, _ in spans],
            ends=[device.reading(end) for _, end in spans],
            wraps=[end // modulus - start // modulus for start, end in spans]
            if modulus and device.counts_wraps
            else None,
            batch=turn.batch,
            lead_in=turn.lead_in,
            waited_ns=sum(waits[turn.lead_in :]) if device.noise.preemptions or device.has_cores else None,
            idle_ns=sum(sleeps[turn.lead_in :]) if device.has_cores else None,
            background_ns=round(self._background) or None,
        )

    def serve(self, stretch: StretchPlan) -> Series:
        """A first-come, first-served queue whose clients do not slow each other. It needs a clock in ns."""
        device = self._device
        origin = device.ticks()
        free, begun, ended = [origin] * stretch.clients, [], []
        slots = [origin] * (self._work.slots or stretch.clients)
        for offset in stretch.arrivals or [0] * stretch.total:
            begun.append(max(free[0], origin + offset))
            start = max(slots[0], begun[-1])
            device.advance(max(0, start / NS_PER_SECOND - device.seconds))
            ended.append(start + round(self._next_run()))
            heapq.heapreplace(slots, ended[-1])
            heapq.heapreplace(free, ended[-1])
        device.advance(max(0, max(free) / NS_PER_SECOND - device.seconds))
        arrived = [origin + offset for offset in stretch.arrivals] if stretch.arrivals else begun
        return stretch.series(device.clock.name, arrived, begun, ended, [0] * stretch.total)

    def describe(self) -> Subject:
        workload = Workload(kind=self._work.kind, name="simulated")
        subject = Subject(workload=workload, label=self._label, clocks=[self._device.clock])
        subject.settings = self._work.settings
        subject.environment.machine.cpus = [0, 1] if self._device.has_cores else []
        return subject

    def outputs(self, input_set: int = 0) -> Outputs:
        return [*self._work.outputs_by_input.values(), self._work.outputs][input_set]

    def pin(self, cpu: int | None) -> int | None:
        self._is_pinned = self._device.has_cores
        return 0 if self._is_pinned else None

    def unpin(self) -> None:
        self._is_pinned = False

    def memory(self) -> int:
        return _RESIDENT_BYTES + self._runs_done * self._work.leak

    def usage(self) -> Usage:
        return Usage(
            {name: value * self._bias for name, value in self._work.values.items()}, log=self._work.log
        )

    def start_trace(self) -> None:
        if self._work.profiler_error:
            raise WorkloadError(self._work.profiler_error)
        self._traced = []

    def finish_trace(self, with_graph: bool) -> Trace:
        operators = [
            Operator(name=name, type=name.rstrip("0123456789"), kernel=self._work.kernels.get(name))
            for name in self._work.operators
        ]
        runs, self._traced = self._traced or [], None
        return Trace(clock=Clock(name="simulated trace"), operators=operators, runs=runs)

    def close(self) -> None:
        self._device.open_runners -= not self._closed
        self._closed = True

    def _next_run(self) -> float:
        work = self._work
        self._runs_done += 1
        ns = self._duration * self._bias * self._device.slowness()
        if work.memoryless:
            ns *= self._device.random.expovariate(1)
        if self._runs_done <= work.cold_runs:
            ns *= work.cold_factor
        unhindered = ns
        if self._runs_done % work.cycle > work.young_runs:
            ns *= work.aged_factor
        if self._device.seconds >= self._stalled_at + work.stall_seconds:
            ns, self._stalled_at = ns + work.stall, self._device.seconds
        if work.slow_periodic:
            slow = self._runs_done % round(1 / work.slow_runs) == 0
        else:
            slow = work.slow_runs > 0 and self._device.random.random() < work.slow_runs
        if slow and self._runs_done > work.slow_after:
            ns *= work.slow_factor
        self._background += (ns - unhindered) * work.slow_by_thread
        return ns

    def _sleep(self) -> int:
        work, now = self._work, self._device.seconds * NS_PER_SECOND
        if not work.period or self._runs_done % work.quota:
            return 0
        ns = max(0, self._limited_until - now) if self._runs_done > work.burst else 0
        self._limited_until = now + ns + work.period
        return round(ns)

    def _traced_run(self, start: int, ns: float) -> TracedRun:
        scale = (ns - self._work.profiler_cost) / self._duration
        events, position = [], start
        for index, time in enumerate(self._work.operators.values()):
            events.append(Event(index, position, position + int(time * scale)))
            position = events[-1].end
        return TracedRun(start=start, end=start + math.ceil(ns), events=events)
