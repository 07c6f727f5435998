"""Follows a comparison's metrics, and says when one that nobody asked about deserves more pairs."""

from collections.abc import Sequence

from msgspec import UNSET

from truetick.analysis.compare.verdict import Pair
from truetick.analysis.metrics.figures import metrics_of
from truetick.analysis.metrics.shifts import Shift, as_judged, shift_of
from truetick.catalog.metrics import LATENCY, metric_named
from truetick.measure.goals import require_metrics
from truetick.measure.limits import Limits
from truetick.measure.side import SideState
from truetick.quantities import format_amount, format_percent, joined
from truetick.results.comparison import Change, Sides
from truetick.results.document import Finding
from truetick.results.metrics import MetricChange

#: A metric that is notable at this lax level is worth confirming.
_SUSPICION = 0.3
#: But with no more than this many further pairs.
_MOST_PAIRS_TO_CONFIRM = 12


class MetricWatch:
    def __init__(self, sides: Sequence[SideState], pairs: Sequence[Pair], limits: Limits) -> None:
        self._states, self._pairs, self._limits = sides, pairs, limits
        self._confirmations = 0

    def require(self) -> None:
        """A limit on a metric that only the baseline lacks is undecided: the change may have added it."""
        goals, sides = self._limits.goals, self._sides()
        require_metrics(goals.names, sides.candidate)
        require_metrics([goals.metric], sides.baseline)

    def shift(self, name: str, alpha: float | None = None) -> Shift | None:
        limits = self._limits
        threshold = limits.threshold if name == LATENCY else limits.goals.threshold_of(name)
        return shift_of(name, self._sides(), self._pairs, alpha or limits.alpha, threshold)

    def wants_another_pair(self) -> bool:
        """Asked once the question is answered. Only a metric that looks much worse costs any time."""
        latency = self.shift(LATENCY)
        suspects = [name for name, shift in self._shifts(_SUSPICION).items() if shift.is_notable(latency)]
        unconfirmed = [
            shift for shift in map(self.shift, suspects) if shift and not shift.is_notable(latency)
        ]
        self._confirmations += bool(unconfirmed)
        return bool(unconfirmed) and self._confirmations <= _MOST_PAIRS_TO_CONFIRM

    def describe(self, change: Change, doubt: str | None, doubts_any_verdict: bool) -> list[Finding]:
        """Gives `change` its metrics. `doubt` is why no time may be called the same or better."""
        goals, shifts = self._limits.goals, self._shifts()
        change.metrics = []
        change.metric = UNSET if goals.metric == LATENCY else goals.metric
        for name, shift in shifts.items():
            record = as_judged(shift.as_change(), change)
            record.notable = name != goals.metric and shift.is_notable(shifts.get(LATENCY))
            if doubt and (doubts_any_verdict or (shift.metric.timed and record.verdict != "worse")):
                record.verdict, record.notable = "undecided", False
                record.outlook = doubt if name == goals.metric else UNSET
            change.metrics.append(record)
        return _changed_findings([m for m in change.metrics if m.notable and m.name not in goals.names])

    def _shifts(self, alpha: float | None = None) -> dict[str, Shift]:
        found = {name: self.shift(name, alpha) for name in metrics_of(self._states[1].subject)}
        return {name: shift for name, shift in found.items() if shift}

    def _sides(self) -> Sides:
        return Sides(*(side.record() for side in self._states))


def _changed_findings(notable: Sequence[MetricChange]) -> list[Finding]:
    if not notable:
        return []
    moves = [
        f"{metric.label} went from {format_amount(metric.baseline, metric.shown_unit)} to "
        f"{format_amount(metric.candidate, metric.shown_unit)}"
        for metric in notable
    ]
    name = notable[0].name
    limit = 2 * metric_named(name).threshold
    message = (
        f"The {joined(moves)}. To fail on such a change, add --fail-above {name}={format_percent(limit)}. To "
        f"find its cause, run `truetick bisect --metric {name}`."
    )
    return [Finding("metric-changed", "warning", message)]
