"""Turns a trace into a table of means that adds up, and says what puts that table in doubt."""

from collections import Counter, defaultdict
from statistics import median

from truetick.analysis.operators.run_account import account_for
from truetick.quantities import counted, format_time
from truetick.results.document import Finding
from truetick.results.profile import Breakdown, OperatorTime, Remainder, TypeTime
from truetick.results.trace import Trace, TracedRun

_LARGE_REMAINDER = 0.25
LARGE_OVERHEAD = 1.5
#: The mean over the median, from which a few runs are taken to have stalled.
_STALLED = 1.25
_QUEUEING_PROVIDERS = {
    f"{name}ExecutionProvider" for name in ("CUDA", "Tensorrt", "NvTensorRTRTX", "ROCM", "WebGpu")
}


def used_runs(trace: Trace) -> list[TracedRun]:
    return [run for run in trace.runs if not run.warmup]


def run_lengths(trace: Trace) -> list[int]:
    return [trace.clock.to_unit(run.end - run.start) for run in used_runs(trace)]


def wrappers_of(trace: Trace) -> set[int]:
    return {index for index, operator in enumerate(trace.operators) if operator.wrapper}


def break_down(trace: Trace) -> Breakdown:
    """Means over the runs that are not warm-up, of which there must be one."""
    runs = used_runs(trace)
    account = account_for(runs, len(trace.operators), wrappers_of(trace))
    calls = Counter([event.operator for run in runs for event in run.events])
    per_run = [operator.calls * calls[index] / len(runs) for index, operator in enumerate(trace.operators)]
    count, seconds = trace.clock.rate or (10**9, 1)

    def mean(ticks: float) -> float:
        return ticks * seconds * 10**9 / (count * len(runs))

    operators = [
        OperatorTime(
            name=operator.own_name,
            type=operator.type,
            time=mean(account.own[index]),
            calls=per_run[index],
            kernel=operator.kernel,
            provider=operator.provider,
            dtype=operator.dtype,
            input_shapes=operator.input_shapes,
            output_shapes=operator.output_shapes,
            parent=operator.parent,
            source=operator.source,
            module=operator.module,
            phase=operator.phase,
            flops=operator.work.flops * per_run[index] if operator.work else None,
            bytes=operator.work.bytes * per_run[index] if operator.work else None,
        )
        for index, operator in enumerate(trace.operators)
        if calls[index] and not operator.wrapper
    ]
    remainders = [
        Remainder(
            name=operator.name,
            total=mean(whole),
            before=mean(leading),
            between=mean(own - leading - trailing),
            after=mean(trailing),
        )
        for operator, whole, own, leading, trailing in zip(
            trace.operators, account.whole, account.own, account.leading, account.trailing, strict=True
        )
        if whole > own
    ]
    by_type: defaultdict[str, list[float]] = defaultdict(list)
    for operator in operators:
        by_type[operator.type].append(operator.time)
    types = [TypeTime(name, sum(times), len(times)) for name, times in by_type.items()]
    return Breakdown(
        unit=trace.clock.unit,
        runs=trace.mean_of or len(runs),
        total=mean(account.total),
        unattributed=mean(account.unattributed),
        overlap=mean(account.overlap),
        operators=sorted(operators, key=lambda operator: -operator.time),
        types=sorted(types, key=lambda row: -row.time),
        before=mean(account.before),
        between=mean(account.between),
        after=mean(account.after),
        median=mean(median(run.end - run.start for run in runs) * len(runs)) if runs[1:] else None,
        remainders=sorted(remainders, key=lambda row: -(row.before + row.between + row.after)),
    )


def audit_breakdown(breakdown: Breakdown, trace: Trace, recorded: bool = False) -> list[Finding]:
    """`recorded` is for another tool's file, to which advice about truetick's own spans does not apply."""
    findings = []
    costly_profiler = breakdown.overhead is not None and breakdown.overhead >= LARGE_OVERHEAD
    if costly_profiler:
        message = (
            f"The profiler's overhead is {(breakdown.overhead or 1) - 1:+,.0%}. It adds about the same time "
            "to each operator, so the smallest operators are inflated most. Run `truetick bench` for the "
            "real latency."
        )
        findings.append(Finding("profiler-overhead", "warning", message))
    if any(operator.provider in _QUEUEING_PROVIDERS for operator in trace.operators):
        message = (
            "ONNX Runtime times how long a GPU node takes to launch, not to run, so the GPU's time is "
            "charged to a later copy or to no node. Do not rank these rows. Take kernel times from the "
            "vendor's profiler, such as Nsight Systems or rocprof."
        )
        findings.append(Finding("launch-times", "warning", message))
    findings += _stalled_runs(breakdown, trace)
    if breakdown.operators and breakdown.unattributed > _LARGE_REMAINDER * breakdown.total:
        parts = {
            "before the first": breakdown.before,
            "between them": breakdown.between,
            "after the last": breakdown.after,
        }
        place = max(parts, key=parts.__getitem__)
        where = f", mostly {place} ({format_time(parts[place], breakdown.unit)})" if trace.timeline else ""
        if costly_profiler:
            cause = "Much of that time is profiler overhead."
        elif recorded:
            cause = (
                "That time is set-up, copying, waiting or profiler overhead. Measure the latency with the "
                "profiler off to exclude its overhead."
            )
        else:
            cause = (
                "That time is set-up, copying, scheduling or unmarked code. Wrap your own code in "
                "truetick.span to see its share."
            )
        message = (
            f"{breakdown.unattributed / breakdown.total:.0%} of a run is outside operators{where}. {cause}"
        )
        findings.append(Finding("unattributed-time", "info", message))
    if trace.truncated:
        message = (
            "The profile was cut off or reached the profiler's event limit. Only its "
            f"{counted(len(trace.runs), 'complete run')} could be used. Profile fewer runs to get a whole "
            "profile."
        )
        findings.append(Finding("truncated-trace", "warning", message))
    return findings


def _stalled_runs(breakdown: Breakdown, trace: Trace) -> list[Finding]:
    middle, unit = breakdown.median, breakdown.unit
    # A clock too coarse for its runs also parts the mean from the median.
    if not middle or breakdown.total - middle <= max((_STALLED - 1) * middle, trace.clock.to_unit(1)):
        return []
    times = run_lengths(trace)
    slow = sum(time > breakdown.total for time in times)
    message = (
        f"The mean profiled run ({format_time(breakdown.total, unit)}) is {breakdown.total / middle:.1f}x "
        f"the median ({format_time(middle, unit)}), because {slow:,} of {counted(len(times), 'run')} took "
        f"up to {format_time(max(times), unit)}. Rows show means, so a stall inflates the operator that it "
        "hit. Unless the slow runs do more work, profile again on a quieter machine."
    )
    return [Finding("stalled-runs", "warning", message)]
