"""Describes one series: its points, its steps with their causes, and its drift against a limit."""

import math
from collections.abc import Iterable, Sequence
from statistics import NormalDist

import numpy as np

from truetick.analysis.history.levels import Levels
from truetick.analysis.history.points import REACH
from truetick.analysis.history.steps import Jump
from truetick.analysis.intervals import WIDEST
from truetick.catalog.metrics import LATENCY
from truetick.results.comparison import Estimate
from truetick.results.gate import Gate, GateOutcome
from truetick.results.suite import HistoryPoint, HistorySeries, HistoryStep
from truetick.suite.history.store import AcceptedFile, LoadedRatios, StoredCauses
from truetick.suite.history.table import RatioTable, TracedSeries
from truetick.worker.system import system

_MOST_POINTS = 200
#: After this many commits on other machines, a kind of machine counts as no longer used.
_UNUSED = 30
#: In standard errors.
_SAME_SIZE = 3


def _ratio(log: float) -> float:
    return math.exp(max(-WIDEST, min(log, WIDEST)))


def _ends(centre: float, reach: float) -> tuple[float, float, float]:
    return _ratio(centre), _ratio(centre - reach), _ratio(centre + reach)


def _change_across(levels: Levels, place: int, most: float) -> Jump:
    """A kind of machine that shows no step there is excused only what it did lose, up to the step's size."""
    after = int(np.searchsorted(levels.commits, place))
    good, bad = levels.commits[after - 1 : after + 1].tolist()
    size = float(levels.levels[after] - levels.levels[after - 1])
    error = math.hypot(levels.errors[after - 1], levels.errors[after])
    return Jump(good, bad, min(max(size, min(most, 0)), max(most, 0)), error)


def _not_reverted(accepted: Iterable[Jump], jumps: Sequence[Jump]) -> list[Jump]:
    """A later step of the same size, the other way, takes the allowance of one accepted step with it."""
    unused, standing = list(jumps), []
    for step in sorted(accepted, key=lambda step: step.bad):
        reverts = (
            jump
            for jump in unused
            if jump.bad > step.bad and jump.size * step.size < 0
            if abs(jump.size + step.size) <= _SAME_SIZE * math.hypot(jump.error, step.error)
        )
        if revert := next(reverts, None):
            unused.remove(revert)
        else:
            standing.append(step)
    return standing


class SeriesWriter:
    def __init__(
        self, table: RatioTable, traced: Sequence[TracedSeries], accepted: Sequence[AcceptedFile], since: int
    ) -> None:
        self._table, self._since = table, since
        #: By entry and metric, the newest commit that any machine measured.
        self._newest: dict[tuple[str, str], int] = {}
        for each in traced:
            self._newest[each.key[:2]] = max(
                self._newest.get(each.key[:2], 0), each.course.levels.commits[-1]
            )
        self._at: dict[int, list[LoadedRatios]] = {}
        for record in table.records:
            self._at.setdefault(table.places[record.file.commit], []).append(record)
        self._listed = {table.names.get(name, name) for name in table.records[-1].suite}
        #: By entry and metric: the place of each accepted step, with its size and the reason.
        self._accepted: dict[tuple[str, str], dict[int, tuple[float, str | None]]] = {}
        for file in (file for file in accepted if file.commit in table.places):
            for step in file.steps:
                own = self._accepted.setdefault((table.names.get(step.name, step.name), step.metric), {})
                own[table.places[file.commit]] = math.log(step.ratio), file.reason

    def describe(self, traced: TracedSeries) -> HistorySeries:
        key, levels = traced.key, traced.course.levels
        grows = key.metric not in traced.entry.higher
        former = sorted(old for old, new in self._table.names.items() if new == key.name)
        return HistorySeries(
            name=key.name,
            metric=key.metric,
            machine=key.machine,
            former_names=former,
            value=traced.value,
            unit=traced.entry.metrics[key.metric],
            grows_as_it_worsens=grows,
            threshold=key.threshold,
            count=len(levels.commits),
            points=self._points(traced),
            steps=[self._step(traced, jump, grows, [key.name, *former]) for jump in traced.course.jumps],
            drift=Estimate(*_ends(levels.levels[-1], REACH * levels.errors[-1])),
            retired=key.name not in self._listed
            or bool(self._newest[key[:2]] - levels.commits[-1] > _UNUSED),
        )

    def gate(self, traced: TracedSeries, limit: float, alpha: float) -> Gate:
        levels, metric = traced.course.levels, traced.key.metric
        centre, variance = float(levels.levels[-1]), float(levels.errors[-1]) ** 2
        excused: dict[int, Jump] = {}
        for place, (size, _) in self._accepted.get(traced.key[:2], {}).items():
            if levels.commits[0] < place <= levels.commits[-1]:
                own = (jump for jump in traced.course.jumps if jump.good < place <= jump.bad)
                jump = next(own, None) or _change_across(levels, place, size)
                excused[jump.bad] = jump
        standing = _not_reverted(excused.values(), traced.course.jumps)
        centre -= sum(jump.size for jump in standing)
        variance += sum(jump.error**2 for jump in standing)
        ratio, low, high = _ends(centre, -NormalDist().inv_cdf(alpha / 2) * math.sqrt(variance))
        least, most = (1 - high, 1 - low) if metric in traced.entry.higher else (low - 1, high - 1)
        outcome: GateOutcome = "regressed" if least > limit else "passed" if most <= limit else "undecided"
        outlook = "The drift could be under the limit, or over it." if outcome == "undecided" else None
        if outcome == "passed" and (traced.course.is_broken or len(levels.commits) < 2):
            outcome, outlook = "undecided", "Its older commits are not linked to its newest."
        if outcome == "passed" and self._newest[traced.key[:2]] < len(self._table.line) - 1:
            outcome, outlook = "undecided", "It was not recorded at the newest commit."
        gate = Gate(outcome=outcome, limit=limit, ratio=ratio, low=low, high=high, confidence=1 - alpha)
        gate.outlook = outlook
        if metric != LATENCY:
            gate.metric = metric
        return gate

    def _points(self, traced: TracedSeries) -> list[HistoryPoint]:
        levels, line = traced.course.levels, self._table.line
        count = len(levels.commits)
        ends = [end for jump in traced.course.jumps for end in (jump.good, jump.bad)]
        even = np.linspace(0, count - 1, min(count, _MOST_POINTS)).round()
        chosen = np.union1d(even, np.searchsorted(levels.commits, ends).clip(0, count - 1)).astype(int)
        logs = levels.levels[chosen] + np.outer([0, -REACH, REACH], levels.errors[chosen])
        columns = np.exp(logs.clip(-WIDEST, WIDEST)).round(6).clip(1e-6).tolist()
        places = levels.commits[chosen]
        commits = [line[place] for place in places.tolist()]
        return list(map(HistoryPoint, commits, (places - self._since).tolist(), *columns))

    def _step(self, traced: TracedSeries, jump: Jump, grows: bool, names: Sequence[str]) -> HistoryStep:
        metric, good, bad = traced.key.metric, self._table.line[jump.good], self._table.line[jump.bad]
        ratio, low, high = _ends(jump.size, REACH * jump.error)
        accepted = self._accepted.get(traced.key[:2], {}).items()
        reasons = [reason for place, (_, reason) in accepted if jump.good < place <= jump.bad]
        causes = self._causes(traced, jump, names) if metric in (LATENCY, "mean") else StoredCauses()
        words = ["--repo", ".", "--good", good[:10], "--bad", bad[:10]]
        words += [] if metric == LATENCY else ["--metric", metric]
        return HistoryStep(
            good=good,
            bad=bad,
            ratio=ratio,
            low=low,
            high=high,
            is_worse=(jump.size > 0) == grows,
            commits=jump.bad - jump.good,
            subject=next((record.file.subject for record in self._at.get(jump.bad, ())), ""),
            operators=causes.operators,
            functions=causes.functions,
            bisect=f"truetick bisect {traced.entry.arguments} {system.join(words)}",
            accepted=bool(reasons),
            reason=next(filter(None, reasons), None),
        )

    def _causes(self, traced: TracedSeries, jump: Jump, names: Sequence[str]) -> StoredCauses:
        """From the comparison within the step, on the same kind of machine, in which most time moved."""
        found = [StoredCauses()]
        for record in (r for place in range(jump.good + 1, jump.bad + 1) for r in self._at.get(place, ())):
            for entry in record.entries if self._table.places[record.file.base] >= jump.good else ():
                causes = record.file.causes.get(entry.name)
                if causes and entry.name in names and entry.machine == traced.key.machine:
                    both = causes.operators, causes.functions
                    found.append(
                        StoredCauses(*([c for c in some if c.delta * jump.size > 0] for some in both))
                    )
        return max(found, key=lambda each: sum(abs(c.delta) for c in (*each.operators, *each.functions)))
