"""Finds the comparisons that differ in one number, and so show how a workload scales with it."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from truetick.results.comparison import Change, Comparison, Sides
from truetick.results.subject import Subject

_BATCH = re.compile(r"(?i)(?:dim|arg)\.(?:n_?)?(?:batch(?:[_-]?size)?|bs)")
#: Two points are no curve, and their comparison already says it all.
_FEWEST_POINTS = 3


class ScalingPoint(NamedTuple):
    value: float
    latency: float
    runs_a_second: float | None
    items_a_second: float | None
    #: Against the baseline, which has none.
    change: Change | None


class Scaling(NamedTuple):
    workload: str
    #: As --vary names it.
    setting: str
    #: In order of their values.
    points: list[ScalingPoint]
    #: There was no --items, so the setting was taken for the items in a run.
    assumes_items: bool


def scalings(result: Comparison) -> Iterator[Scaling]:
    groups: dict[str, list[tuple[Change, Sides]]] = {}
    for change, sides in zip(result.summary.comparisons, result.sides, strict=True):
        if change.pairs and sides.baseline.subject.workload == sides.candidate.subject.workload:
            groups.setdefault(change.workload, []).append((change, sides))
    for workload, members in groups.items():
        subjects = [members[0][1].baseline.subject, *(sides.candidate.subject for _, sides in members)]
        if not (varied := _varied_number(subjects)):
            continue
        setting, values = varied
        assumes_items = bool(_BATCH.fullmatch(setting)) and not subjects[0].items and min(values) > 0
        changes = [members[0][0], *(change for change, _ in members)]
        points = [
            _point(value, subject, change, place == 0, assumes_items)
            for place, (value, subject, change) in enumerate(zip(values, subjects, changes, strict=True))
        ]
        if assumes_items or len(points) >= _FEWEST_POINTS:
            yield Scaling(workload, setting, sorted(points, key=lambda point: point.value), assumes_items)


def _point(
    value: float, subject: Subject, change: Change, is_baseline: bool, assumes_items: bool
) -> ScalingPoint:
    """The baseline is measured again for each candidate. Its point is from the first time."""
    rates = (
        m.baseline if is_baseline else m.candidate for m in change.metrics or () if m.name == "throughput"
    )
    runs = next((rate / (subject.items or 1) for rate in rates), None)
    items = value if assumes_items else subject.items
    latency = change.baseline_median if is_baseline else change.candidate_median
    return ScalingPoint(
        value, latency or 0, runs, runs * items if runs and items else None, None if is_baseline else change
    )


def _varied_number(subjects: Sequence[Subject]) -> tuple[str, list[float]] | None:
    """The one setting in which they differ, if each has another number for it."""
    settings = [dict(_flat(subject)) for subject in subjects]
    names = {name for own in settings for name in own}
    varied = [name for name in names if any(own.get(name) != settings[0].get(name) for own in settings)]
    if len(varied) != 1:
        return None
    try:
        values = [float(str(own.get(varied[0]))) for own in settings]
    except ValueError:
        return None
    return (
        (varied[0], values) if len(set(values)) == len(values) and all(map(math.isfinite, values)) else None
    )


def _flat(subject: Subject) -> Iterator[tuple[str, object]]:
    for name, value in msgspec.structs.asdict(subject.settings).items():
        if isinstance(value, dict):
            yield from ((f"{name}.{key}", each) for key, each in value.items())
        else:
            yield name, value
