"""How a metric moved between two sides. A pair of processes is one piece of evidence, as it is for latency.

Everything here is a log ratio whose sign says how much worse the candidate is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from truetick.analysis.compare.gate import UNSEEN_TAIL
from truetick.analysis.compare.verdict import (
    FEWEST_RUNS_FOR_SAME,
    UNSEEN_PAIR,
    Judgement,
    Pair,
    judge,
    summarise_pair,
)
from truetick.analysis.intervals import WIDEST, Interval, mean_and_spread, sequential_half_width
from truetick.analysis.metrics.figures import (
    comes_from_samples,
    figure,
    has_single_runs,
    is_constant,
    metrics_of,
    named,
    rate_of,
    values_of,
)
from truetick.analysis.metrics.percentiles import ratio_ends
from truetick.catalog.metrics import LATENCY, METRICS, Better, Metric
from truetick.results.comparison import VERDICT_OF, Change, Sides, Verdict
from truetick.results.metrics import FROM_ZERO, MetricChange, MetricValue, MetricVerdict, grows_as_it_worsens
from truetick.results.values import Array


@dataclass(frozen=True)
class Shift:
    #: Its name and unit.
    record: MetricValue
    metric: Metric
    baseline: float
    candidate: float
    #: An end is infinite where the pairs do not bound it.
    centre: float
    low: float
    high: float
    #: One for each pair.
    readings: list[float]

    def bar(self, share: float) -> float:
        """What getting worse by that share comes to."""
        return math.log1p(share) if self._grows else -math.log1p(-min(share, 1 - 1e-5))

    @property
    def verdict(self) -> Verdict:
        """In the latency's words, so `slower` is worse."""
        if max(self.high, -self.low) <= math.log1p(self.metric.threshold):
            return "same"
        return "slower" if self.low > 0 else "faster" if self.high < 0 else "undecided"

    @property
    def interval(self) -> Interval:
        reach = (self.high - self.low) / 2
        return Interval(self.low + reach if math.isfinite(reach) else self.centre, reach)

    def as_judgement(self) -> Judgement:
        interval, verdict = self.interval, self.verdict
        is_sharp = interval.half_width <= max(math.log1p(self.metric.threshold), abs(interval.centre) / 3)
        settled = verdict == "same" or (verdict != "undecided" and is_sharp)
        return Judgement(verdict, interval, "typical", interval, interval, settled)

    def as_change(self) -> MetricChange:
        ratio, low, high = self._ratios()
        return MetricChange(
            name=self.record.name,
            unit=self.record.unit,
            counts=self.record.counts,
            baseline=self.baseline,
            candidate=self.candidate,
            ratio=ratio,
            low=low,
            high=high,
            verdict=_metric_verdict(self.verdict),
            better=self.metric.better,
            threshold=self.metric.threshold,
        )

    def is_notable(self, latency: "Shift | None") -> bool:
        """Clearly and materially worse, and not merely because every run is slower."""
        if self.metric.notable is None:
            return False
        share, amount = self.metric.notable
        follows = self.metric.timed or self.record.name == "first-run"
        explained = max(0, latency.centre) if latency and follows and self.record.name != LATENCY else 0
        is_material = self.centre - explained >= self.bar(share)
        is_clear = self.low - explained > min(self.bar(self.metric.threshold), self.bar(share) / 2)
        return is_material and is_clear and abs(self.candidate - self.baseline) >= amount

    @property
    def _grows(self) -> bool:
        return grows_as_it_worsens(self.baseline, self.metric.better)

    def _ratios(self) -> tuple[float, float | None, float | None]:
        if self.baseline == 0 != self.candidate:
            return math.copysign(FROM_ZERO, self.candidate), None, None
        if self.baseline and self.candidate / self.baseline <= 0:
            return self.candidate / self.baseline, None, None
        sign = 1 if self._grows else -1
        low, high = (
            math.exp(end) if abs(end) < WIDEST else None
            for end in sorted((sign * self.low, sign * self.high))
        )
        return math.exp(sign * self.centre), low, high


def _metric_verdict(verdict: Verdict) -> MetricVerdict:
    return next(own for own, latency in VERDICT_OF.items() if latency == verdict)


def worse_by(old: float, new: float, better: Better) -> float:
    """The log ratio of two values of one sign. From zero, to zero or across it, the largest there is."""
    size = 0 if old == new else min(abs(math.log(new / old)), WIDEST) if old * new > 0 else WIDEST
    return size if (new > old) == (better == "lower") else -size


def shift_of(
    name: str, sides: Sides, pairs: Sequence[Pair], alpha: float, threshold: float | None = None
) -> Shift | None:
    """None unless both sides have the metric. `threshold` replaces its own."""
    old, new = (metrics_of(side.subject).get(name) for side in (sides.baseline, sides.candidate))
    if not (old and new and pairs) or old.unit != new.unit:
        return None
    metric = new._replace(threshold=threshold or new.threshold)
    blank = Shift(named(name, sides.candidate.subject), metric, 0, 0, 0, -math.inf, math.inf, [])
    if metric.quantile:
        are_single = has_single_runs(sides.baseline) and has_single_runs(sides.candidate)
        return _of_percentile(blank, metric.quantile, pairs, alpha) if are_single else None
    if comes_from_samples(name, sides.candidate):
        return _of_samples(blank, sides, pairs, alpha)
    return _of_values(blank, sides, alpha)


def saved_changes(change: Change, sides: Sides) -> list[MetricChange]:
    """For a comparison that was saved without them. Its latency stays as it was judged then."""
    both = zip(sides.baseline.processes, sides.candidate.processes, strict=False)
    clocks = sides.baseline.subject.clocks, sides.candidate.subject.clocks
    pairs = [pair for old, new in both if (pair := summarise_pair(old.turns, new.turns, clocks))]
    shifts = (shift_of(name, sides, pairs, 1 - change.confidence) for name in METRICS)
    return [as_judged(shift.as_change(), change) for shift in shifts if shift]


def as_judged(metric: MetricChange, change: Change) -> MetricChange:
    """The latency's verdict has rules of its own, such as those on slow runs and on ageing."""
    if metric.name == (LATENCY if change.basis == "typical" else "mean"):
        metric.verdict = _metric_verdict(change.verdict)
        metric.ratio, metric.low, metric.high = change.ratio, change.low, change.high
    if metric.name == LATENCY and change.baseline_median and change.candidate_median:
        metric.baseline, metric.candidate = change.baseline_median, change.candidate_median
    return metric


def _of_samples(blank: Shift, sides: Sides, pairs: Sequence[Pair], alpha: float) -> Shift | None:
    name, judgement = blank.record.name, judge(pairs, blank.metric.threshold, alpha)
    times = [np.concatenate([pair.times[side] for pair in pairs]) for side in (0, 1)]
    old, new = (float(np.median(each) if name == LATENCY else each.mean()) for each in times)
    interval = judgement.typical if name == LATENCY else judgement.mean
    readings, more_items = [pair.typical if name == LATENCY else pair.mean for pair in pairs], 0.0
    if name == "throughput":
        old_rate, new_rate = rate_of(old, sides.baseline), rate_of(new, sides.candidate)
        if not (old_rate and new_rate):
            return None
        more_items, old, new = math.log(new_rate * new / (old_rate * old)), old_rate, new_rate
    centre, low, high = (end - more_items for end in (interval.centre, interval.low, interval.high))
    if name != LATENCY and (runs := sum(pair.runs for pair in pairs)) < FEWEST_RUNS_FOR_SAME:
        high += math.log1p(UNSEEN_TAIL / runs)
    readings = [reading - more_items for reading in readings]
    return replace(blank, baseline=old, candidate=new, centre=centre, low=low, high=high, readings=readings)


def _of_percentile(blank: Shift, quantile: float, pairs: Sequence[Pair], alpha: float) -> Shift | None:
    def level(times: Sequence[Sequence[float] | Array]) -> float:
        return float(np.quantile(np.concatenate(times), quantile))

    # Both sides of a pair are divided by one level, or the pair that met the slowest machine would decide.
    scales = [float(np.median(pair.times[0])) for pair in pairs]
    if min(*scales, *(np.median(pair.times[1]) for pair in pairs)) <= 0:
        return None
    old, new = (
        [_all_runs(p, side) / scale for p, scale in zip(pairs, scales, strict=True)] for side in (0, 1)
    )
    centre = math.log(level(new) / level(old))
    low, high = ratio_ends(old, new, quantile, alpha)
    unseen = UNSEEN_PAIR * math.log1p(blank.metric.threshold / 2) / len(pairs)
    return replace(
        blank,
        baseline=level([pair.times[0] + pair.loops[0] for pair in pairs]),
        candidate=level([pair.times[1] + pair.loops[1] for pair in pairs]),
        centre=centre,
        low=centre - math.hypot(centre - math.log(low), unseen) if low else -math.inf,
        high=centre + math.hypot(math.log(high) - centre, unseen),
        readings=[math.log(level([b]) / level([a])) for a, b in zip(old, new, strict=True)],
    )


def _all_runs(pair: Pair, side: int) -> Array:
    """The long runs met the machine at different times, so each is scaled to its side's turns."""
    times, loop = np.array(pair.times[side]), np.array(pair.loops[side])
    level = np.median(loop) if loop.size else 0
    return np.concatenate([times, loop * np.median(times) / level]) if level > 0 else times


def _of_values(blank: Shift, sides: Sides, alpha: float) -> Shift | None:
    name, metric = blank.record.name, blank.metric
    old, new = figure(name, sides.baseline), figure(name, sides.candidate)
    both = zip(values_of(name, sides.baseline), values_of(name, sides.candidate), strict=False)
    values = [(a, b) for a, b in both if a is not None and b is not None]
    if not (old and new and values):
        return None
    readings = [worse_by(a, b, metric.better) for a, b in values]
    centre, spread = mean_and_spread(readings)
    is_exact = metric.exact or all(map(is_constant, zip(*values, strict=True)))
    unseen = UNSEEN_PAIR * math.log1p(metric.threshold)
    reach = 0 if is_exact else sequential_half_width(len(readings), spread, unseen, alpha)
    if is_exact and math.isclose(fmean(a for a, _ in values), fmean(b for _, b in values)):
        centre = 0
    return Shift(blank.record, metric, old.value, new.value, centre, centre - reach, centre + reach, readings)
