"""Finds the highest rate that keeps the budgets, by measuring at one rate after another."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

from truetick.analysis.samples.traffic import traffic_doubt
from truetick.catalog import defaults
from truetick.errors import Interrupted, WorkloadError
from truetick.measure.bench import bench
from truetick.measure.goals import Goals
from truetick.measure.limits import Limits
from truetick.measure.progress import report_status
from truetick.quantities import format_rate
from truetick.results.gate import worst_outcome
from truetick.results.measurement import Capacity, Measurement, RatePoint
from truetick.targets.interfaces import Launcher

#: The time is planned for this many rates.
_USUAL_RATES = 7
_MOST_RATES = 12
#: Below this share of the saturated rate, requests hardly ever meet.
_LOWEST = 1 / 20
#: This many times the saturated rate is soon seen to be too much.
_OVERLOAD = 1.2
#: A default budget gives each rate the time of this many requests at saturation.
_REQUESTS_FOR_A_RATE = 4000


def find_capacity(launcher: Launcher, limits: Limits) -> Measurement:
    """The measurement at the highest rate that kept the budgets, or else at the lowest that was tried."""
    began, tried = launcher.now(), list[Measurement]()
    report_status("finding the rate at saturation")
    brief = Limits(
        max_time=(limits.max_time or defaults.SEARCH_SECONDS) / 20, seed=limits.seed, goals=Goals()
    )
    saturated = _point(bench(launcher, brief, math.inf)).reached
    usual = _USUAL_RATES * _REQUESTS_FOR_A_RATE / saturated
    seconds = limits.max_time or min(max(defaults.SEARCH_SECONDS, usual), defaults.LONGEST_SECONDS)
    try:
        while True:
            left = seconds - (launcher.now() - began)
            rates_left = min(round(_USUAL_RATES * left / seconds), _MOST_RATES - len(tried))
            rate = next_rate([_point(each) for each in tried], saturated, limits.threshold, rates_left == 1)
            if not rate or (tried and rates_left < 1):
                break
            report_status(f"trying {format_rate(rate)}")
            share = min(max(left, seconds / 20), seconds / _USUAL_RATES)
            seed = limits.seed and limits.seed + len(tried)
            tried.append(bench(launcher, replace(limits, max_time=share, seed=seed), rate))
    except Interrupted as interrupt:
        if tried:
            interrupt.result = _conclude(tried, saturated)
            interrupt.result.interrupted = True
        raise
    except WorkloadError as error:
        error.keep(_conclude(tried, saturated) if tried else None)
        raise
    return _conclude(tried, saturated)


def next_rate(points: Sequence[RatePoint], saturated: float, threshold: float, is_last: bool) -> float | None:
    """Halves the widest gap that could move an end of the interval. None once both ends are sharp."""
    low, high = _ends(points)
    if high is None and any(point.rate >= saturated for point in points):
        return _rounded(_OVERLOAD * max(point.rate for point in points))  # The machine has got faster.
    if high is None and points and is_last:
        return _rounded(_OVERLOAD * saturated)  # Or the interval would have no upper end.
    top = high or saturated
    rates = [low or 0, *sorted(p.rate for p in points if (low or 0) < p.rate < top), top]
    gaps = [gap for gap in (rates[:2], rates[-2:]) if gap[1] > 2 * _LOWEST * saturated]
    start, end = max(gaps, key=lambda gap: 1 - gap[0] / gap[1], default=(top, top))
    if end - start > 2 * threshold * end and start < (rate := _rounded((start + end) / 2)) < end:
        return rate
    return None if high else _rounded(_OVERLOAD * saturated)


def _rounded(rate: float) -> float:
    return float(f"{rate:.3g}")


def _ends(points: Sequence[RatePoint]) -> tuple[float | None, float | None]:
    """The lowest rate that broke a budget, and the highest below it that kept them all."""
    high = min((point.rate for point in points if point.outcome == "regressed"), default=None)
    kept = (point.rate for point in points if point.outcome == "passed" and point.rate < (high or math.inf))
    return max(kept, default=None), high


def _point(result: Measurement) -> RatePoint:
    summary, traffic = result.summary, result.summary.traffic
    assert traffic
    outcome = worst_outcome(summary.budgets or []) or "undecided"
    # A rate that is not held is too high, even for a budget that a backlog leaves alone.
    if traffic.overloaded:
        outcome = "regressed"
    elif outcome == "passed" and traffic_doubt(result.processes):
        outcome = "undecided"
    return RatePoint(
        rate=traffic.rate or traffic.reached,
        reached=traffic.reached,
        overloaded=traffic.overloaded,
        outcome=outcome,
        requests=summary.count,
        median=summary.median,
        p99=summary.p99 or summary.max,
        budgets=summary.budgets or [],
    )


def _conclude(tried: Sequence[Measurement], saturated: float) -> Measurement:
    by_rate = {_point(each).rate: each for each in tried}
    points = [_point(by_rate[rate]) for rate in sorted(by_rate)]
    low, high = _ends(points)
    result = by_rate[low or points[0].rate]
    assert result.summary.traffic
    between = [point for point in points if (low or 0) <= point.rate <= (high or math.inf)]
    result.summary.traffic.capacity = Capacity(
        rate=_crossing(between) or low, low=low, high=high, saturated=saturated, points=points
    )
    return result


def _crossing(points: Sequence[RatePoint]) -> float | None:
    """Where the budget that is nearest its bound passes it. With noise, it can do so more than once."""
    crossings = []
    for before, after in pairwise(points):
        under, over = _excess(before), _excess(after)
        if under <= 0 < over:
            crossings.append(before.rate + (after.rate - before.rate) * under / (under - over))
    return fmean(crossings) if crossings else None


def _excess(point: RatePoint) -> float:
    shares = (
        ((budget.value or 0) / (budget.limit or 1) - 1) * (1 if budget.better == "lower" else -1)
        for budget in point.budgets
    )
    return math.inf if point.overloaded else max(shares, default=0)
