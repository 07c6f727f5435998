"""What is kept of a comparison: a ratio for each metric, from a number of pairs that was fixed beforehand.

A gate stops when its interval clears a limit, which is soonest when luck has pushed it there. So the ratio
that it ends on leans away from the limit, and a sum of such ratios would drift.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from truetick.analysis.compare.verdict import summarise_pair
from truetick.analysis.intervals import ALPHA, FEWEST_PAIRS, student_interval
from truetick.analysis.metrics.figures import metrics_of
from truetick.analysis.metrics.shifts import shift_of
from truetick.results.comparison import Sides
from truetick.results.metrics import grows_as_it_worsens

#: Standard errors in half of a 95% interval.
REACH = 1.96
_LONGEST_CHAIN = 5


class MeasuredRatio(NamedTuple):
    metric: str
    unit: str
    #: A ratio above one is worse.
    grows: bool
    ratio: float
    #: Of its logarithm, widened for the few pairs that it rests on.
    error: float
    value: float


def ratios_of(sides: Sides, count: int) -> Iterator[MeasuredRatio]:
    """From the first `count` pairs. A metric that has no interval, or that crossed zero, has no ratio."""
    old, new = (replace(side, processes=side.processes[:count]) for side in (sides.baseline, sides.candidate))
    clocks = old.subject.clocks, new.subject.clocks
    both = zip(old.processes, new.processes, strict=False)
    pairs = [pair for a, b in both if (pair := summarise_pair(a.turns, b.turns, clocks))]
    for name in metrics_of(new.subject) if len(pairs) >= FEWEST_PAIRS else ():
        shift = shift_of(name, Sides(old, new), pairs, ALPHA)
        if shift is None or not (shift.baseline * shift.candidate > 0 or shift.baseline == shift.candidate):
            continue
        # A percentile is that of all the runs, and no mean of the pairs' own.
        is_pooled = shift.metric.quantile or shift.metric.exact
        interval = shift.interval if is_pooled else student_interval(shift.readings)
        grows = grows_as_it_worsens(shift.baseline, shift.metric.better)
        if interval.bounded:
            ratio = math.exp(shift.centre if grows else -shift.centre)
            unit = shift.record.shown_unit
            yield MeasuredRatio(name, unit, grows, ratio, interval.half_width / REACH, shift.candidate)


def is_anchor_due(chained: int | None, ratios: list[tuple[float, float, float]]) -> bool:
    """`chained` counts the links since the last anchor, and is None if the newest joins none of them.

    `ratios` has that link's ratio, error and threshold for each metric. One that moved gets a second opinion.
    """
    moved = any(
        abs(math.log(ratio)) > max(REACH * error, math.log1p(least)) for ratio, error, least in ratios
    )
    return chained is None or chained >= _LONGEST_CHAIN or moved
