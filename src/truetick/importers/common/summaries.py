"""Audits what a reader found, and makes of it the same result as a live run gives."""

import math
from decimal import Decimal
from itertools import combinations
from pathlib import PurePath
from statistics import median

from msgspec import UNSET
from msgspec.structs import replace

from truetick.analysis.operators.accounting import audit_breakdown, break_down
from truetick.analysis.operators.first_run import find_setup
from truetick.analysis.samples.audit import audit_samples, dead_clock
from truetick.errors import UsageError
from truetick.importers.common.records import (
    FILE_CLOCK,
    Failed,
    Operators,
    Recorded,
    Statistics,
    Times,
    coarse_times,
)
from truetick.importers.common.rows import from_rows
from truetick.importers.common.stated import kinds_of, stated
from truetick.quantities import counted, format_time
from truetick.results.clock import NS_PER_SECOND
from truetick.results.document import Finding
from truetick.results.measurement import Latency, Measurement
from truetick.results.profile import Profile
from truetick.results.readings import Correction, Process, Series, pooled_samples
from truetick.results.subject import Subject, Workload

_FEWEST_FOR_AN_INTERVAL = 6
_LARGEST_READING = Decimal(10) ** 36
_UNKNOWN_RATE = Finding(
    "unknown-tick-rate",
    "info",
    "The file does not say how long one of its ticks is, so times stay in ticks. Shares and ratios are "
    "still correct. Use --tick-rate, as in --tick-rate 80MHz, or --unit if the numbers are already times.",
)


def summarise(recorded: Recorded, name: str) -> Measurement | Profile:
    subject = Subject(
        workload=Workload(kind="file", name=name),
        label=recorded.label or PurePath(name).name,
        runtime=recorded.tool,
        notes=list(recorded.notes),
    )
    result: Measurement | Profile
    if isinstance(recorded, Failed):
        raise UsageError(
            f"{subject.label} has no time: {recorded.why.rstrip('.')}. Fix the benchmark, and run it again."
        )
    if isinstance(recorded, Times):
        result = _measurement(recorded, subject)
    elif isinstance(recorded, Statistics):
        result = _stated(recorded, subject)
    else:
        assert isinstance(recorded, Operators)
        result = _profile(recorded, subject)
    result.findings += recorded.findings
    _keep_metrics(recorded, result)
    if result.summary.unit == "ticks" and not any(f.code == "dead-clock" for f in result.findings):
        result.findings.append(_UNKNOWN_RATE)
    return result


def _keep_metrics(recorded: Recorded, result: Measurement | Profile) -> None:
    metrics = list(recorded.metrics)
    if isinstance(recorded, Statistics):
        tails = {"p90": recorded.p90, "p99": recorded.p99}
        metrics[:0] = [stated(name, time, "ns") for name, time in tails.items() if time is not None]
    if metrics:
        result.summary.metrics = metrics
        result.subject.recorded = kinds_of(metrics) or UNSET


def _profile(recorded: Operators, subject: Subject) -> Profile:
    trace = recorded.trace
    if not trace.runs:
        raise UsageError(
            f"{subject.label} holds no complete run. Run the model at least once while profiling, and let "
            "the profiler finish writing."
        )
    subject.clocks = [trace.clock]
    setup, first = find_setup(trace), trace.runs[0]
    first.warmup = len(trace.runs) > 1 and (recorded.from_load or setup is not None)
    summary = break_down(trace)
    if first.warmup:
        summary.first_run = trace.clock.to_unit(first.end - first.start)
    findings = [*filter(None, [setup]), *audit_breakdown(summary, trace, recorded=True)]
    # Within a run that took time, operators may just be shorter than a tick.
    all_zero = summary.operators and not any(row.time for row in summary.operators)
    if not summary.total or (all_zero and not trace.timeline):
        events = counted(sum(len(run.events) for run in trace.runs), "event")
        findings.insert(0, dead_clock(f"All {events}"))
    return Profile(summary=summary, subject=subject, trace=trace, findings=findings)


def _measurement(recorded: Times, subject: Subject) -> Measurement:
    # These bring in numpy, which a trace does without.
    from truetick.analysis.compare.unpaired import in_blocks
    from truetick.analysis.intervals import student_interval
    from truetick.analysis.samples.latency import summarise_latency
    from truetick.analysis.samples.steadiness import drift_finding, find_drift

    values = recorded.values
    if not values:
        raise UsageError(f"{subject.label} holds no times. Record at least one run.")
    if not all(value.is_finite() and abs(value) < _LARGEST_READING for value in values):
        raise UsageError(
            f"{subject.label} has a number that is infinite or too large to be a time. Remove that number."
        )
    corrections, findings = audit_samples(values, recorded.clock, recorded.raw)
    processes = _processes(recorded, corrections)
    subject.clocks = clocks = [replace(recorded.clock, step=_step(values, processes))]
    summary = summarise_latency(processes, clocks)
    if summary is None:
        raise UsageError(f"{subject.label} holds no possible time. {findings[0].message}")
    summary.processes = len(processes)
    if summary.unit == "ns" and summary.median * summary.batch < 1 and median(values) > 0:
        raise UsageError(
            f"The times in {subject.label} are under 1 ns, which no run takes. Check their unit."
        )
    if len(processes) > 1:
        covers = f"The interval covers differences between the file's {len(processes)} processes."
    else:
        times = pooled_samples(processes[0].turns, clocks)
        levels = [median(block) for block in in_blocks(times)]
        covers = f"An interval needs at least {_FEWEST_FOR_AN_INTERVAL} samples, most of them above zero."
        if len(times) >= _FEWEST_FOR_AN_INTERVAL and min(levels) > 0:
            interval = student_interval([math.log(level) for level in levels])
            # Times that were rounded alike agree better than the runs did.
            rounding = min(clocks[0].to_unit(clocks[0].step) / summary.batch, summary.median) / 2
            summary.low = min(summary.median - rounding, max(summary.min, math.exp(interval.low)))
            summary.high = max(summary.median + rounding, min(summary.max, math.exp(interval.high)))
            covers = (
                "The interval covers only the noise within this recording. Another recording may differ more."
            )
    subject.notes.insert(0, covers)
    if summary.min > 0 and (drift := find_drift(processes, clocks)):
        evidence = drift_finding(drift, summary.unit).message.partition(". ")[0]
        advice = "Unless the list is sorted, the cause is warm-up, heat or other load. Record for longer."
        findings.append(Finding("no-steady-state", "warning", f"{evidence}. {advice}"))
    return Measurement(summary=summary, subject=subject, processes=processes, findings=findings)


def _step(values: list[Decimal], processes: list[Process]) -> int:
    """The smallest difference that the file can show."""
    readings = {end for process in processes for end in process.turns[0].ends}
    if len(readings) > 1:
        return math.gcd(*readings)
    exponent = min(int(value.as_tuple().exponent) for value in values)
    return int(10 ** min(max(exponent, 0), 36))


def _processes(recorded: Times, corrections: list[Correction]) -> list[Process]:
    processes, first = [], 0
    for count, batch in recorded.processes or [(len(recorded.values), 1)]:
        series = Series(
            clock=recorded.clock.name,
            starts=[0] * count,
            ends=[round(value * batch) for value in recorded.values[first : first + count]],
            batch=batch,
            corrections=[
                Correction(c.index - first, c.ticks and c.ticks * batch, c.reason)
                for c in corrections
                if first <= c.index < first + count
            ],
        )
        processes.append(Process(turns=[series]))
        first += count
    return processes


def _stated(recorded: Statistics, subject: Subject) -> Measurement | Profile:
    low, high, mean = recorded.min, recorded.max, recorded.mean
    if recorded.median is None and mean is None:
        raise UsageError(
            f"{subject.label} has only statistics, and no median or mean. Add the median or the mean."
        )
    for figures in ((low, recorded.median, recorded.p90, recorded.p99, high), (low, mean, high)):
        rising = [0, *(figure for figure in figures if figure is not None), float(_LARGEST_READING)]
        # Each figure is rounded on its own.
        if not all(a <= b * 1.001 for a, b in combinations(rising, 2)):
            raise UsageError(
                f"The figures in {subject.label} contradict each other. Provide the time of each run."
            )
    runs = counted(recorded.count, "run") if recorded.count else "its runs"
    subject.notes.insert(0, f"These are the tool's own figures for {runs}. The file has no per-run times.")
    findings = [] if high or mean or recorded.median else [dead_clock("All its figures")]
    if low is not None and high is not None and high > max(3600 * NS_PER_SECOND, 10**4 * low):
        message = (
            f"The slowest run reads {format_time(high)} and the fastest {format_time(low)}, so a timer fault "
            "has corrupted the mean. Provide the time of each run, so that truetick can try to repair it."
        )
        findings.append(Finding("impossible-sample", "error", message))
    findings += coarse_times("The tool's", recorded.step, recorded.median or mean or 0)
    subject.clocks = [replace(FILE_CLOCK, step=max(1, round(recorded.step)))]
    if recorded.median is None and recorded.as_profile:
        found = from_rows([], mean, count=recorded.count, extremes=(low or 0, high or 0))
        return Profile(summary=break_down(found.trace), subject=subject, trace=found.trace, findings=findings)
    summary = Latency(
        unit="ns",
        count=recorded.count or 0,
        median=recorded.median,
        mean=mean,
        min=low,
        max=high,
        low=None,
        high=None,
        p90=recorded.p90,
        p99=recorded.p99,
    )
    return Measurement(summary=summary, subject=subject, processes=[], findings=findings)
