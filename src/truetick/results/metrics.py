"""The metrics beside latency. Each record carries its unit, so a file describes itself."""

from typing import Literal

from msgspec import Struct

from truetick.catalog.metrics import METRICS


class _Named(Struct):
    name: str
    unit: str

    @property
    def label(self) -> str:
        return METRICS[self.name].label if self.name in METRICS else self.name


class MetricValue(_Named):
    value: float


class MetricChange(_Named):
    baseline: float
    candidate: float
    #: Candidate over baseline, with its interval.
    ratio: float
    low: float | None
    high: float | None
    verdict: Literal["worse", "better", "same", "undecided"]
