"""What a reader finds in a file, before it is audited and summarised."""

from dataclasses import dataclass, field
from decimal import Decimal

from truetick.errors import UsageError
from truetick.quantities import format_time
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.metrics import MetricValue
from truetick.results.trace import Trace

FILE_CLOCK = Clock(name="file")
#: A last digit worth more than this share of the time can make or hide a change that matters.
_COARSE = 0.02


@dataclass(kw_only=True)
class Recorded:
    #: What wrote it.
    tool: str | None = None
    #: Tells it from the other recordings in its file.
    label: str | None = None
    #: The label is a benchmark's name, which stays when it is alone in its file.
    named: bool = False
    #: It is another view of the same runs, which is read only with --pick.
    aside: bool = False
    #: The reader has obeyed --pick itself.
    picked: bool = False
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    #: Its unit came from --unit or --tick-rate.
    hinted: bool = False
    #: What the tool states beside its times.
    metrics: list[MetricValue] = field(default_factory=list)

    def warn(self, code: str, message: str) -> None:
        self.findings.append(Finding(code, "warning", message))


@dataclass(kw_only=True)
class Times(Recorded):
    """One time a run."""

    clock: Clock = FILE_CLOCK
    #: In ticks of `clock`, with no more digits than the file had.
    values: list[Decimal]
    #: The values are a counter's own ticks, rather than times that were worked out from them.
    raw: bool = False
    #: Where the file tells: how many of the values each process gave, and the runs that each is the mean of.
    processes: list[tuple[int, int]] | None = None


@dataclass
class Statistics(Recorded):
    """A tool's summary of runs that it did not keep, in ns."""

    mean: float | None = None
    median: float | None = None
    min: float | None = None
    max: float | None = None
    count: int | None = None
    p90: float | None = None
    p99: float | None = None
    #: What the last digit of its median or mean is worth, where that is known.
    step: float = 0
    #: Without a median it is a profile of no operators, as programs expect of TFLite's old summary.
    as_profile: bool = False


@dataclass
class Failed(Recorded):
    """A benchmark that the tool could not run."""

    why: str


@dataclass(kw_only=True)
class Operators(Recorded):
    trace: Trace
    #: It starts where the model was loaded, so its first run is a cold one.
    from_load: bool = False


def coarse_times(whose: str, step: float, usual: float) -> list[Finding]:
    message = (
        f"{whose} times go in steps of {format_time(step)}, which is over 2% of them. "
        "Rounding can hide a change of that size, or make one. Print the times with more digits."
    )
    return [Finding("coarse-times", "warning", message)] if step > _COARSE * usual > 0 else []


def damaged(name: str, what: str, why: object) -> UsageError:
    return UsageError(f"{name} looks like {what}, but {why}. Save the complete, unedited output again.")


def several(name: str, what: str) -> UsageError:
    return UsageError(f"{name} holds {what}. Keep only the one that you want.")


def too_new(name: str, what: str) -> UsageError:
    return UsageError(f"{name} is {what} than this truetick reads. Upgrade truetick.")
