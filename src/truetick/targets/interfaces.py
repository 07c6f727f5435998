"""The two interfaces between the procedures and everything that can run a workload."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Literal

from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.functions import RawSamples
from truetick.results.metrics import RecordedMetric
from truetick.results.readings import MachineCounters, Series, Served
from truetick.results.subject import Subject
from truetick.results.trace import ForeignTrace, Trace
from truetick.results.values import Outputs


@dataclass(frozen=True)
class Turn:
    """An uninterrupted stretch of work: `lead_in` readings to wake up, then `runs` that count."""

    runs: int
    batch: int = 1
    lead_in: int = 0
    #: Where to begin in a folder of inputs.
    first_input: int = 0


@dataclass(frozen=True)
class StretchPlan:
    """Requests from an empty queue to an empty queue. Those of the lead-in and the lead-out do not count."""

    requests: int
    #: The most that are served at once.
    clients: int
    lead_in: int = 1
    lead_out: int = 0
    first_input: int = 0
    #: With these, requests arrive at set ns from the start. Otherwise each does when a client is free.
    rate: float | None = None
    arrivals: list[int] | None = None
    #: About how long it will take, which a timeout must allow for.
    seconds: float = 0
    #: What a run takes with no other in flight.
    alone_ns: int = 0

    @property
    def total(self) -> int:
        return self.lead_in + self.requests + self.lead_out

    def series(
        self,
        clock: str,
        arrived: list[int],
        begun: list[int],
        ended: list[int],
        late: list[int],
        wanted_ns: int = 0,
    ) -> Series:
        """From the readings of all its requests, in ns."""
        first, last, ends = self.lead_in, self.lead_in + self.requests, sorted(ended)
        waits = [start - arrival for arrival, start in zip(arrived[:last], begun, strict=False)]
        served = Served(
            rate=self.rate,
            clients=self.clients,
            waits=waits,
            late=late[:last],
            span_ns=ends[last - 1] - ends[first - 1],
            alone_ns=self.alone_ns,
            wanted_ns=wanted_ns * last // self.total,
        )
        parts = {"wait": sum(waits[first:]), "service": sum(ended[first:last]) - sum(begun[first:last])}
        totals = {name: (float(total), self.requests) for name, total in parts.items() if self.rate}
        return Series(
            clock=clock, starts=arrived[:last], ends=ended[:last], lead_in=first, totals=totals, served=served
        )


@dataclass(frozen=True)
class RateProbe:
    """One operator on two tensors of these shapes, which shows what rate the runtime can reach."""

    kind: Literal["matmul", "conv", "add"]
    first: tuple[int, ...]
    second: tuple[int, ...]
    precision: str


@dataclass(frozen=True)
class Loaded:
    #: The first is the one that the latency is read from.
    clocks: list[Clock]
    load_ns: int | None = None
    #: False where something must be done before every single run.
    can_batch: bool = True
    #: The names of the inputs that runs cycle through, where there are several.
    input_names: tuple[str, ...] = ()
    #: False where every run or turn is a new process.
    can_age: bool = True
    #: It is a server, or its requests are tasks on an event loop, so any number can be in flight.
    queues_requests: bool = False

    @property
    def input_sets(self) -> int:
        return len(self.input_names) or 1


@dataclass(frozen=True)
class Usage:
    """What a runner has to report besides its readings."""

    #: By metric.
    values: dict[str, float] = field(default_factory=dict)
    machine: MachineCounters | None = None
    #: What the workload printed since the last call.
    log: str = ""
    findings: list[Finding] = field(default_factory=list)
    #: Its clock's seconds in a true one, where they were found to differ.
    clock_speed: float = 1.0
    #: The workload's own metrics.
    recorded: dict[str, RecordedMetric] = field(default_factory=dict)


@dataclass(frozen=True)
class HostMetrics:
    """What needs no reading from the target."""

    #: Of the model's files, in bytes.
    size: int | None = None
    items: float | None = None
    #: Of the outputs for one set of inputs, given by its number.
    score: Callable[[int, Outputs], float] | None = None


class Runner(ABC):
    """A workload somewhere. The timer runs where the work runs, and between calls the runner is idle.

    Calls come in this order: `wait`, `first_run`, then the rest. Any may raise `Error`.
    """

    #: Known after the first run.
    can_trace = False
    #: The latest turn kept one core busy and no more, so it is safe to pin.
    single_threaded = False
    #: It also wrote to no file, and `begin` works, so it can run while the other side does.
    can_overlap = False
    #: It has a helper process that goes on while the runner is idle.
    has_daemon = False
    #: It is a copy of a parent that had imported the runtime.
    is_forked = False

    @abstractmethod
    def wait(self) -> Loaded:
        """Block until the workload is loaded and has its inputs."""

    @abstractmethod
    def first_run(self, keep_outputs: bool) -> Series: ...

    @abstractmethod
    def time(self, turn: Turn) -> Series: ...

    @abstractmethod
    def describe(self) -> Subject: ...

    @abstractmethod
    def close(self) -> None:
        """Leave nothing running. Safe at any point, and more than once."""

    def begin(self, turn: Turn) -> None:  # noqa: B027
        """Start on `turn` without waiting. The next call is `time`, with the same turn."""

    def serve(self, stretch: StretchPlan) -> Series:
        """Called only on a target that takes --clients and --rate."""
        raise NotImplementedError

    def outputs(self, input_set: int = 0) -> Outputs:
        """Those of the first run, or of an untimed run that is made now on another set of inputs."""
        return Outputs(reason="this target returns no outputs")

    def usage(self) -> Usage:
        return Usage()

    def pin(self, cpu: int | None) -> int | None:
        """Stay on `cpu`, or on a core of its own choice. Returns the core, or None if it cannot."""
        return None

    def unpin(self) -> None: ...  # noqa: B027

    def memory(self) -> int | None:
        """Resident bytes just now."""
        return None

    def loaded_packages(self, names: list[str]) -> dict[str, bool]:
        """Whether it has loaded each distribution. It leaves out those that it cannot tell of."""
        return {}

    def time_probe(self, probe: RateProbe) -> list[int]:
        """Nanoseconds of a few runs, with the workload's runtime and settings. Empty if it cannot."""
        return []

    def start_trace(self) -> None:
        """Profile every later run, lead-in included. Called only if `can_trace`."""
        raise NotImplementedError

    def finish_trace(self, with_graph: bool) -> Trace | ForeignTrace:
        """After this, only a runner that cannot restart is asked to time again."""
        raise NotImplementedError

    def sample(self, turn: Turn, period_ns: int, gentle: bool) -> RawSamples:
        """Called only if its launcher `can_sample`. A `gentle` turn sends no signal to code that waits."""
        raise NotImplementedError

    def read_code(self, path: str, offset: int, size: int) -> bytes:
        """Part of a file that `sample` named. Empty if it cannot be read."""
        return b""

    def find_variants(self, path: str, names: list[str]) -> dict[str, int]:
        """Where in the file the code is that each of these indirect functions stands for."""
        return {}


class Launcher(ABC):
    """Opens runners of one workload on one target."""

    #: Each runner is a fresh process or boot. Otherwise one is opened and kept.
    can_restart = True
    #: A runner can stay loaded while another one works. Otherwise whole launches alternate.
    can_coexist = True
    #: Its runners can tell which functions their runs are in.
    can_sample = False
    on_host = HostMetrics()

    @abstractmethod
    def open(self, seed: int) -> Runner:
        """Begin to load, without waiting. Both sides of a pair get the same seed."""

    def share_parent(self, other: "Launcher") -> AbstractContextManager[bool]:
        """Within it, the runners of both are forked from one parent, which is quicker. False if not."""
        return nullcontext(False)

    def now(self) -> float:
        """Seconds on the clock that budgets are spent against. `system.awake` leaves out a suspension."""
        return time.perf_counter()

    def delay(self) -> float:
        """The part of `now` that has gone to getting requests to the workload and back, as over a link."""
        return 0.0

    def close(self) -> None:  # noqa: B027
        """Release what outlives the runners, such as a connection."""
