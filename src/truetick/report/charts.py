"""Charts, as data. Each renderer draws those that it can."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from truetick.quantities import Unit
from truetick.report.blocks import Block
from truetick.report.numbers import Estimated, Scale
from truetick.report.readings import Reading
from truetick.results.functions import FlameBox
from truetick.results.trace import Trace


@dataclass(frozen=True)
class Distribution:
    #: One or two, each with its label and at least one sample.
    series: Sequence[tuple[str, Sequence[float]]]
    unit: Unit
    title: str = "Latency distribution"
    #: For bars of text, so that their labels match a table beside them.
    scale: Scale | None = None


@dataclass(frozen=True)
class OverTime:
    #: At least one was not set aside.
    readings: Sequence[Reading]
    median: float
    unit: Unit
    title: str = "Runs over time"


@dataclass(frozen=True)
class Intervals:
    #: The headline's, and its words for it.
    estimate: Estimated
    label: str
    confidence: float
    #: The ratio in each pair of processes.
    pairs: Sequence[float]
    threshold: float
    limit: float | None
    title: str = "Change and its uncertainty"


@dataclass(frozen=True)
class OverRevisions:
    #: Each revision against the first.
    levels: Mapping[str, float]
    #: By the revision that made each.
    steps: Mapping[str, Estimated]
    #: The revisions among those that made it better.
    fixes: Sequence[str]
    threshold: float
    title: str
    caption: str


class Mark(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True)
class Plot:
    title: str
    #: What each axis shows.
    x: str
    y: str
    #: One or two, by their names.
    series: Mapping[str, Sequence[Mark]]
    #: A line across it, with its name.
    limit: tuple[str, float] | None = None


@dataclass(frozen=True)
class OverCommits:
    #: By the number of commits since the oldest.
    levels: Mapping[int, Estimated]
    #: The two levels that each lies between, and what it is.
    steps: Sequence[tuple[int, int, Literal["worse", "better", "accepted"]]]
    threshold: float
    title: str
    caption: str


@dataclass(frozen=True)
class Curve:
    #: The measured figure at each value of a setting, in their order.
    points: Mapping[float, float]
    setting: str
    label: str
    title: str


@dataclass(frozen=True)
class Charts(Block):
    """Side by side, where there is room."""

    items: Sequence[Distribution | OverTime | Intervals | OverRevisions | OverCommits | Curve | Plot]


@dataclass(frozen=True)
class Timeline(Block):
    trace: Trace
    #: Of operator, largest first.
    types: Sequence[str]
    unit: Unit


@dataclass(frozen=True)
class FlameGraph(Block):
    boxes: Sequence[FlameBox]
    #: It shows the change between two sides.
    is_differential: bool
