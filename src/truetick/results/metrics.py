"""Metrics, and the limits on them. Each record carries its unit, so a file describes itself."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from truetick.catalog.metrics import METRICS, Better
from truetick.results.gate import GateOutcome

MetricVerdict = Literal["worse", "better", "same", "undecided"]
#: Stands for the ratio of a change from zero, since JSON has no infinity.
FROM_ZERO = 1e6
#: The budget whose limit is the tolerance for outputs.
OUTPUTS = "outputs"


def grows_as_it_worsens(value: float, better: Better) -> bool:
    """Its magnitude does, so a ratio above one is worse."""
    return value == 0 or (better == "lower") == (value > 0)


#: Of a language model's request.
Phase = Literal["prefill", "decode"]
PHASES: tuple[Phase, ...] = ("prefill", "decode")
#: The time that goes with each phase's speed.
TIME_OF = {"prefill": "ttft", "decode": "tpot"}
#: The phase that each metric is about.
PHASE_OF: dict[str, Phase] = {"ttft": "prefill", "prefill": "prefill", "tpot": "decode", "decode": "decode"}


class RecordedMetric(Struct, frozen=True):
    """What a workload said of a metric of its own."""

    unit: str
    better: Better


class _Named(Struct, kw_only=True):
    name: str
    unit: str
    #: What a rate counts, such as runs or items.
    counts: str | UnsetType = UNSET

    @property
    def label(self) -> str:
        return METRICS[self.name].label if self.name in METRICS else self.name

    @property
    def shown_unit(self) -> str:
        return f"{self.counts}/s" if self.counts else self.unit


class MetricValue(_Named, kw_only=True):
    value: float
    #: Either end is None where the readings do not bound it.
    low: float | None = None
    high: float | None = None


class MetricChange(_Named, kw_only=True):
    baseline: float
    candidate: float
    #: Candidate over baseline, with its interval.
    ratio: float
    low: float | None
    high: float | None
    verdict: MetricVerdict
    better: Better = "lower"
    threshold: float = 0.02
    #: It got clearly and materially worse, beyond what the latency did.
    notable: bool = False
    #: Why it is undecided, for the one that the headline goes by.
    outlook: str | UnsetType = UNSET

    @property
    def grows_as_it_worsens(self) -> bool:
        return grows_as_it_worsens(self.baseline, self.better)


class Budget(_Named, kw_only=True):
    """An absolute bound: an upper one where lower is better. `regressed` means that it is broken."""

    outcome: GateOutcome
    limit: float | None
    value: float | None
    low: float | None = None
    high: float | None = None
    better: Better = "lower"
    confidence: float = 0.95
    #: Why it is undecided, and what more time would buy.
    outlook: str | None = None
