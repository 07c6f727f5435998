"""Which settings are best."""

from typing import Literal

from msgspec import Struct

from truetick.results.comparison import Comparison, OutputCheck, Sides
from truetick.results.document import Document
from truetick.results.metrics import Budget, MetricValue

#: By the names that `--vary` takes.
Tuned = dict[str, bool | int | float | str]
#: `tied` seems within the threshold of the best, `undecided` was too noisy to place, `untried` had no time.
CandidateStatus = Literal[
    "best",
    "tied",
    "undecided",
    "behind",
    "other-precision",
    "over-budget",
    "outputs-differ",
    "failed",
    "untried",
]
#: `fits` keeps a budget that the defaults break. `unconfirmed` led when the time ran out.
TuningOutcome = Literal["improved", "fits", "defaults", "unconfirmed", "none-fits"]


class Candidate(Struct, kw_only=True):
    label: str
    settings: Tuned
    status: CandidateStatus
    #: Why it is out.
    reason: str | None = None
    #: In the race.
    pairs: int = 0
    #: Over the defaults, as the race had it. The leader's is flattered by its luck.
    ratio: float | None = None
    #: Without intervals. Those of time are the defaults' figure, scaled by the pairs.
    metrics: list[MetricValue] = []
    outputs: OutputCheck | None = None
    #: The place of its fresh comparison with the defaults in `comparisons`.
    comparison: int | None = None


class TuningSummary(Struct, kw_only=True):
    outcome: TuningOutcome
    workload: str
    #: The goal, which every ratio is of.
    metric: str
    best: Tuned
    #: The best over the defaults. Only a fresh comparison gives an interval.
    ratio: float
    low: float | None
    high: float | None
    #: The first is the defaults.
    candidates: list[Candidate]
    #: On the best.
    budgets: list[Budget] = []
    #: The place in `candidates` of one with another precision that beats the best.
    offer: int | None = None
    #: Python that gives the runtime the best settings.
    api: list[str] = []
    #: What was left out, and why.
    notes: list[str] = []
    seconds: float = 0


class Tuning(Document, tag="tuning", kw_only=True):
    summary: TuningSummary
    comparisons: list[Comparison] = []
    #: The readings of the race.
    matches: list[Sides] = []

    @property
    def winner(self) -> Candidate | None:
        return next((each for each in self.summary.candidates if each.status == "best"), None)
