"""Which Python and native functions hold the time, from samples of where the workload's threads were."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

from truetick.results.readings import Count

FunctionKind = Literal["python", "native"]
#: An operator or a process only holds other frames. The last three are time that is in no function.
FrameKind = Literal["python", "native", "operator", "process", "system", "waiting", "unsampled"]
Time = Annotated[float, Meta(ge=0)]
_LONGEST_NAME = 70


def is_address_range(name: str) -> bool:
    """That is how a native function with no symbol is named."""
    return name.startswith("0x")


def brief_name(name: str) -> str:
    """C++ templates can run to pages, so their arguments are left out, innermost first."""
    while len(name) > _LONGEST_NAME and (shorter := re.sub(r"<[^<>]*>", "\0", name)) != name:
        name = shorter
    return name.replace("\0", "<...>")


class Routine(Struct, kw_only=True, omit_defaults=True):
    """What is known of a native function's code."""

    #: Tells one build of its library from another.
    build: str
    size: Count = 0
    #: It has no symbol, and is named by its range of addresses.
    stripped: bool = False
    #: "scalar", or the width of the vectors that it computed with, such as "256-bit".
    executes: str | None = None
    #: How often each instruction occurs in it. Only routines that took much time have this.
    mnemonics: dict[str, int] = {}


class StackFrame(Struct, kw_only=True, omit_defaults=True):
    name: str
    #: A Python file as it is imported, or a library without its version.
    module: str = ""
    kind: FrameKind
    #: A Python function of the standard library or of an installed package.
    is_library: bool = False
    routine: Routine | None = None


class Stack(Struct, array_like=True, gc=False):
    #: Places in `Samples.frames`, outermost first.
    frames: list[Count]
    #: ns a run.
    time: Time


class SampledProcess(Struct, kw_only=True):
    runs: Count
    samples: Count
    #: Of one run. The stacks come to more where threads ran at once.
    wall: Time
    stacks: list[Stack]


class Samples(Struct, kw_only=True):
    """Of one workload. In a comparison, process i took turns with the other side's."""

    frames: list[StackFrame] = []
    processes: list[SampledProcess] = []

    def __post_init__(self) -> None:
        stacks = [stack.frames for process in self.processes for stack in process.stacks]
        if any(not frames or max(frames) >= len(self.frames) for frames in stacks):
            raise ValueError("a stack names a frame that is not there")

    def first(self, count: int) -> "Samples":
        return Samples(frames=self.frames, processes=self.processes[:count])


class FunctionTime(Struct, kw_only=True):
    name: str
    module: str
    kind: FunctionKind
    #: Its own time in one run, summed over threads, without that of the functions that it calls.
    time: float
    #: The type of operator, the workload's own Python function or the program that most of it was in.
    within: str | None = None
    executes: str | None = None


class SampledRun(Struct, kw_only=True):
    """Means, in ns a run: functions + system + waiting + unsampled - overlap = total."""

    runs: int
    samples: int
    system: float
    waiting: float
    unsampled: float
    overlap: float
    total: float


class FunctionChange(Struct, kw_only=True):
    name: str
    module: str = ""
    #: None for a row that is no function.
    kind: FunctionKind | None = None
    #: Candidate minus baseline, in ns of self time a run, with its 95% interval over pairs.
    delta: float
    low: float | None = None
    high: float | None = None
    baseline: float = 0
    candidate: float = 0
    within: str | None = None
    baseline_executes: str | None = None
    candidate_executes: str | None = None

    @property
    def is_clear(self) -> bool:
        """Its interval excludes zero."""
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)


class SampledChange(Struct, kw_only=True):
    """The functions' changes + system + waiting + unsampled - overlap = total."""

    #: The answer to "why", in sentences.
    text: str = ""
    #: The names of the rows that `text` holds responsible.
    blamed: list[str] = []
    pairs: int
    seconds: float = 0
    system: FunctionChange
    waiting: FunctionChange
    unsampled: FunctionChange
    overlap: FunctionChange
    total: FunctionChange


class FlameBox(Struct, frozen=True):
    """A frame in a flame graph. It is drawn from `Samples`, and not saved."""

    kind: FrameKind
    name: str
    module: str
    #: With what it calls. For one side alone, that is the candidate.
    times: FunctionChange
    #: Each stack counts with its longer side, so that code which has vanished keeps its place.
    width: float
    children: list["FlameBox"]


class CodeFile(Struct, frozen=True):
    """On the target. Its size is 0 where it is no file, or is gone."""

    path: str
    size: int
    modified: int


class RawSamples(Struct, kw_only=True):
    """One sampled turn, on its way to the importer. Times are ns, and sums over the turn's `runs`."""

    runs: int
    wall: int
    cpu: int
    #: The part of `cpu` in the kernel, as the system's coarse ticks have it.
    system: int
    #: Waits for a core.
    queued: int
    #: The stretches of time that count.
    windows: list[tuple[int, int]] = []
    #: The CPU time that each sample stands for.
    period: int
    #: Its time, its program (None for the worker), its Python stack, and the file and offset of its
    #: address and of each caller's.
    samples: list[tuple[int, str | None, int | None, list[tuple[int, int]]]] = []
    files: list[CodeFile] = []
    #: Why there are no native samples, and what would allow them.
    refusal: str | None = None
    #: The files whose samples belong to the Python function that they were running.
    interpreters: list[int] = []
    #: Python's: a name, a module, and whether that is a library's.
    functions: list[tuple[str, str, bool]] = []
    stacks: list[list[int]] = []
    #: Of the calling thread: a time, its Python stack, and its wall and CPU time since the tick before.
    ticks: list[tuple[int, int, int, int]] = []
    #: Of every run, lead-in included, where the runtime's profiler was on.
    readings: list[tuple[int, int]] = []
