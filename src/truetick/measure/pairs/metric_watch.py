"""Follows a comparison's metrics, and says when one that nobody asked about deserves more pairs."""

import math
from collections.abc import Sequence
from dataclasses import replace

from msgspec import UNSET

from truetick.analysis.compare.ageing import Life
from truetick.analysis.compare.rounds import own_times
from truetick.analysis.compare.verdict import Pair
from truetick.analysis.metrics.figures import metrics_of
from truetick.analysis.metrics.percentiles import has_a_longer_tail
from truetick.analysis.metrics.shifts import Shift, as_judged, shift_of
from truetick.catalog.metrics import LATENCY, METRICS, metric_named
from truetick.measure.goals import require_metrics
from truetick.measure.limits import Limits
from truetick.measure.side import SideState
from truetick.quantities import format_amount, format_percent, joined
from truetick.results.comparison import Change, Sides
from truetick.results.document import Finding
from truetick.results.metrics import PHASE_OF, MetricChange

#: A metric that is notable at this lax level is worth confirming.
_SUSPICION = 0.3
#: But with no more than this many further pairs.
_MOST_PAIRS_TO_CONFIRM = 12
_TAIL, _LONGER_TAIL = "p99", 1.5
_LEAP = 1.5


class MetricWatch:
    def __init__(self, sides: Sequence[SideState], pairs: list[Pair], limits: Limits) -> None:
        self._states, self._pairs, self._limits = sides, pairs, limits
        self._confirmations = 0
        self._has_tail_hint = False
        #: Of each side, for a verdict on the slow runs.
        self.runs_wanted = limits.goals.runs

    def add_long_run(self, lives: Sequence[Life]) -> None:
        """Of the latest pair. It has far more runs than the turns, so a new tail shows there first."""
        old, new = ([time for turn in life.loop for time in own_times(turn, life.clocks)] for life in lives)
        self._pairs[-1] = replace(self._pairs[-1], loops=(old, new))
        if has_a_longer_tail(old, new, _LONGER_TAIL):
            self._has_tail_hint = True
            self.runs_wanted = max(self.runs_wanted, METRICS["mean"].runs)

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
        if self._suspects_a_tail() and sum(pair.runs for pair in self._pairs) < METRICS[_TAIL].runs:
            # Only now, because still longer pairs are fewer, and would have delayed the answer.
            self.runs_wanted = max(self.runs_wanted, METRICS[_TAIL].runs)
            suspects.append(_TAIL)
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
        # Unless another metric leads, the headline is about both of a language model's phases.
        said = [*goals.names, *(PHASE_OF if goals.metric == LATENCY else ())]
        unasked = [metric for metric in change.metrics if metric.name not in said]
        findings = _changed_findings([metric for metric in unasked if metric.notable])
        suspects = [name for name, shift in shifts.items() if _has_leapt(shift) and not doubts_any_verdict]
        suspects += [_TAIL] * self._suspects_a_tail()
        return findings + [_unconfirmed_finding(m) for m in unasked if m.name in suspects and not m.notable]

    def _suspects_a_tail(self) -> bool:
        """The long run hinted at one, and all the runs so far agree."""
        tail, latency = self.shift(_TAIL), self.shift(LATENCY)
        if not (tail and latency and self._has_tail_hint):
            return False
        return tail.centre - max(0, latency.centre) > math.log(_LONGER_TAIL)

    def _shifts(self, alpha: float | None = None) -> dict[str, Shift]:
        found = {name: self.shift(name, alpha) for name in metrics_of(self._states[1].subject)}
        return {name: shift for name, shift in found.items() if shift}

    def _sides(self) -> Sides:
        return Sides(*(side.record() for side in self._states))


def _has_leapt(shift: Shift) -> bool:
    """Memory hardly varies between processes, so one that grew by half in every pair needs no interval."""
    is_memory = shift.metric.unit == "bytes" and shift.metric.notable and not shift.metric.exact
    return bool(is_memory) and min(shift.readings) > math.log(_LEAP)


def _changed_findings(notable: Sequence[MetricChange]) -> list[Finding]:
    if not notable:
        return []
    moves = [f"{metric.label} went {_from_to(metric)}" for metric in notable]
    name = notable[0].name
    limit = 2 * metric_named(name).threshold
    message = (
        f"The {joined(moves)}. To fail on such a change, add --fail-above {name}={format_percent(limit)}. To "
        f"search versions or commits for it, run `truetick bisect --metric {name}`."
    )
    return [Finding("metric-changed", "warning", message)]


def _unconfirmed_finding(metric: MetricChange) -> Finding:
    message = (
        f"The {metric.label} seems to have gone {_from_to(metric)}, but too little was measured to be sure. "
        f"To settle it, add --metric {metric.name}."
    )
    return Finding("metric-changed", "warning", message)


def _from_to(metric: MetricChange) -> str:
    before, after = (format_amount(value, metric.shown_unit) for value in (metric.baseline, metric.candidate))
    return f"from {before} to {after}"
