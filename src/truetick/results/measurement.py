"""How long a workload takes."""

from msgspec import Struct

from truetick.results.clock import Unit
from truetick.results.document import Document
from truetick.results.readings import Process
from truetick.results.subject import Subject


class Mode(Struct):
    median: float
    share: float


class Latency(Struct, kw_only=True):
    """Times are of one run, in `unit`, over valid samples."""

    unit: Unit
    count: int
    median: float
    mean: float
    min: float
    max: float
    #: The median's 95% interval.
    low: float | None
    high: float | None
    p90: float
    p99: float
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


class Measurement(Document, tag="measurement", kw_only=True):
    summary: Latency
    subject: Subject
    processes: list[Process]
