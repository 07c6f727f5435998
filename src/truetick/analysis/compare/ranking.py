"""Ranks runtimes that were each compared with one baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

from truetick.analysis.operators.families import family_shares
from truetick.results.comparison import Change, Comparison, Side, Sides
from truetick.results.readings import pooled_samples, timed_samples
from truetick.results.subject import Subject


@dataclass(frozen=True)
class RankedRuntime:
    subject: Subject
    #: None for the baseline.
    change: Change | None
    #: Its own median. Each comparison met the machine at another moment, so only the ratios rank.
    time: float | None
    #: One more than the number of runtimes that are clearly faster.
    place: int
    shares: dict[str, float]
    #: How many times as long its runs took under the profiler.
    overhead: float | None

    @property
    def ratio(self) -> float:
        return self.change.ratio if self.change else 1


def runtime_name(subject: Subject) -> str:
    """Without its version."""
    return (subject.runtime or "").partition(" ")[0]


def crosses_runtimes(sides: Sides) -> bool:
    """Then operators cannot be matched one to one."""
    subjects = sides.baseline.subject, sides.candidate.subject
    are_run = all(subject.runtime and subject.workload.kind != "file" for subject in subjects)
    return are_run and runtime_name(subjects[0]) != runtime_name(subjects[1])


def rankings(result: Comparison) -> list[list[RankedRuntime]]:
    """One for each baseline that met another runtime, fastest first."""
    pairs = zip(result.summary.comparisons, result.sides, strict=False)
    by_baseline = groupby(pairs, lambda pair: (pair[1].baseline.subject.workload, pair[0].baseline))
    groups = [list(group) for _, group in by_baseline]
    return [
        _rank(group)
        for group in groups
        if any(crosses_runtimes(sides) for _, sides in group) and not group[0][0].phases
    ]


def _rank(group: Sequence[tuple[Change, Sides]]) -> list[RankedRuntime]:
    members: list[tuple[Change | None, Side]] = [(None, group[0][1].baseline)]
    members += [(change, sides.candidate) for change, sides in group]
    runtimes = [
        RankedRuntime(
            side.subject,
            change,
            change.candidate_median if change else group[0][0].baseline_median,
            1 + sum(_clearly_faster(other, change) for other, _ in members),
            family_shares(side.traces),
            _overhead(side),
        )
        for change, side in members
    ]
    return sorted(runtimes, key=lambda runtime: (runtime.place, runtime.ratio))


def _overhead(side: Side) -> float | None:
    clocks = side.subject.clocks
    plain = timed_samples(side.processes, clocks)
    traced = pooled_samples((turn for process in side.processes for turn in process.traced_turns), clocks)
    return median(traced) / median(plain) if traced and plain and median(plain) else None


def _clearly_faster(first: Change | None, second: Change | None) -> bool:
    """Two candidates never took turns with each other, so only intervals that lie apart tell them apart."""
    if first and second:
        return first.high is not None and second.low is not None and first.high < second.low
    return bool(first and first.verdict == "faster") or bool(second and second.verdict == "slower")
