"""Which change made it slower."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from truetick.results.comparison import Change, Comparison, OperatorChange
from truetick.results.document import Document, Failure
from truetick.results.functions import FunctionChange

SearchOutcome = Literal["found", "none", "gradual", "undecided"]


class Revision(Struct, frozen=True):
    #: A commit's full hash, or a release's version.
    id: str
    #: What people are shown.
    label: str


class Culprit(Struct, kw_only=True):
    """A step between neighbouring revisions, measured afresh once the search had led to it."""

    workload: str
    good: str
    bad: str
    #: Between the two, and broken or among broken ones. Any of them, or `bad`, may be to blame.
    skipped: list[str] = []
    #: `bad` over `good`, with its 95% interval.
    ratio: float
    low: float | None
    high: float | None
    #: Largest change first.
    operators: list[OperatorChange] = []
    functions: list[FunctionChange] | UnsetType = UNSET
    #: Of the commit `bad`.
    subject: str | None = None
    #: Those that differ between the two commits.
    files: list[str] = []
    #: The merge that brought it into the range's main line.
    merge: str | None = None
    #: Its place in `Bisection.comparisons`.
    comparison: int


class Stretch(Struct, frozen=True):
    """A part of the range, as all the search's comparisons together estimate it."""

    good: str
    bad: str
    ratio: float


class Skip(Struct, frozen=True):
    revision: str
    reason: str
    log: str | None = None


class Probe(Struct, frozen=True):
    """The evidence on two revisions: `bad` over `good` in each pair of processes."""

    good: str
    bad: str
    ratios: list[float]


class Search(Struct, kw_only=True):
    """What became of one workload."""

    workload: str
    outcome: SearchOutcome
    #: False where Ctrl-C or a failure cut it short.
    finished: bool = True
    #: The bad end against the good one.
    ends: Change
    #: A slowdown that the culprits leave over, and that is in no single revision.
    gradual: Stretch | None = None
    #: No step that is not named has a larger ratio, in the parts that were measured.
    largest_step: float | None = None
    #: Parts that may hold a step, where the time ran out first.
    suspects: list[Stretch] = []
    #: Each measured revision against the good end.
    levels: list[Stretch] = []
    skipped: list[Skip] = []
    probes: list[Probe] = []


class BisectionSummary(Struct, kw_only=True):
    outcome: SearchOutcome
    #: Oldest first.
    culprits: list[Culprit]
    #: Steps that made it faster, which `--scan` looks for too.
    fixes: list[Culprit] = []
    good: str
    bad: str
    package: str | None = None
    #: In the range's main line, with both ends.
    revisions: int
    scan: bool = False
    #: What every ratio here is of, if not the latency.
    metric: str | UnsetType = UNSET


class Bisection(Document, tag="bisection", kw_only=True):
    summary: BisectionSummary
    searches: list[Search]
    #: Of the ends and the culprits, with their raw readings.
    comparisons: list[Comparison]
    failures: list[Failure] = []
