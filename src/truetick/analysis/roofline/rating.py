"""Sets each operator beside the best rates seen on its machine: the roofline model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from truetick.quantities import first_few
from truetick.results.document import Finding
from truetick.results.profile import Breakdown, OperatorTime, Roofline
from truetick.results.trace import OperatorWork, Trace

#: The amounts of data at which bandwidth is measured. It falls as they outgrow each cache.
WORKING_SETS = (2**19, 2**22, 2**25, 2**27)
#: Up to this far above a best rate, an operator is itself the best seen. Beyond, one of the two is wrong.
_CREDIBLE = 1.5
#: Profilers round to a microsecond, so a shorter call than this proves no rate.
_SHORTEST_NS = 20_000
_NOTABLE_SHARE = 0.05
_NS_PER_SECOND = 10**9


class CountedRow(NamedTuple):
    row: OperatorTime
    #: Of one call.
    work: OperatorWork

    def rate(self, amount: float) -> float:
        return amount * self.row.calls * _NS_PER_SECOND / self.row.time

    @property
    def is_long(self) -> bool:
        return self.row.time >= _SHORTEST_NS * self.row.calls


def counted_rows(summary: Breakdown, trace: Trace) -> list[CountedRow]:
    works = {(operator.module, operator.own_name): operator.work for operator in trace.operators}
    return [
        CountedRow(row, work)
        for row in summary.operators
        if (work := works[row.module, row.name]) and row.time > 0
    ]


def needed_rates(rows: Sequence[CountedRow]) -> tuple[set[str], list[int]]:
    """Precisions and working sets. A small model needs no large probe, which a small board could not hold."""
    largest = max([_all_weights(rows), WORKING_SETS[1], *(work.bytes for _, work in rows)])
    precisions = {work.precision for _, work in rows if work.precision}
    return precisions, [size for size in WORKING_SETS if size <= largest]


def outran(rows: Sequence[CountedRow], roofline: Roofline, factor: float = _CREDIBLE) -> list[OperatorTime]:
    """The operators that were faster than `roofline` allows, by more than `factor`."""
    return [
        entry.row
        for entry, computing, moving in _least_times(rows, roofline)
        if entry.is_long and max(computing, moving) > factor * entry.row.time
    ]


def rate_operators(summary: Breakdown, rows: Sequence[CountedRow], roofline: Roofline) -> list[Finding]:
    """Gives `summary` its roofline, and each of `rows` its bound, efficiency and headroom."""
    doubtful = outran(rows, roofline)
    findings = _doubts(doubtful, summary)
    is_too_low = sum(row.time for row in doubtful) > sum(row.time for row, _ in rows) / 2
    if is_too_low:
        return findings
    summary.roofline = roofline = _raised(roofline, rows)
    toll = _profiler_toll(summary)
    for (row, _), computing, moving in _least_times(rows, roofline):
        least = max(computing, moving)
        if least <= _CREDIBLE * row.time:
            row.bound = "compute" if computing > moving else "memory"
            row.efficiency = min(1, least / row.time)
            row.headroom = max(0, row.time - least - toll * row.calls)
    return findings


def _least_times(rows: Sequence[CountedRow], roofline: Roofline) -> Iterator[tuple[CountedRow, float, float]]:
    """Nanoseconds a run that its arithmetic and its bytes need, where both rates are known."""
    # A run reads all its weights before it comes back to any, so they are cached only if all of them fit.
    all_weights = _all_weights(rows)
    for entry in rows:
        row, work = entry
        if work.precision is None or work.precision in roofline.compute:
            computing = work.flops / roofline.compute[work.precision] if work.precision else 0
            moving = (work.bytes - work.weights) / _bandwidth(roofline, work.bytes)
            moving += work.weights / _bandwidth(roofline, max(all_weights, work.bytes))
            yield entry, computing * row.calls * _NS_PER_SECOND, moving * row.calls * _NS_PER_SECOND


def _all_weights(rows: Sequence[CountedRow]) -> float:
    """Repeated calls may well use the same weights, so each row's count once."""
    return sum(work.weights for _, work in rows)


def _bandwidth(roofline: Roofline, size: float) -> float:
    """The best for the next smaller working set, or for any larger one."""
    floor = max((measured for measured in roofline.memory if measured <= size), default=0)
    return max(rate for measured, rate in roofline.memory.items() if measured >= floor)


def _raised(roofline: Roofline, rows: Sequence[CountedRow]) -> Roofline:
    """The model's own kernels may beat the probes. That holds for this profile alone, and is not cached."""
    compute = dict(roofline.compute)
    for entry in rows:
        precision, rate = entry.work.precision, entry.rate(entry.work.flops)
        if precision in compute and entry.is_long and rate <= _CREDIBLE * roofline.compute[precision]:
            compute[precision] = max(compute[precision], rate)
    return Roofline(compute, roofline.memory, roofline.quiet)


def _profiler_toll(summary: Breakdown) -> float:
    """What the profiler adds to a call, which is not there to be won. No call can be shorter than that."""
    added = summary.total * (1 - 1 / max(1, summary.overhead or 1))
    calls = sum(row.calls for row in summary.operators)
    return min(added / calls, *(row.time / row.calls for row in summary.operators))


def _doubts(doubtful: Sequence[OperatorTime], summary: Breakdown) -> list[Finding]:
    if summary.share(sum(row.time for row in doubtful)) < _NOTABLE_SHARE:
        return []
    message = (
        f"No efficiency is given for {first_few([row.label for row in doubtful], 3)}, which ran over "
        f"{_CREDIBLE:g}x as fast as the best rates measured here. Either the machine was busy during that "
        "measurement, or the kernel does less work than was counted, as Winograd's and sparse kernels do. "
        "Profile again on a quiet machine, which measures the rates again."
    )
    return [Finding("above-roofline", "info", message)]
