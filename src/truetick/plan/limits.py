"""Reads the options that say how much measuring to do."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

from truetick.catalog import defaults
from truetick.catalog.metrics import LATENCY
from truetick.catalog.parsers import whole_number
from truetick.errors import UsageError
from truetick.measure.goals import Goals
from truetick.measure.limits import Limits
from truetick.quantities import parse_seconds, parse_share
from truetick.workloads.request import Request


def parse_limits(
    max_time: Any = None,
    min_time: Any = None,
    runs: Any = None,
    threshold: Any = None,
    tolerance: Any = None,
    explain: bool = True,
    goals: Goals | None = None,
    soak: Any = None,
    functions: bool | None = None,
) -> Limits:
    """`threshold` is that of the metric that the answer goes by."""
    goals = replace(
        goals or Goals(), threshold=None if threshold is None else parse_share(threshold, "--threshold")
    )
    limits = Limits(
        max_time=None if max_time is None else positive_seconds(max_time, "--max-time"),
        min_time=0 if min_time is None else parse_seconds(min_time, "--min-time"),
        runs=None if runs is None else whole_number(runs, "--runs"),
        threshold=goals.threshold_of(LATENCY),
        tolerance=_tolerance(tolerance),
        explain=explain,
        functions=functions,
        soak=None if soak is None else positive_seconds(soak, "--soak"),
        goals=goals,
    )
    if goals.outputs_must_agree and limits.tolerance == "off":
        raise UsageError(
            "--fail-if-outputs-differ cannot be combined with --tolerance off. Remove one of them."
        )
    if goals.threshold == 0:
        raise UsageError(
            "--threshold must be above zero, because no measurement can show that nothing changed at all. "
            "Give a percentage such as 1%."
        )
    if limits.runs and (limits.max_time or limits.min_time):
        flag = "--max-time" if limits.max_time else "--min-time"
        raise UsageError(f"--runs cannot be combined with {flag}. Give either a number of runs or a time.")
    if limits.max_time and limits.min_time > limits.max_time:
        raise UsageError("--min-time is longer than --max-time. Change one of them.")
    return limits


def parse_timeout(timeout: Any, limits: Limits, workloads: Iterable[object] = ()) -> float:
    if timeout is not None:
        if any(map(callable, workloads)):
            raise UsageError(
                "timeout cannot stop a callable, which runs in the caller's process. Give the workload as "
                "'file.py:function' to run it in a separate process."
            )
        return positive_seconds(timeout, "--timeout")
    return defaults.timeout_for(limits.max_time)


def refuse_soak_under_load(limits: Limits, requests: Iterable[Request]) -> None:
    if limits.soak and any(request.settings.clients or request.settings.rate for request in requests):
        raise UsageError(
            "--soak runs a plain loop, so it cannot be combined with --clients or --rate. Measure the two "
            "apart, or keep up the load for longer with bench --min-time."
        )


def positive_seconds(value: Any, flag: str) -> float:
    seconds = parse_seconds(value, flag)
    if seconds == 0:
        raise UsageError(f"{flag} must be above zero. Give a duration such as 30s.")
    return seconds


def _tolerance(value: Any) -> float | Literal["off"] | None:
    if value is None:
        return None
    if value == "off":
        return "off"
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        number = -1
    if not 0 <= number < float("inf"):
        raise UsageError(
            f"--tolerance takes a fraction of the largest output value, such as 1e-3, or off; not {value!r}."
        )
    return number
