"""How long a workload takes."""

from msgspec import UNSET, Struct, UnsetType

from truetick.catalog.metrics import METRICS
from truetick.quantities import Unit
from truetick.results.device import DeviceTimes
from truetick.results.document import Document
from truetick.results.method import LongRun
from truetick.results.metrics import MetricValue
from truetick.results.readings import Process
from truetick.results.subject import Subject


class Mode(Struct):
    median: float
    share: float


class Latency(Struct, kw_only=True):
    """Times are of one run, in `unit`, over valid samples."""

    unit: Unit
    #: 0 where a file does not state it.
    count: int
    median: float
    mean: float
    min: float
    max: float
    #: The median's 95% interval.
    low: float | None
    high: float | None
    #: None where a file gives only a summary.
    p90: float | None
    p99: float | None
    #: Runs per second, back to back.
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
    #: Those that have no field above.
    metrics: list[MetricValue] | UnsetType = UNSET
    #: With --soak.
    long_run: LongRun | UnsetType = UNSET

    def __post_init__(self) -> None:
        # Another tool's figures are each rounded on their own.
        slack = 0.002 * abs(self.max)
        if self.count < 0 or not self.min - slack <= self.median <= self.max + slack:
            raise ValueError("a summary's count, median, minimum and maximum contradict each other")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("an interval ends before it begins")

    def all_metrics(self) -> list[MetricValue]:
        in_fields = [
            MetricValue(name, metric.unit or self.unit, value)
            for name, metric in METRICS.items()
            if metric.summary_field and (value := getattr(self, metric.summary_field)) is not None
        ]
        return in_fields + (self.metrics or [])


class Measurement(Document, tag="measurement", kw_only=True):
    summary: Latency
    subject: Subject
    processes: list[Process]
