"""Operator events of profiled runs, whichever runtime they came from."""

from msgspec import Struct

from truetick.results.clock import Clock
from truetick.results.metrics import Phase
from truetick.results.readings import Count


class OperatorWork(Struct, frozen=True, omit_defaults=True):
    """The least that one call of an operator must do."""

    flops: float
    bytes: float
    #: The part of `bytes` that is the weights of a matrix product or convolution.
    weights: float = 0
    #: What a matrix product or convolution computes in. Other operators do too little arithmetic to matter.
    precision: str | None = None


class OperatorMemory(Struct, frozen=True):
    """Bytes in the runtime's allocator, at an operator's first call."""

    #: What it took and had not given back when it ended: mostly its outputs, unless they reuse a buffer.
    allocated: int
    #: All that was in use just then.
    in_use: int


class Operator(Struct, kw_only=True, omit_defaults=True):
    """A node of the model. All but its name and type are given only where the runtime tells."""

    #: Unique within a trace.
    name: str
    type: str
    kernel: str | None = None
    provider: str | None = None
    dtype: str | None = None
    input_shapes: list[list[int]] = []
    output_shapes: list[list[int]] = []
    #: The name of the operator that it runs inside.
    parent: str | None = None
    #: Tensor names, which survive fusion better than node names do.
    reads: list[str] = []
    writes: list[str] = []
    #: It may also do the cheap steps that follow `writes` in the model, such as an activation.
    may_include_epilogue: bool = False
    #: It only hands work to the operators inside it, as a delegate call does, so its own time is no work.
    wrapper: bool = False
    #: The executions that each of its events stands for, where the source sums them.
    calls: int = 1
    #: The layers of the model's source code that it came from.
    source: str | None = None
    #: The path of the PyTorch module that it ran in.
    module: str | None = None
    #: In a language model.
    phase: Phase | None = None
    #: Of its inputs and then its outputs, where their shapes are the same in every call.
    dtypes: list[str] = []
    work: OperatorWork | None = None
    memory: OperatorMemory | None = None

    @property
    def own_name(self) -> str:
        """Without the module's path, which `name` has only to be unique."""
        return self.name.removeprefix(f"{self.module}/") if self.module else self.name


class Event(Struct, array_like=True, gc=False):
    """One execution of `Trace.operators[operator]`. Events nest only within a lane: a thread or stream."""

    operator: Count
    start: int
    end: int
    lane: int = 0


class TracedRun(Struct, kw_only=True, omit_defaults=True):
    start: int
    end: int
    events: list[Event]
    #: Recorded, but left out of the means.
    warmup: bool = False


class Trace(Struct, kw_only=True):
    """Times are ticks of `clock`, already unwrapped so that they only rise."""

    clock: Clock
    #: In the order in which they first ran.
    operators: list[Operator]
    runs: list[TracedRun]
    #: The source ended, or hit its cap, before the last run did.
    truncated: bool = False
    #: How many events were left out, by reason.
    skipped: dict[str, int] = {}
    #: False where the source gives durations only, so that events are laid end to end.
    timeline: bool = True
    #: Where the source gives only means: the runs that the one here stands for, and their extremes.
    mean_of: Count | None = None
    extremes: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        count = len(self.operators)
        if any(event.operator >= count for run in self.runs for event in run.events):
            raise ValueError("an event names an operator that is not there")


class ForeignTrace(Struct, frozen=True):
    """A runtime's own profile, on its way to that runtime's importer."""

    runtime: str
    content: bytes
    #: The graph as the runtime ran it, where it can export that.
    graph: bytes | None = None
