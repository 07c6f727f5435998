"""OpenVINO's counters, as the worker reads them: each a mean over every run so far, warm-up included."""

from statistics import fmean

import msgspec

from truetick.analysis.roofline.counts import count_work
from truetick.importers.common.records import FILE_CLOCK
from truetick.importers.common.rows import Row, from_rows
from truetick.importers.openvino.benchmark_app import NOT_TIMED
from truetick.results.trace import ForeignTrace, Operator, Trace

_NS_PER_US = 1000


class _CounterFile(msgspec.Struct):
    runs: list[tuple[int, int]]
    warmup_runs: int
    #: Whole microseconds by node, after warm-up and at the end. Nodes that read zero are absent.
    warmup_counters: dict[str, int]
    counters: dict[str, int]
    operators: list[Operator]


def mean_after_warmup(mean: int, runs: int, warmup_mean: int, warmup_runs: int) -> float:
    """Both means were rounded down, so this is off by less than runs / (runs - warmup_runs).

    The same subtraction after every run would give single runs, but with an error as large as their number.
    """
    return max(0, (mean * runs - warmup_mean * warmup_runs) / (runs - warmup_runs))


def read_live(profile: ForeignTrace) -> Trace:
    recording = msgspec.json.decode(profile.content, type=_CounterFile)
    runs, warmup_runs = len(recording.runs), recording.warmup_runs
    used = recording.runs[warmup_runs:]
    if not used:
        return Trace(clock=FILE_CLOCK, operators=[], runs=[], timeline=False)

    def time(name: str) -> float:
        before = recording.warmup_counters.get(name, 0)
        return _NS_PER_US * mean_after_warmup(recording.counters[name], runs, before, warmup_runs)

    count_work(recording.operators)
    rows = [Row(op, time(op.name)) for op in recording.operators if op.name in recording.counters]
    wall = fmean(end - start for start, end in used)
    skipped = {NOT_TIMED: len(recording.operators) - len(rows)}
    return from_rows(rows, wall, rounding=_NS_PER_US, count=len(used), skipped=skipped).trace
