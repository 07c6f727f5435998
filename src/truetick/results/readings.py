"""Raw readings, grouped as they were taken: turns within processes."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from truetick.catalog.metrics import METRICS
from truetick.errors import UsageError
from truetick.results.clock import NS_PER_SECOND, Clock, Positive
from truetick.results.device import DeviceReadings

Count = Annotated[int, Meta(ge=0)]


class Correction(Struct, frozen=True):
    """An impossible reading: repaired to `ticks`, or set aside where that is None."""

    index: Count
    ticks: int | None
    reason: str


class Served(Struct, kw_only=True):
    """How a stretch under load went. Its series starts each reading at the request's arrival."""

    #: Arrivals a second. With None, each client sent a request as soon as its last had ended.
    rate: Annotated[float, Meta(gt=0)] | None
    clients: Positive
    #: For each request, the ns until it was served, and those among them by which it was sent late.
    waits: list[int]
    late: list[int]
    #: The time in which as many requests ended as are counted.
    span_ns: int
    #: What a run took in the warm-up, with no other in flight.
    alone_ns: int
    #: The time for which the workload had a core or waited for one, over all threads.
    wanted_ns: int = 0
    #: With one thread, its wait for a core. It stays in the latencies, since the queue met it.
    waited_ns: int = 0


class TimedReply(Struct, kw_only=True, omit_defaults=True):
    """One request. A count is None where the engine does not tell."""

    #: Nanoseconds from the start of the request to each token, or to each chunk of several.
    arrivals: list[int]
    new_tokens: int
    prompt_tokens: int | None = None
    #: Those of the prompt that came from a cache.
    cached_tokens: int | None = None
    #: Nanoseconds that it waited for a core before its first token, and after it.
    waits: tuple[int, int] | None = None
    #: With --rate, nanoseconds from its arrival to its start.
    queued_ns: int = 0


class Series(Struct, kw_only=True, omit_defaults=True):
    """The readings of one uninterrupted turn."""

    clock: str
    starts: list[int]
    ends: list[int]
    #: Roll-overs within each reading, where the device counts them.
    wraps: list[int] | None = None
    #: Runs inside each reading.
    batch: Positive = 1
    #: Each reading is another tool's mean or median of many runs.
    summarised: bool = False
    #: Leading readings that woke the side up, and are not samples.
    lead_in: Count = 0
    #: Time that the samples spent waiting for a core held by other work, where that is known.
    waited_ns: int | None = None
    #: In its place, a wait that is not taken off the samples, such as the sum over several threads.
    queued_ns: int | None = None
    #: Time in which none of the workload's threads ran or was ready to: it slept, or waited for something.
    idle_ns: int | None = None
    #: CPU time of the workload's other threads and helper processes, where it has any.
    background_ns: int | None = None
    #: By metric, the sum of the values that its runs gave, and their number.
    totals: dict[str, tuple[float, Positive]] = {}
    #: For a language model, one for each sample.
    replies: list[TimedReply] = []
    corrections: list[Correction] = []
    #: With --device.
    device: DeviceReadings | None = None
    #: With --clients or --rate.
    served: Served | None = None

    def __post_init__(self) -> None:
        count = len(self.ends)
        if len(self.starts) != count or (self.wraps is not None and len(self.wraps) != count):
            raise ValueError("a series has lists of unequal length")
        if self.served and not self.lead_in < count == len(self.served.waits) == len(self.served.late):
            raise ValueError("a stretch has no requests, or lists of unequal length")
        if any(correction.index >= count for correction in self.corrections):
            raise ValueError("a correction names a reading that is not there")


class MachineCounters(Struct, kw_only=True, omit_defaults=True):
    """What the machine did over a process's life. A field is None where the system does not tell."""

    #: Share of CPU time that a hypervisor gave to others.
    steal: float | None = None
    #: cgroup scheduling periods, and those among them in which the quota ran out.
    periods: int | None = None
    throttled_periods: int | None = None
    celsius: float | None = None


class Process(Struct, kw_only=True):
    """Everything read from one launch of a workload. Processes, not runs, are independent evidence."""

    load_ns: int | None = None
    first_run: Series | None = None
    warmup: list[Series] = []
    turns: list[Series] = []
    #: Turns that check the method or age the process. They never enter a latency.
    check_turns: list[Series] | UnsetType = UNSET
    #: It was a copy of a parent that had imported the runtime, so it has no peak memory of its own.
    forked: bool | UnsetType = UNSET
    #: Turns taken with the profiler on. They never enter a latency.
    traced_turns: list[Series] = []
    peak_memory: int | None = None
    #: The core that both sides of a comparison were kept on.
    core: int | None = None
    machine: MachineCounters | None = None
    #: By name, the metrics that have no field above.
    values: dict[str, float] | UnsetType = UNSET

    def get(self, metric: str) -> float | None:
        own = metric in METRICS and METRICS[metric].process_field
        return getattr(self, own) if own else (self.values or {}).get(metric)

    def set(self, metric: str, value: float) -> None:
        if own := metric in METRICS and METRICS[metric].process_field:
            setattr(self, own, value)
        else:
            self.values = (self.values or {}) | {metric: float(value)}


def clock_named(clocks: Iterable[Clock], name: str) -> Clock:
    for clock in clocks:
        if clock.name == name:
            return clock
    raise UsageError(
        f"The result is damaged: its samples refer to a clock {name!r} that is missing. Measure again."
    )


def samples(series: Series, clocks: Iterable[Clock]) -> list[float]:
    """The time of one run for each valid sample, in the clock's unit."""
    clock = clock_named(clocks, series.clock)
    plain = clock.modulus is None and clock.direction == "up" and clock.rate == (NS_PER_SECOND, 1)
    spans: list[int | None]
    if plain:
        spans = [end - start for start, end in zip(series.starts, series.ends, strict=True)]
    else:
        wraps: Sequence[int | None] = series.wraps or [None] * len(series.ends)
        readings = zip(series.starts, series.ends, wraps, strict=True)
        spans = [clock.to_unit(clock.elapsed(*reading)) for reading in readings]
    for correction in series.corrections:
        spans[correction.index] = None if correction.ticks is None else clock.to_unit(correction.ticks)
    return [span / series.batch for span in spans[series.lead_in :] if span is not None]


def pooled_samples(turns: Iterable[Series], clocks: list[Clock]) -> list[float]:
    return [value for turn in turns for value in samples(turn, clocks)]


def timed_samples(processes: Iterable[Process], clocks: list[Clock]) -> list[float]:
    """All that enter a latency."""
    return pooled_samples((turn for process in processes for turn in process.turns), clocks)
