"""Reads the options that say how much measuring to do."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from truetick.catalog import defaults
from truetick.catalog.metrics import LATENCY, gateable
from truetick.catalog.parsers import whole_number
from truetick.errors import UsageError, unknown
from truetick.measure.limits import Limits
from truetick.plan.choices import as_list
from truetick.quantities import parse_seconds, parse_share


def parse_limits(
    max_time: Any = None,
    min_time: Any = None,
    runs: Any = None,
    threshold: Any = None,
    tolerance: Any = None,
    explain: bool = True,
    limit: float | None = None,
    soak: Any = None,
    functions: bool | None = None,
) -> Limits:
    """Under a gate's `limit`, no change that is past it may count as too small to matter."""
    usual = min(Limits.threshold, limit or Limits.threshold)
    limits = Limits(
        max_time=None if max_time is None else positive_seconds(max_time, "--max-time"),
        min_time=0 if min_time is None else parse_seconds(min_time, "--min-time"),
        runs=None if runs is None else whole_number(runs, "--runs"),
        threshold=usual if threshold is None else parse_share(threshold, "--threshold"),
        tolerance=_tolerance(tolerance),
        explain=explain,
        functions=functions,
        soak=None if soak is None else positive_seconds(soak, "--soak"),
    )
    if limits.threshold == 0:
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


def parse_fail_above(value: Any) -> dict[str, float]:
    """How much worse each metric may get. A share with no name is the latency's."""
    allowed = {}
    for entry in value.items() if isinstance(value, Mapping) else as_list(value):
        named = isinstance(entry, str) and "=" in entry
        name, share = (
            entry if isinstance(entry, tuple) else entry.split("=", 1) if named else (LATENCY, entry)
        )
        if name not in gateable():
            raise unknown("metric for --fail-above", name, gateable())
        allowed[name] = parse_share(share, "--fail-above")
    return allowed


def parse_timeout(timeout: Any, limits: Limits, workloads: Iterable[object] = ()) -> float:
    if timeout is not None:
        if any(map(callable, workloads)):
            raise UsageError(
                "timeout cannot stop a callable, which runs in the caller's process. Give the workload as "
                "'file.py:function' to run it in a separate process."
            )
        return positive_seconds(timeout, "--timeout")
    return defaults.timeout_for(limits.max_time)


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
