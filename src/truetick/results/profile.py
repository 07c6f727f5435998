"""Where the time goes."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from truetick.quantities import Unit
from truetick.results.document import Document
from truetick.results.functions import FunctionTime, SampledRun, Samples
from truetick.results.metrics import MetricValue, Phase
from truetick.results.readings import Process
from truetick.results.subject import Subject
from truetick.results.trace import Trace


class OperatorTime(Struct, kw_only=True):
    name: str
    type: str
    #: Its own time in one run, without that of the operators inside it.
    time: float
    calls: float = 1
    kernel: str | None = None
    provider: str | None = None
    dtype: str | None = None
    input_shapes: list[list[int]] = []
    output_shapes: list[list[int]] = []
    parent: str | None = None
    source: str | None = None
    #: The path of the PyTorch module that it ran in.
    module: str | None = None
    #: In a language model.
    phase: Phase | None = None
    #: In one run, over all its calls.
    flops: float | None = None
    bytes: float | None = None
    #: Which of the two would take longer at the best rates seen, and that time over its own.
    bound: Literal["compute", "memory"] | None = None
    efficiency: float | None = None
    #: The most that a run could gain if it reached those rates.
    headroom: float | None = None

    @property
    def label(self) -> str:
        """What reports call it."""
        return f"{self.module}/{self.name}" if self.module else self.name


class Remainder(Struct, kw_only=True):
    """The part of an operator or delegate call that none of its children covers."""

    name: str
    #: With its children.
    total: float
    before: float
    between: float
    after: float


class TypeTime(Struct):
    type: str
    time: float
    nodes: int


class Roofline(Struct):
    """The best rates seen on the workload's machine, with its runtime and threads."""

    #: FLOPs a second, by precision.
    compute: dict[str, Annotated[float, Meta(gt=0)]]
    #: Bytes a second, by the bytes that were moved.
    memory: Annotated[dict[int, Annotated[float, Meta(gt=0)]], Meta(min_length=1)]
    #: False if other work disturbed their measurement, so that they may be too low.
    quiet: bool = True


class Breakdown(Struct, kw_only=True):
    """Means over the profiled runs used: operators + unattributed - overlap = total."""

    unit: Unit
    runs: int
    total: float
    unattributed: float
    overlap: float
    #: Largest first.
    operators: list[OperatorTime]
    types: list[TypeTime] = []
    #: The parts of `unattributed`: before the first operator, between operators, after the last.
    before: float = 0
    between: float = 0
    after: float = 0
    #: The same split inside each parent, largest first.
    remainders: list[Remainder] = []
    #: Where a file's first run is reported apart from the rest.
    first_run: float | None = None
    #: Of the same runs as `total`, where the source has the times of several.
    median: float | None = None
    #: The median of unprofiled runs, and profiled over unprofiled time. None where there were none.
    latency: float | None = None
    overhead: float | None = None
    roofline: Roofline | None = None
    #: Where functions were sampled: largest first, and then what is in none of them.
    functions: list[FunctionTime] | UnsetType = UNSET
    sampling: SampledRun | UnsetType = UNSET
    #: What another tool's file states beside its times.
    metrics: list[MetricValue] | UnsetType = UNSET

    def share(self, time: float) -> float:
        """Of all rows together, which come to more than `total` where they overlap."""
        return time / (self.total + self.overlap) if self.total else 0


class Profile(Document, tag="profile", kw_only=True):
    summary: Breakdown
    subject: Subject
    trace: Trace
    processes: list[Process] = []
    samples: Samples | UnsetType = UNSET
