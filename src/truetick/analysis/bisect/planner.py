"""Chooses the next comparison of a bisection, from all the evidence so far.

No answer is final. The measured revisions cut the history into segments, and every new pair of processes
revises the estimate of each. A segment is halved only while it clearly holds a change, so a misleading
comparison is contradicted by the next ones, and the change turns up where it really is.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

from msgspec import Struct, field

from truetick.analysis.bisect.segments import PairRatio, Segment, SegmentChange, SegmentFit
from truetick.analysis.intervals import FEWEST_PAIRS
from truetick.results.comparison import Verdict

#: Standard errors by which a change must clear zero to be worth a build, and a limit to be ruled out.
_CLEAR, _RULED_OUT = 3.0, 2.5
#: A scan picks its steepest part among many, which takes more to be more than chance.
_CLEAR_IN_A_SCAN = 4.0
#: A segment with less than this share of what is unexplained is part of a slope, and no step.
_MINOR = 0.1
#: Beside a large change, no time is spent on ruling out steps smaller than this.
_COARSEST = math.log(1.1)
_MOST_PAIRS = 40
#: Beside a large step, a segment that reads as minor gets this many, and one that reads half of that, half
#: as many. Noise then widens the bound that is reported, and not the wait.
_PAIRS_WHERE_MINOR = 10
_MOST_SCANNED = 33
#: After this many failures in one segment, only the edges of the broken part are sought.
_MOST_BROKEN = 12


class SegmentEvidence(Struct):
    """All that is known of one span."""

    span: Segment
    readings: list[PairRatio] = field(default_factory=list)
    #: Its time is spent.
    exhausted: bool = False
    #: Of the fresh comparison that neighbours get.
    verdict: Verdict | None = None


@dataclass(frozen=True)
class Step:
    span: Segment
    #: They are neighbours that seem to differ, and fresh evidence is to decide.
    confirm: bool = False


@dataclass(frozen=True)
class Conclusion:
    gradual: SegmentChange | None
    largest_step: float
    suspects: list[SegmentChange]
    levels: list[SegmentChange]


class SearchPlanner:
    """Over places 0 to `count` - 1. It needs evidence on the two ends before it is asked anything."""

    def __init__(self, count: int, threshold: float, scan: bool = False) -> None:
        self.evidence: dict[Segment, SegmentEvidence] = {}
        #: Places that cannot be measured.
        self.broken: set[int] = set()
        self.ends = (0, count - 1)
        self._limit = math.log1p(threshold)
        self._scan = scan

    def on(self, span: Segment) -> SegmentEvidence:
        return self.evidence.setdefault(span, SegmentEvidence(span))

    def next_step(self) -> Step | None:
        """None when more measuring would not change the conclusion."""
        fit = self._fit()
        if unscanned := self.unscanned():
            return Step((max(place for place in fit.places if place < unscanned[0]), unscanned[0]))
        floor, resolution = self._scales(fit)
        parts = sorted((part for part in fit.each() if self._verdict(part) is None), key=self._size)
        for part in reversed(parts):
            if self._size(part) > max(floor, _CLEAR * part.error):
                return self._narrow(part.span)
        minor = self.minor_size()
        doubts = [part for part in parts if self._in_doubt(part, resolution, minor)]
        if doubts := [part for part in doubts if self._can_add(part.span)]:
            # A comparison's first pair costs the most. So with nothing left to find, each is seen through.
            is_tidying = self.explained() and not self._slope(fit)
            return Step(min(r.span for r in doubts) if is_tidying else max(doubts, key=self._reach).span)
        # One stray pair, and a step looks like a slope. So none is believed alone.
        thin = [e for e in self._measured() if len(e.readings) < FEWEST_PAIRS and not e.exhausted]
        if thin and self._slope(fit):
            return Step(max(thin, key=lambda e: max(abs(value) for value, _ in e.readings)).span)
        return None

    def conclude(self) -> Conclusion:
        fit = self._fit()
        (_, resolution), minor = self._scales(fit), self.minor_size()
        rest = [part for part in fit.each() if part.span not in self.explained()]
        undecided = [part for part in rest if self._verdict(part) == "undecided"]
        suspects = [
            part
            for part in rest
            if (part in undecided and abs(part.size) >= minor)
            or (self._verdict(part) is None and self._in_doubt(part, resolution, minor))
        ]
        return Conclusion(
            gradual=None if suspects or undecided else self._slope(fit),
            largest_step=max([0, *(self._reach(part) for part in rest if part not in suspects)]),
            suspects=suspects,
            levels=[fit.over((0, place)) for place in fit.places[1:]],
        )

    def minor_size(self) -> float:
        """Beside the steps that are named, a change below this is not worth a whole time limit."""
        floor, resolution = self._scales(self._fit())
        return resolution if resolution > 2 * floor and self.explained() else 0

    def explained(self) -> list[Segment]:
        return [span for span, e in self.evidence.items() if e.verdict in ("slower", "faster")]

    def stretches(self) -> list[Segment]:
        return self._fit().spans

    def unscanned(self) -> list[int]:
        if not self._scan:
            return []
        last = self.ends[1]
        parts = min(last, _MOST_SCANNED - 1)
        tried = self.broken.union(*(e.span for e in self._measured()))
        return [place for part in range(parts) if (place := part * last // parts) not in tried]

    def _measured(self) -> list[SegmentEvidence]:
        return [evidence for evidence in self.evidence.values() if evidence.readings]

    def _fit(self) -> SegmentFit:
        return SegmentFit({e.span: e.readings for e in self._measured()}, self._limit / 4)

    def _known(self, span: Segment) -> SegmentEvidence:
        """Unlike `on`, it adds no entry."""
        return self.evidence.get(span) or SegmentEvidence(span)

    def _verdict(self, part: SegmentChange) -> Verdict | None:
        return self._known(part.span).verdict

    def _size(self, part: SegmentChange) -> float:
        return abs(part.size) if self._scan else part.size

    def _reach(self, part: SegmentChange) -> float:
        return self._size(part) + _RULED_OUT * part.error

    def _in_doubt(self, part: SegmentChange, resolution: float, minor: float) -> bool:
        share = min(1, len(self._known(part.span).readings) / _PAIRS_WHERE_MINOR)
        is_let_go = minor > 0 and share >= 0.5 and self._size(part) < share * minor
        return self._reach(part) > resolution and not is_let_go

    def _can_add(self, span: Segment) -> bool:
        evidence = self._known(span)
        return not evidence.exhausted and len(evidence.readings) < _MOST_PAIRS

    def _scales(self, fit: SegmentFit) -> tuple[float, float]:
        """The smallest change that is followed up, and the largest that may be left in doubt."""
        total = max(fit.over(self.ends).size, *map(self._size, fit.each()))
        # A total near the threshold must not slip through as two halves that are both below it.
        least = self._limit if self._scan else min(self._limit, max(total, self._limit) / 3)
        floor = max(least, _MINOR * self._unexplained(fit).size)
        return floor, max(2 * floor, min(_MINOR * total, _COARSEST))

    def _unexplained(self, fit: SegmentFit) -> SegmentChange:
        explained, span = self.explained(), self.ends
        if self._scan:
            # From the lowest level so far to the highest one after it.
            level, lowest, best = 0.0, (0.0, 0), 0.0
            for part in fit.each():
                level += 0 if part.span in explained else part.size
                lowest = min(lowest, (level, part.span[1]))
                if level - lowest[0] > best:
                    best, span = level - lowest[0], (lowest[1], part.span[1])
        return fit.over(span, without=explained)

    def _slope(self, fit: SegmentFit) -> SegmentChange | None:
        rest = self._unexplained(fit)
        clear = _CLEAR_IN_A_SCAN if self._scan else _CLEAR
        return rest if rest.size > max(self._limit, clear * rest.error) else None

    def _narrow(self, span: Segment) -> Step:
        older, newer = span
        tried = [older, *sorted(place for place in self.broken if older < place < newer), newer]
        # Broken revisions come in runs, so the next try keeps as far from them as it can.
        gaps = list(pairwise(tried))
        gaps = gaps if len(tried) - 2 < _MOST_BROKEN else [gaps[0], gaps[-1]]
        low, high = max(gaps, key=lambda gap: gap[1] - gap[0])
        if high - low == 1:
            return Step(span, confirm=True)
        # A change that is known only by subtraction is looked at before a build is spent on it.
        if not self._known(span).readings:
            return Step(span)
        return Step((older, (low + high) // 2))
