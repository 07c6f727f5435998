"""Whether it changed, and why."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from truetick.quantities import Unit
from truetick.results.document import Document, Failure
from truetick.results.functions import FunctionChange, SampledChange, Samples
from truetick.results.gate import Gate, GateOutcome, worst_outcome
from truetick.results.method import LongRun, Method
from truetick.results.metrics import Budget, MetricChange, MetricVerdict, Phase
from truetick.results.readings import Process
from truetick.results.subject import Subject
from truetick.results.trace import Trace

Verdict = Literal["slower", "faster", "same", "undecided"]
VERDICT_OF: dict[MetricVerdict, Verdict] = {
    "worse": "slower",
    "better": "faster",
    "same": "same",
    "undecided": "undecided",
}
Factor = Annotated[float, Meta(gt=0)]


class Estimate(Struct, frozen=True):
    """Candidate over baseline, with its interval."""

    ratio: Factor
    low: Factor | None
    high: Factor | None


class Difference(Struct, frozen=True):
    """Something that is not the same on the two sides. None stands for absent."""

    what: str
    baseline: str | None
    candidate: str | None


class OperatorChange(Struct, kw_only=True):
    """Matched operators. Where nodes were fused or split, a side has several; where added, none."""

    name: str
    type: str
    #: Candidate minus baseline in one profiled run, with its 95% interval.
    delta: float
    low: float | None = None
    high: float | None = None
    baseline: float = 0
    candidate: float = 0
    baseline_nodes: list[str] = []
    candidate_nodes: list[str] = []
    #: Of `operators`, `kernel`, `provider` or `dtype`.
    differences: list[Difference] = []
    #: The path of the PyTorch module that it ran in.
    module: str | None = None
    #: In a language model.
    phase: Phase | None = None

    @property
    def label(self) -> str:
        """What reports call it. A row with its module's name is that module's own code."""
        if not self.module:
            return self.name
        return f"{self.module}/{self.type if self.name == self.module else self.name}"


class Explanation(Struct, kw_only=True):
    #: The answer to "why", in a sentence.
    text: str
    #: Many operators changed little, and none is to blame.
    spread: bool = False
    #: The operators' changes, summed by type. Each is named after its type.
    types: list[OperatorChange] = []
    #: The same by PyTorch module. Each includes its submodules, so they do not add up.
    modules: list[OperatorChange] = []
    #: The time in no operator, less overlap. With the operators it sums to `total`.
    remainder: OperatorChange
    total: OperatorChange


class PhaseChange(Struct, kw_only=True):
    """A language model's prefill or decode. It has operators only if it changed, and was profiled."""

    phase: Phase
    #: The name of the metric that has its verdict.
    metric: str
    #: The types of operator that clearly hold most of its change.
    culprits: list[str] = []
    types: list[OperatorChange] = []
    remainder: OperatorChange | None = None
    total: OperatorChange | None = None


class Allocation(Struct, frozen=True):
    """Bytes on each side."""

    name: str
    type: str
    baseline: int
    candidate: int

    @property
    def delta(self) -> int:
        return self.candidate - self.baseline


class MemoryExplanation(Struct, kw_only=True):
    """What the runtime's allocator held in the first run."""

    #: The most at once. It is named after the candidate's operator at that moment.
    peak: Allocation
    #: Before the first operator, which is mostly weights.
    at_start: Allocation
    #: Those whose allocations differ, largest change first. Buffers are freed, so they do not add up.
    operators: list[Allocation]


class OutputAccuracy(Struct, kw_only=True):
    """One output of the candidate against the baseline's, over all inputs."""

    name: str
    #: The largest absolute difference.
    max_error: float
    #: The lowest over the inputs. None for a single number.
    cosine: float | None
    #: For class scores: the share of predictions in which both sides rank the same class first.
    top1: float | None


class OutputCheck(Struct, kw_only=True):
    status: Literal["agree", "differ", "not-compared"]
    text: str
    #: The largest difference over the largest magnitude, in the output that is nearest its tolerance.
    error: float | None = None
    tolerance: float | None = None
    #: Where there are several inputs: how many were compared, how many differ, and the worst one's name.
    inputs: int | UnsetType = UNSET
    differing: int | UnsetType = UNSET
    worst: str | UnsetType = UNSET
    #: For language models: the first token that differs, counted from 1.
    parts_at: int | UnsetType = UNSET
    #: Of the outputs that are arrays of numbers on both sides, the least accurate first.
    accuracy: list[OutputAccuracy] | UnsetType = UNSET


class LogMessage(Struct, frozen=True):
    side: Literal["baseline", "candidate"]
    text: str
    count: int


class Change(Struct, kw_only=True):
    """One candidate against its baseline."""

    #: The candidate's, where the sides run different ones.
    workload: str
    baseline: str
    candidate: str
    verdict: Verdict
    #: Candidate over baseline, with its interval.
    ratio: Factor
    low: Factor | None
    high: Factor | None
    #: Largest change first.
    operators: list[OperatorChange] = []
    #: What `ratio` compares: the typical run, or the mean where only the slow runs changed.
    basis: Literal["typical", "mean"] = "typical"
    #: Both, whichever the verdict rests on. None where the sides did not take turns.
    typical: Estimate | None = None
    mean: Estimate | None = None
    #: Of these intervals. The operators' are always 95%.
    confidence: float = 0.95
    threshold: float = 0.02
    pairs: int = 0
    seconds: float = 0
    #: Why it is undecided, and what more time would buy.
    outlook: str | None = None
    unit: Unit = "ns"
    baseline_median: float | None = None
    candidate_median: float | None = None
    explanation: Explanation | None = None
    #: Where the runtime reports memory by operator.
    memory: MemoryExplanation | UnsetType = UNSET
    outputs: OutputCheck | None = None
    #: In the interpreter and its packages.
    differences: list[Difference] = []
    #: Messages that only one side printed.
    logs: list[LogMessage] = []
    #: Only where a limit was set. Of several, it is the one that fared worst.
    gate: Gate | None = None
    #: All of them, where there are several.
    gates: list[Gate] | UnsetType = UNSET
    #: On the candidate.
    budgets: list[Budget] | UnsetType = UNSET
    metrics: list[MetricChange] | UnsetType = UNSET
    #: The one that the headline goes by, if not the latency. `verdict` and `ratio` are always the latency's.
    metric: str | UnsetType = UNSET
    #: For language models.
    phases: list[PhaseChange] | UnsetType = UNSET
    #: One process of a side, such as a server, served every pair.
    shared_process: bool | UnsetType = UNSET
    method: Method | UnsetType = UNSET
    #: The baseline's and the candidate's. Empty where none was made.
    long_runs: list[LongRun] | UnsetType = UNSET
    #: Where functions were sampled: largest change first, and then what is in none of them.
    functions: list[FunctionChange] | UnsetType = UNSET
    sampling: SampledChange | UnsetType = UNSET

    def __post_init__(self) -> None:
        if not (self.low or 0) <= self.ratio <= (self.high or self.ratio):
            raise ValueError("a ratio lies outside its own interval")

    @property
    def headline(self) -> MetricChange | None:
        """None where that is the latency."""
        return next((each for each in self.metrics or () if each.name == self.metric), None)

    @property
    def leading(self) -> "Change | MetricChange":
        """The record with the headline's ratio and interval."""
        return self.headline or self

    @property
    def leading_verdict(self) -> Verdict:
        """The headline's, in which `slower` stands for worse."""
        return VERDICT_OF[self.headline.verdict] if self.headline else self.verdict

    @property
    def all_gates(self) -> list[Gate]:
        return self.gates or ([self.gate] if self.gate else [])

    @property
    def outcome(self) -> GateOutcome | None:
        """The worst of its gates' and budgets', if it has any."""
        return worst_outcome([*self.all_gates, *(self.budgets or ())])

    @property
    def title(self) -> str:
        """What a finding's `about` calls it."""
        named = self.candidate.startswith(self.workload)
        return self.candidate if named else f"{self.workload}: {self.candidate}"


class Side(Struct, kw_only=True):
    """One side's raw data. Process i, and its turn j, are paired with the other side's."""

    subject: Subject
    processes: list[Process] = []
    traces: list[Trace] = []
    #: From processes of their own, which were started after the verdict.
    samples: Samples | UnsetType = UNSET


class Sides(Struct):
    baseline: Side
    candidate: Side


class ComparisonSummary(Struct):
    comparisons: list[Change]


class Comparison(Document, tag="comparison", kw_only=True):
    summary: ComparisonSummary
    #: The data behind each of `summary.comparisons`, in the same order.
    sides: list[Sides]
    failures: list[Failure] = []

    def __post_init__(self) -> None:
        if len(self.sides) != len(self.summary.comparisons):
            raise ValueError("the comparisons and their sides differ in number")
