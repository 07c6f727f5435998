"""The metrics that a tool states beside its times. One that cannot be read for certain is left out."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import UNSET

from truetick.catalog.metrics import METRICS
from truetick.quantities import NS_IN
from truetick.results.metrics import MetricValue, RecordedMetric

_NUMBER = r"(\d{1,18}(?:\.\d{1,18})?(?:[eE][-+]?\d{1,2})?)"
#: By the tool's unit: ours, how many of it that is, and what a rate counts.
_UNITS = {name: ("ns", size, "") for name, size in NS_IN.items()} | {
    "bytes": ("bytes", 1, ""),
    "MiB": ("bytes", 2**20, ""),
    "runs/s": ("1/s", 1, "runs"),
    "items/s": ("1/s", 1, "items"),
    "bytes/s": ("1/s", 1, "bytes"),
}


class StatedMetric(NamedTuple):
    name: str
    #: `{}` stands for the number. It must go on past the number, so that one that is cut off does not match.
    pattern: str
    unit: str


def stated(name: str, value: float, unit: str) -> MetricValue:
    own, size, counts = _UNITS[unit]
    return MetricValue(name=name, unit=own, value=float(value * size), counts=counts or UNSET)


def stated_in(text: str, known: Iterable[StatedMetric]) -> list[MetricValue]:
    """One that occurs twice may be of another run, so it is left out."""
    found = {}
    for metric in known:
        numbers = re.findall(metric.pattern.replace("{}", _NUMBER), text, re.MULTILINE)
        if len(numbers) == 1:
            found[metric.name] = stated(metric.name, float(numbers[0]), metric.unit)
    return list(found.values())


def kinds_of(metrics: Iterable[MetricValue]) -> dict[str, RecordedMetric]:
    """Of those outside the catalog. A bare number does not say which way is better, so it has none."""
    return {
        metric.name: RecordedMetric(metric.unit, "higher" if metric.unit == "1/s" else "lower")
        for metric in metrics
        if metric.name not in METRICS and metric.unit
    }
