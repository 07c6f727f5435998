"""How each entry of a suite changed over the recorded commits."""

from msgspec import Struct

from truetick.results.comparison import Estimate
from truetick.results.document import Document
from truetick.results.gate import Gate, GateOutcome


class HistoryPoint(Struct, frozen=True, gc=False):
    """A commit over the oldest of its series, with the 95% interval."""

    commit: str
    #: Commits since the oldest of the whole history.
    place: int
    ratio: float
    low: float
    high: float


class StepCause(Struct, frozen=True):
    """An operator or a function, and the time that it gained in one run."""

    name: str
    delta: float
    unit: str = "ns"


class HistoryStep(Struct, kw_only=True):
    #: It came after `good`, and no later than `bad`.
    good: str
    bad: str
    ratio: float
    low: float
    high: float
    is_worse: bool
    #: How many commits that leaves, and the subject of `bad`.
    commits: int
    subject: str = ""
    operators: list[StepCause] = []
    functions: list[StepCause] = []
    #: The command that narrows it down, to be run in the folder of the suite.
    bisect: str
    accepted: bool = False
    reason: str | None = None


class HistorySeries(Struct, kw_only=True):
    """One metric of one entry, on one kind of machine."""

    name: str
    metric: str
    machine: str
    former_names: list[str] = []
    #: The newest reading, which unlike a ratio depends on that day's machine.
    value: float
    unit: str
    #: A ratio above one is worse.
    grows_as_it_worsens: bool
    threshold: float
    #: The commits that have a level. Where they are many, `points` has an even choice of them.
    count: int
    points: list[HistoryPoint]
    steps: list[HistoryStep]
    #: The newest commit over the oldest.
    drift: Estimate
    #: On the drift, less the steps that were accepted.
    gate: Gate | None = None
    #: The suite no longer lists the entry, or its machine is no longer used, so it has no gate.
    retired: bool = False


class HistorySummary(Struct, kw_only=True):
    #: Worst first.
    series: list[HistorySeries]
    oldest: str
    newest: str
    #: From `oldest` to `newest`, recorded or not.
    commits: int
    #: The worst of the gates'.
    outcome: GateOutcome | None = None
    #: The one that was asked for.
    metric: str | None = None


class SuiteHistory(Document, tag="history", kw_only=True):
    summary: HistorySummary
