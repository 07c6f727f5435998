"""Several workloads together: as one run measured them, and over the recorded commits."""

from typing import Literal

from msgspec import Struct

from truetick.results.comparison import Comparison, Estimate
from truetick.results.document import Document, Failure
from truetick.results.gate import Gate, GateOutcome
from truetick.results.measurement import Measurement

#: Worst first. `new` is not in the baseline, `skipped` had no time left, and `measured` has no baseline.
EntryOutcome = Literal["failed", "regressed", "undecided", "skipped", "new", "passed", "measured"]


class Entry(Struct, kw_only=True):
    """What became of one entry of truetick.toml."""

    name: str
    outcome: EntryOutcome
    gate: Gate | None = None
    #: Its place in the suite's `results`.
    result: int | None = None
    #: Why it failed, was skipped or is new.
    reason: str | None = None
    #: The Dask worker that ran it.
    worker: str | None = None


class Check(Struct, kw_only=True):
    #: The worst of the entries'.
    outcome: EntryOutcome
    #: In the file's order, each exactly once.
    entries: list[Entry]
    #: As given to `--against`, its merge base with HEAD, and the commit that was checked.
    against: str | None = None
    baseline: str | None = None
    candidate: str | None = None
    #: The most that the chance of any false regression can be, over all the entries together.
    false_alarm_rate: float | None = None
    seconds: float = 0


class SuiteSummary(Struct):
    measured: int
    failed: int
    #: None for a suite that `check` did not make.
    check: Check | None = None


class Suite(Document, tag="suite", kw_only=True):
    summary: SuiteSummary
    #: Only `check --against` gives comparisons, and each holds one change.
    results: list[Measurement | Comparison]
    failures: list[Failure] = []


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
