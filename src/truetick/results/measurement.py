"""How long a workload takes."""

from typing import TYPE_CHECKING, Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType

from truetick.catalog.metrics import METRICS
from truetick.quantities import Unit
from truetick.results.device import DeviceTimes
from truetick.results.document import Document
from truetick.results.gate import GateOutcome
from truetick.results.method import LongRun
from truetick.results.metrics import Budget, MetricValue
from truetick.results.readings import Process
from truetick.results.subject import Subject

if TYPE_CHECKING:
    # Whatever truetick times has every figure, so its callers need no check.
    Stated = float | Any
else:
    Stated = float | None


class Mode(Struct):
    median: float
    share: float


class Spread(Struct, kw_only=True):
    """Of one part of the requests' latency, in ns."""

    mean: float
    min: float
    median: float
    p90: float
    p99: float
    max: float


class RatePoint(Struct, kw_only=True):
    """A rate that the search for the highest one tried."""

    rate: float
    reached: float
    overloaded: bool
    #: The worst of the budgets'.
    outcome: GateOutcome
    requests: int
    median: float
    p99: float
    budgets: list[Budget]


class Capacity(Struct, kw_only=True):
    """The highest rate that keeps the budgets, in requests a second."""

    #: None where no rate seemed to.
    rate: float | None
    #: The highest that was shown to keep them, and the lowest that was shown to break one.
    low: float | None
    high: float | None
    #: What it serves with no pause between requests.
    saturated: float
    #: Lowest rate first.
    points: Annotated[list[RatePoint], Meta(min_length=1)]


class Traffic(Struct, kw_only=True):
    """The load that a workload was under. Rates are requests a second."""

    rate: float | None
    clients: int
    reached: float
    overloaded: bool
    #: The share of the clients' time that a rate asks for. None for a server or a coroutine.
    utilisation: float | None
    #: A request's latency is the sum of these two.
    wait: Spread
    service: Spread
    #: How late requests were sent. With a rate, it is part of the wait.
    lateness: Spread
    #: With --rate max.
    capacity: Capacity | None = None


class Latency(Struct, kw_only=True):
    """Times are of one run, in `unit`, over valid samples."""

    unit: Unit
    #: 0 where a file does not state it.
    count: int
    #: None where another tool's summary leaves it out. There is always a median or a mean.
    median: Stated
    mean: Stated
    min: Stated
    max: Stated
    #: The median's 95% interval.
    low: float | None
    high: float | None
    #: None where a file gives only a summary.
    p90: float | None
    p99: float | None
    #: Runs per second: back to back, or as reached under load.
    throughput: float | None = None
    #: Runs in each sample.
    batch: int = 1
    processes: int = 1
    #: Medians over the processes. `load` is always in ns.
    load: float | None = None
    first_run: float | None = None
    #: Bytes; the largest over the processes.
    peak_memory: int | None = None
    #: Both of them, where the samples fall into two groups.
    modes: list[Mode] = []
    #: With --device.
    device: DeviceTimes | None = None
    metrics: list[MetricValue] | UnsetType = UNSET
    budgets: list[Budget] | UnsetType = UNSET
    #: With --clients or --rate.
    traffic: Traffic | UnsetType = UNSET
    #: With --soak.
    long_run: LongRun | UnsetType = UNSET

    def __post_init__(self) -> None:
        if self.median is None and self.mean is None:
            raise ValueError("a summary has neither a median nor a mean")
        least, most = (self.level if end is None else end for end in (self.min, self.max))
        # Another tool's figures are each rounded on their own.
        slack = 0.002 * abs(most)
        if self.count < 0 or not least - slack <= self.level <= most + slack:
            raise ValueError("a summary's count, median, minimum and maximum contradict each other")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("an interval ends before it begins")

    @property
    def basis(self) -> str:
        """The name of the figure that stands for a run."""
        return "mean" if self.median is None else "median"

    @property
    def level(self) -> float:
        return float(getattr(self, self.basis))

    def all_metrics(self) -> list[MetricValue]:
        """With those that an older or another tool's file holds only in the fields above."""
        in_fields = {
            name: MetricValue(
                name=name,
                unit=metric.unit or self.unit,
                value=value,
                counts="runs" if metric.unit == "1/s" else UNSET,
            )
            for name, metric in METRICS.items()
            if metric.summary_field and (value := getattr(self, metric.summary_field)) is not None
        }
        return list((in_fields | {metric.name: metric for metric in self.metrics or ()}).values())


class Measurement(Document, tag="measurement", kw_only=True):
    summary: Latency
    subject: Subject
    processes: list[Process]
