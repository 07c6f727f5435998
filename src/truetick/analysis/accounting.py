"""Makes a trace add up: operators + unattributed - overlap = total, exactly, in every run."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from truetick.results.document import Finding
from truetick.results.profile import Breakdown, OperatorTime, TypeTime
from truetick.results.quantities import counted, format_time
from truetick.results.trace import Event, Trace, TracedRun

_LARGE_REMAINDER = 0.25
_LARGE_OVERHEAD = 1.5


@dataclass(frozen=True)
class RunAccount:
    """One run, in ticks."""

    total: int
    #: Each operator's time without that of the operators inside it.
    own: list[int]
    before: int
    between: int
    after: int
    overlap: int

    @property
    def unattributed(self) -> int:
        return self.before + self.between + self.after


def account_for(run: TracedRun, operator_count: int) -> RunAccount:
    own = [0] * operator_count
    # For each lane, the events that are open, each with the end of its children so far.
    stacks: defaultdict[int, list[list[int]]] = defaultdict(list)
    busy, busy_until, first = 0, run.start, run.end
    for event in sorted((_clipped(event, run) for event in run.events), key=lambda e: (e.start, -e.end)):
        stack = stacks[event.lane]
        while stack and event.end > stack[-1][1]:
            stack.pop()
        if stack:
            parent, _, covered_until = stack[-1]
            own[parent] -= max(0, event.end - max(event.start, covered_until))
            stack[-1][2] = max(covered_until, event.end)
        stack.append([event.operator, event.end, event.start])
        own[event.operator] += event.end - event.start
        busy += max(0, event.end - max(event.start, busy_until))
        busy_until, first = max(busy_until, event.end), min(first, event.start)
    total = run.end - run.start
    before, after = first - run.start, run.end - max(busy_until, first)
    return RunAccount(total, own, before, total - busy - before - after, after, sum(own) - busy)


def _clipped(event: Event, run: TracedRun) -> Event:
    if run.start <= event.start <= event.end <= run.end:
        return event
    start = min(max(event.start, run.start), run.end)
    return Event(event.operator, start, min(max(event.end, start), run.end), event.lane)


def used_runs(trace: Trace) -> list[TracedRun]:
    return [run for run in trace.runs if not run.warmup]


def break_down(trace: Trace) -> Breakdown:
    """Means over the runs that are not warm-up, of which there must be one."""
    runs = used_runs(trace)
    accounts = [account_for(run, len(trace.operators)) for run in runs]
    calls = Counter(event.operator for run in runs for event in run.events)
    count, seconds = trace.clock.rate or (10**9, 1)

    def mean(ticks: int) -> float:
        return ticks * seconds * 10**9 / (count * len(runs))

    operators = [
        OperatorTime(
            name=operator.name,
            type=operator.type,
            time=mean(sum(account.own[index] for account in accounts)),
            calls=calls[index] / len(runs),
            kernel=operator.kernel,
            provider=operator.provider,
            dtype=operator.dtype,
            input_shapes=operator.input_shapes,
            output_shapes=operator.output_shapes,
            parent=operator.parent,
        )
        for index, operator in enumerate(trace.operators)
        if calls[index]
    ]
    by_type: defaultdict[str, list[float]] = defaultdict(list)
    for operator in operators:
        by_type[operator.type].append(operator.time)
    types = [TypeTime(name, sum(times), len(times)) for name, times in by_type.items()]
    return Breakdown(
        unit=trace.clock.unit,
        runs=len(runs),
        total=mean(sum(account.total for account in accounts)),
        unattributed=mean(sum(account.unattributed for account in accounts)),
        overlap=mean(sum(account.overlap for account in accounts)),
        operators=sorted(operators, key=lambda operator: -operator.time),
        types=sorted(types, key=lambda row: -row.time),
        before=mean(sum(account.before for account in accounts)),
        between=mean(sum(account.between for account in accounts)),
        after=mean(sum(account.after for account in accounts)),
    )


def audit_breakdown(breakdown: Breakdown, trace: Trace) -> list[Finding]:
    findings = []
    costly_profiler = breakdown.overhead is not None and breakdown.overhead >= _LARGE_OVERHEAD
    if costly_profiler:
        message = (
            f"Profiled runs took {breakdown.overhead:.1f}x as long as plain ones. The "
            "profiler adds about the "
            "same to each operator, so the smallest read too high. Take latency from `truetick bench`."
        )
        findings.append(Finding("profiler-overhead", "warning", message))
    if breakdown.unattributed > _LARGE_REMAINDER * breakdown.total:
        parts = {
            "before the first": breakdown.before,
            "between them": breakdown.between,
            "after the last": breakdown.after,
        }
        place = max(parts, key=parts.__getitem__)
        cause = (
            "Much of that is the profiler's own bookkeeping."
            if costly_profiler
            else "That is set-up, copying or scheduling, or code of yours that no truetick.span marks."
        )
        message = (
            f"{breakdown.unattributed / breakdown.total:.0%} of a run is in no operator, mostly {place} "
            f"({format_time(parts[place], breakdown.unit)}). {cause}"
        )
        findings.append(Finding("unattributed-time", "info", message))
    if trace.truncated:
        message = (
            "The profile was cut off or hit its cap. Only its "
            f"{counted(breakdown.runs, 'complete run')} were "
            "used. Profile fewer runs to get a whole one."
        )
        findings.append(Finding("truncated-trace", "warning", message))
    return findings
