"""Whether a change stays under a limit."""

from collections.abc import Iterable
from typing import Literal, Protocol

from msgspec import UNSET, Struct, UnsetType

GateOutcome = Literal["passed", "regressed", "undecided"]


class Gate(Struct, kw_only=True):
    outcome: GateOutcome
    #: How much worse it may get, as a share: 0.05 is 5%.
    limit: float
    #: The statistic that the outcome rests on. To pass, both must stay under the limit.
    basis: Literal["typical", "mean"] = "typical"
    #: Of that statistic: candidate over baseline, and its interval.
    ratio: float
    low: float | None
    high: float | None
    confidence: float = 0.95
    #: Why it is undecided, and what more time would buy.
    outlook: str | None = None
    #: Where the outcome rests on another metric than the latency.
    metric: str | UnsetType = UNSET


class _Judged(Protocol):
    outcome: GateOutcome


def worst_outcome(judged: Iterable[_Judged]) -> GateOutcome | None:
    outcomes = {each.outcome for each in judged}
    worst_first: tuple[GateOutcome, ...] = ("regressed", "undecided", "passed")
    return next((outcome for outcome in worst_first if outcome in outcomes), None)
