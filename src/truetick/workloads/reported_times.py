"""Reads the times that a command reports, and holds them to the same checks as those in a file."""

import dataclasses
from collections import deque
from dataclasses import dataclass, field
from decimal import Decimal
from statistics import median

from msgspec.structs import replace

from truetick.analysis.samples.audit import audit_samples
from truetick.catalog.metrics import METRICS
from truetick.errors import UsageError
from truetick.importers.common.hints import Hints, parse_hints, pick_one
from truetick.importers.common.records import coarse_times
from truetick.importers.times.matched import compiled, matched_times
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.measurement import Measurement
from truetick.results.metrics import MetricValue
from truetick.results.profile import Profile
from truetick.results.readings import Correction
from truetick.results.subject import Settings
from truetick.results.suite import Suite
from truetick.results.trace import Trace
from truetick.workloads.request import Artifact, Command, Request, name_of

CLOCK = Clock(name="reported")
#: Earlier times show what is usual, for a command that reports one a run.
_REMEMBERED = 100
#: What a reader says of one start's times alone, and the whole measurement says better.
_NOT_CARRIED = ("no-steady-state", "first-run-setup", "unattributed-time")


@dataclass
class ReportedRun:
    """Of one start of the command."""

    #: In ns, and at least one.
    times: list[int]
    corrections: list[Correction] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    #: Where the command wrote a profile.
    trace: Trace | None = None
    metrics: list[MetricValue] = field(default_factory=list)
    #: Its one time is the command's own mean or median.
    summarised: bool = False


def check_reporting(request: Request) -> None:
    """Before anything is built or run."""
    settings = request.settings
    if settings.times_from is None:
        for name in ("match", "unit", "tick_rate", "pick", "rows"):
            if getattr(settings, name) is not None:
                flag = name.replace("_", "-")
                raise UsageError(f"--{flag} is for times that are read. Add --times-from, or leave it out.")
        return
    if not isinstance(request.source, Command | Artifact):
        raise UsageError(
            f"--times-from reads what a command reports, and {name_of(request.source)} is none. Use --cmd."
        )
    if not settings.times_from.strip():
        raise UsageError("--times-from is empty. Give stdout, stderr or the file that the command writes.")
    _hints_of(settings)
    if settings.match is not None:
        compiled(settings.match)
        if settings.pick is not None or settings.rows is not None:
            raise UsageError("--match says where the times are, so --pick and --rows do not apply. Give one.")


def _hints_of(settings: Settings) -> Hints:
    return parse_hints(settings.unit, settings.tick_rate, pick=settings.pick, rows=settings.rows)


def _passed_on(metric: MetricValue) -> MetricValue:
    """truetick works some out from the samples, so the tool's own figure needs another name."""
    is_ours = metric.name in METRICS and METRICS[metric.name].runs
    return replace(metric, name=f"reported-{metric.name}") if is_ours else metric


class ReportReader:
    def __init__(self, settings: Settings) -> None:
        self._pattern, self._source = settings.match, f"the command's {settings.times_from}"
        self._hints = _hints_of(settings)
        self._usual: deque[Decimal] = deque(maxlen=_REMEMBERED)

    def read(self, content: bytes) -> ReportedRun:
        return self._imported(content) if self._pattern is None else self._matched(content, self._pattern)

    def _matched(self, content: bytes, pattern: str) -> ReportedRun:
        matches, findings = matched_times(content, pattern, self._hints, self._source)
        report = self._audited([time for time, _ in matches])
        digit, middle = min(digit for _, digit in matches), median(time for time, _ in matches)
        report.findings += [*findings, *coarse_times("The command's", float(digit), float(middle))]
        return report

    def _imported(self, content: bytes) -> ReportedRun:
        # These are slow to import, and every command comes through this module.
        from truetick.importers.common.source import Source
        from truetick.importers.detect import level_stated, read_recording, require_measured, run_times

        try:
            result = read_recording(Source.of(content, self._source), self._hints)
        except UsageError as error:
            # A pattern would pool rows that the reader has told apart.
            if "--pick" in str(error) or "--rows" in str(error):
                raise
            raise UsageError(f"{error} Or say where the time is, as in --match 'took (\\S+)'.") from None
        if isinstance(result, Suite):
            labels = [part.subject.label for part in result.results if isinstance(part, Measurement)]
            if labels:
                raise pick_one(self._source, "several benchmarks", labels, self._hints)
        if not isinstance(result, Measurement | Profile):
            raise UsageError(f"{self._source} holds several results. Write only one workload's times there.")
        require_measured(result, self._source)
        if result.summary.unit != "ns":
            raise UsageError(f"{self._source} does not say its numbers' unit. Give --unit or --tick-rate.")
        # A benchmark that is picked by its name must go on being told from the others.
        if isinstance(result, Measurement) and result.processes and self._hints.pick is None:
            self._hints = dataclasses.replace(self._hints, seen_runs=True)
        runs = run_times(result)
        times = runs or [level_stated(result)]
        report = self._audited([Decimal(round(time)) for time in times])
        report.summarised = not runs
        report.findings += coarse_times("As whole nanoseconds, the command's", 1, median(times))
        report.findings += [finding for finding in result.findings if finding.code not in _NOT_CARRIED]
        report.metrics = [_passed_on(metric) for metric in result.summary.metrics or ()]
        if isinstance(result, Profile) and result.trace.operators:
            report.trace = replace(result.trace, runs=[run for run in result.trace.runs if not run.warmup])
        return report

    def _audited(self, times: list[Decimal]) -> ReportedRun:
        # The new ones first, so that a finding counts them as the command printed them.
        corrections, findings = audit_samples([*times, *self._usual], CLOCK, raw=False)
        corrections = [correction for correction in corrections if correction.index < len(times)]
        faulty = {correction.index for correction in corrections}
        self._usual.extend(time for index, time in enumerate(times) if index not in faulty)
        if not self._usual:
            raise UsageError(f"{self._source} holds no possible time. {findings[0].message}")
        return ReportedRun([round(time) for time in times], corrections, findings if corrections else [])
