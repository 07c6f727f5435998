"""Makes a trace add up: operators + unattributed - overlap = total, exactly, in every run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass
from operator import attrgetter
from statistics import median

from truetick.results.document import Finding
from truetick.results.profile import Breakdown, OperatorTime, Remainder, TypeTime
from truetick.results.quantities import counted, format_time
from truetick.results.trace import Event, Trace, TracedRun

_LARGE_REMAINDER = 0.25
_LARGE_OVERHEAD = 1.5
#: The mean over the median, from which a few runs are taken to have stalled.
_STALLED = 1.25


@dataclass(frozen=True)
class RunAccount:
    """One run or the sum of several, in ticks."""

    total: int
    #: Each operator's time without that of the operators inside it.
    own: list[int]
    before: int
    between: int
    after: int
    overlap: int
    #: For each operator: its time with its children, and its own before the first and after the last.
    whole: list[int]
    leading: list[int]
    trailing: list[int]

    @property
    def unattributed(self) -> int:
        return self.before + self.between + self.after


def account_for(run: TracedRun, operator_count: int) -> RunAccount:
    return account_for_all([run], operator_count)


def account_for_all(
    runs: Iterable[TracedRun], operator_count: int, wrappers: Set[int] = frozenset()
) -> RunAccount:
    """The own time of `wrappers` is unattributed. This loop sees every event, so it avoids calls."""
    whole, inside, leading, trailing, repeated = ([0] * operator_count for _ in range(5))
    total = busy = before = after = 0
    for run in runs:
        # For each lane, the events that are open: operator, start, end, and the end of its children so far.
        stacks: defaultdict[int, list[list[int]]] = defaultdict(list)
        # By operator and lane: where its outermost open event with children ends.
        open_until: dict[tuple[int, int], int] = {}
        busy_until, first = run.start, run.end
        for event in _parents_first(run):
            operator, start, end = event.operator, event.start, event.end
            stack = stacks[event.lane]
            while stack and end > stack[-1][2]:
                stack.pop()
            if stack:
                parent, parent_start, parent_end, covered_until = stack[-1]
                if covered_until < parent_start:
                    leading[parent] += start - parent_start
                    trailing[parent] += parent_end - start
                    covered_until = start
                    if parent_end > open_until.get((parent, event.lane), parent_start):
                        open_until[parent, event.lane] = parent_end
                if start < open_until.get((operator, event.lane), start):
                    repeated[operator] += end - start
                if end > covered_until:
                    inside[parent] += end - (start if start > covered_until else covered_until)
                    trailing[parent] -= end - covered_until
                    covered_until = end
                stack[-1][3] = covered_until
            if end > start:
                stack.append([operator, start, end, start - 1])
                whole[operator] += end - start
            if operator not in wrappers:
                if start < first:
                    first = start
                if end > busy_until:
                    busy += end - (start if start > busy_until else busy_until)
                    busy_until = end
        total += run.end - run.start
        before += first - run.start
        after += run.end - max(busy_until, first)
    own = [time - children for time, children in zip(whole, inside, strict=True)]
    # An operator that calls itself is under way only once.
    whole = [time - again for time, again in zip(whole, repeated, strict=True)]
    overlap = sum(own) - sum(own[index] for index in wrappers) - busy
    between = total - busy - before - after
    return RunAccount(total, own, before, between, after, overlap, whole, leading, trailing)


def _parents_first(run: TracedRun) -> list[Event]:
    start, end = run.start, run.end
    events = [e if start <= e.start <= e.end <= end else _clipped(e, run) for e in run.events]
    events.sort(key=attrgetter("end"), reverse=True)
    events.sort(key=attrgetter("start"))
    return events


def _clipped(event: Event, run: TracedRun) -> Event:
    start = min(max(event.start, run.start), run.end)
    return Event(event.operator, start, min(max(event.end, start), run.end), event.lane)


def used_runs(trace: Trace) -> list[TracedRun]:
    return [run for run in trace.runs if not run.warmup]


def wrappers_of(trace: Trace) -> set[int]:
    return {index for index, operator in enumerate(trace.operators) if operator.wrapper}


def break_down(trace: Trace) -> Breakdown:
    """Means over the runs that are not warm-up, of which there must be one."""
    runs = used_runs(trace)
    account = account_for_all(runs, len(trace.operators), wrappers_of(trace))
    calls = Counter([event.operator for run in runs for event in run.events])
    count, seconds = trace.clock.rate or (10**9, 1)

    def mean(ticks: float) -> float:
        return ticks * seconds * 10**9 / (count * len(runs))

    operators = [
        OperatorTime(
            name=operator.name,
            type=operator.type,
            time=mean(account.own[index]),
            calls=operator.calls * calls[index] / len(runs),
            kernel=operator.kernel,
            provider=operator.provider,
            dtype=operator.dtype,
            input_shapes=operator.input_shapes,
            output_shapes=operator.output_shapes,
            parent=operator.parent,
            source=operator.source,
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
    costly_profiler = breakdown.overhead is not None and breakdown.overhead >= _LARGE_OVERHEAD
    if costly_profiler:
        message = (
            f"Profiled runs took {breakdown.overhead:.1f}x as long as plain ones. The profiler adds about "
            "the same to each operator, so the smallest read too high. Take latency from `truetick bench`."
        )
        findings.append(Finding("profiler-overhead", "warning", message))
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
            cause = "Much of that is the profiler's own bookkeeping."
        elif recorded:
            cause = "That is set-up, copying, waiting or the profiler itself. Time a run without it to tell."
        else:
            cause = "That is set-up, copying or scheduling, or code of yours that no truetick.span marks."
        message = f"{breakdown.unattributed / breakdown.total:.0%} of a run is in no operator{where}. {cause}"
        findings.append(Finding("unattributed-time", "info", message))
    if trace.truncated:
        message = (
            f"The profile was cut off or hit its cap. Only its {counted(len(trace.runs), 'complete run')} "
            "could be used. Profile fewer runs to get a whole one."
        )
        findings.append(Finding("truncated-trace", "warning", message))
    return findings


def _stalled_runs(breakdown: Breakdown, trace: Trace) -> list[Finding]:
    middle, unit = breakdown.median, breakdown.unit
    # A clock too coarse for its runs also parts the mean from the median.
    if not middle or breakdown.total - middle <= max((_STALLED - 1) * middle, trace.clock.to_unit(1)):
        return []
    times = [trace.clock.to_unit(run.end - run.start) for run in used_runs(trace)]
    slow = sum(time > breakdown.total for time in times)
    message = (
        f"The mean profiled run ({format_time(breakdown.total, unit)}) is {breakdown.total / middle:.1f}x "
        f"the median ({format_time(middle, unit)}), as {slow:,} of {counted(len(times), 'run')} took up "
        f"to {format_time(max(times), unit)}. Rows are means, so whichever operator a stall hit "
        "reads too high. Unless those runs do more work, profile again on a quieter machine."
    )
    return [Finding("stalled-runs", "warning", message)]
