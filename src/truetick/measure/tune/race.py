"""Every candidate meets the defaults once. Then the leader meets whichever could still beat it."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from truetick.analysis.compare.outputs import loosest_tolerance
from truetick.analysis.compare.standings import Meeting, Standings
from truetick.analysis.compare.verdict import Pair
from truetick.analysis.intervals import ALPHA
from truetick.analysis.metrics.shifts import shift_of
from truetick.catalog.metrics import metric_named
from truetick.errors import TargetError, WorkloadError
from truetick.measure.limits import Limits
from truetick.measure.pairs.pairing import Pairing
from truetick.measure.progress import report_status
from truetick.measure.side import SideState
from truetick.measure.tune.entrant import Entrant, EntrantFailed
from truetick.quantities import counted, format_amount
from truetick.results.comparison import Sides
from truetick.results.metrics import Budget
from truetick.results.searches.tuning import CandidateStatus
from truetick.results.subject import Subject

#: Two candidates that this many pairs do not tell apart are tied.
MOST_PAIRS = 10
#: A rival is dropped once it cannot be ahead by this many thresholds.
_INDIFFERENCE = 0.5
#: In thresholds: the noise of a pair, until the race has shown it.
_USUAL_NOISE = 1.0
#: A budget that this many processes leave undecided goes by its estimate.
_MOST_PROCESSES_FOR_A_BUDGET = 8
_TRIAL_SECONDS = 0.1


@dataclass(frozen=True)
class RaceMatch:
    #: Places among the entrants.
    first: int
    second: int
    sides: Sides
    pairs: list[Pair]

    def meetings(self, metric: str) -> list[Meeting]:
        shift = shift_of(metric, self.sides, self.pairs, ALPHA)
        errors = [pair.error * metric_named(metric).timed for pair in self.pairs]
        readings = zip(shift.readings if shift else [], errors, strict=False)
        return [Meeting(self.first, self.second, *reading) for reading in readings]


class Race:
    """Opening it runs the defaults once, which shows the machine that the candidates are chosen for."""

    def __init__(self, defaults: Entrant, limits: Limits) -> None:
        self.defaults, self.entrants, self.limits = defaults, [defaults], limits
        self.matches: list[RaceMatch] = []
        self.threshold = math.log1p(limits.goals.threshold_of(limits.goals.metric))
        self._noise = _USUAL_NOISE * metric_named(limits.goals.metric).threshold
        self._meetings: list[Meeting] = []
        self.standings = Standings([], self._noise)
        self._random = limits.new_random()
        report_status(f"trying {defaults.label}")
        with defaults.launcher() as launcher, closing(SideState(launcher)) as side:
            self.now, self.began = launcher.now, launcher.now()
            side.wants_outputs = limits.tolerance is None
            with side.launch(0) as live:
                live.wait()
                live.warm_up(_TRIAL_SECONDS)
                live.read_usage()
        self.subject: Subject = side.subject
        self._own_tolerance = side.outputs and loosest_tolerance(side.outputs[0][0], side.subject.precision)

    def enter(self, entrants: Iterable[Entrant], deadline: float) -> None:
        known = [entrant.settings for entrant in self.entrants]
        new = [entrant for entrant in entrants if entrant.settings not in known]
        self.entrants += new
        for number, entrant in enumerate(new, 1):
            if self.now() < deadline or not self.matches:
                report_status(f"trying {entrant.label}, {number} of {len(new)}")
                self._play(self.defaults, entrant, lambda: True, deadline, is_heat=True)

    def worth_trying(self, entrants: Sequence[Entrant]) -> list[Entrant]:
        """Without those whose step has been tried elsewhere, to no gain."""
        useless = [
            each.step
            for each in self.entrants[1:]
            if each.out in ("failed", "outputs-differ")
            or (self.is_placed(each) and self.behind(each, each.parent) > -self.threshold)
        ]
        return [each for each in entrants if each.step not in useless]

    def run(self, deadline: float) -> None:
        while self.now() < deadline and (leader := self.leader()):
            rivals = [each for each in self._placed() if self._threat(each, leader) > 0]
            if self._budgets_are_open(leader):
                others = (each for each in self.entrants if each is not leader and self._can_run(each))
                if (other := next(others, None)) is None:
                    return
                self._play(other, leader, lambda: not self._budgets_are_open(leader), deadline)
            elif rivals and not self.drop_if_over_budget(leader):
                rival = max(rivals, key=lambda each: self._threat(each, leader))
                report_status(
                    f"racing {leader.label} and {rival.label}, of {counted(len(rivals) + 1, 'contender')}"
                )
                self._play(leader, rival, partial(self._is_settled, leader, rival), deadline)
            elif not (leader.out or self.drop_if_over_budget(leader)):
                return

    def leader(self) -> Entrant | None:
        return min(self._placed(), key=self._score, default=None)

    def behind(self, entrant: Entrant, other: Entrant | None = None) -> float:
        """By default, behind the defaults."""
        return self.standings.behind(*map(self.entrants.index, (entrant, other or self.defaults)))

    def is_placed(self, entrant: Entrant) -> bool:
        return self.entrants.index(entrant) in self.standings

    def standing(self, entrant: Entrant, other: Entrant) -> CandidateStatus:
        gap = self.behind(entrant, other)
        if abs(gap) < self.threshold:
            return "tied"
        return "behind" if gap > self._doubt(entrant, other) else "undecided"

    def budgets(self, entrant: Entrant) -> list[Budget]:
        goals = self.limits.goals
        return (
            goals.held_to_budgets(entrant.pooled, self.limits.alpha)
            if goals.budgets and entrant.sides
            else []
        )

    def drop_if_over_budget(self, entrant: Entrant) -> bool:
        """By its estimates, whether or not their intervals decide."""
        for budget in self.budgets(entrant):
            value, limit = budget.value or 0, budget.limit or 0
            if value > limit if budget.better == "lower" else value < limit:
                amounts = [format_amount(each, budget.shown_unit) for each in (value, limit)]
                entrant.out = "over-budget"
                entrant.reason = f"Its {budget.label} is {amounts[0]}, against a budget of {amounts[1]}."
                return True
        return False

    def fail(self, failure: EntrantFailed) -> None:
        """There is no race without the defaults."""
        if failure.entrant is self.defaults:
            raise failure.error
        entrant, title = failure.entrant, f"{self.subject.workload.name} ({failure.entrant.label}): "
        entrant.out, entrant.reason = "failed", str(failure.error).removeprefix(title)

    def _placed(self) -> list[Entrant]:
        return [each for each in self.entrants if not each.out and self.is_placed(each)]

    def _can_run(self, entrant: Entrant) -> bool:
        return entrant.out != "failed" and self.is_placed(entrant)

    def _score(self, entrant: Entrant) -> float:
        """Each further setting must earn its place, or luck would add some that do nothing."""
        return self.behind(entrant) + self.threshold * max(0, len(entrant.settings) - 1)

    def _doubt(self, entrant: Entrant, other: Entrant) -> float:
        return self.standings.doubt(*map(self.entrants.index, (entrant, other)))

    def _threat(self, rival: Entrant, leader: Entrant) -> float:
        """Above zero while they should meet again."""
        both = {self.entrants.index(rival), self.entrants.index(leader)}
        if rival is leader or sum(set(meeting[:2]) == both for meeting in self._meetings) >= MOST_PAIRS:
            return 0
        gap = self._score(rival) - self._score(leader) + _INDIFFERENCE * self.threshold
        return self._doubt(rival, leader) / gap - 1

    def _is_settled(self, one: Entrant, other: Entrant) -> bool:
        leader, rival = sorted((one, other), key=self._score)
        return leader is not self.leader() or self._threat(rival, leader) <= 0

    def _budgets_are_open(self, entrant: Entrant) -> bool:
        outcomes = {budget.outcome for budget in self.budgets(entrant)}
        is_open = "undecided" in outcomes and "regressed" not in outcomes
        return is_open and len(entrant.pooled.processes) < _MOST_PROCESSES_FOR_A_BUDGET

    def _play(
        self,
        first: Entrant,
        second: Entrant,
        is_over: Callable[[], bool],
        deadline: float,
        is_heat: bool = False,
    ) -> None:
        """A heat also checks the outputs, and is played out whatever the time."""
        tolerance = self.limits.tolerance if is_heat else "off"
        # A heat has fresh processes: only they show the memory, and one pair does not repay a parent.
        limits = replace(
            self.limits, tolerance=tolerance, least_pairs=int(is_heat), seed=self._random.getrandbits(32)
        )
        try:
            with (
                first.launcher() as old,
                second.launcher() as new,
                closing(Pairing(old, new, limits)) as pairing,
            ):
                record = self._recorder(first, second, pairing)
                while True:
                    pairing.add_pair()
                    record()
                    if is_heat:
                        if self._judge_outputs(second, pairing):
                            return
                    elif is_over() or self.now() >= deadline:
                        return
        except EntrantFailed as failure:
            self.fail(failure)
        except TargetError:
            raise
        except WorkloadError as error:  # Of their readings together, such as clocks that disagree.
            self.fail(EntrantFailed(first if second is self.defaults else second, error))

    def _recorder(self, first: Entrant, second: Entrant, pairing: Pairing) -> Callable[[], None]:
        """Each call replaces what the last one recorded, as a change of method drops a pairing's pairs."""
        matches, meetings, sides = self.matches[:], self._meetings[:], (first.sides[:], second.sides[:])

        def record() -> None:
            old, new = (side.record() for side in pairing.states)
            # A copy, which Ctrl-C in the next pair cannot leave half filled.
            old.processes, new.processes = old.processes[:], new.processes[:]
            places = self.entrants.index(first), self.entrants.index(second)
            match = RaceMatch(*places, Sides(old, new), pairing.pairs[:])
            found = match.meetings(self.limits.goals.metric)
            if not found:
                raise WorkloadError(f"{second.label} and {first.label} give no metric in the same unit.")
            standings = Standings(meetings + found, self._noise)
            first.sides, second.sides = [*sides[0], old], [*sides[1], new]
            self.matches, self._meetings, self.standings = [*matches, match], meetings + found, standings

        return record

    def _judge_outputs(self, entrant: Entrant, pairing: Pairing) -> bool:
        """False while a second process of the defaults has yet to show that their outputs are not random."""
        entrant.outputs = check = pairing.outputs.result()
        precisions = {side.subject.precision for side in pairing.states} - {None}
        # A coarser type of output, such as float16, loosens the tolerance that is chosen by type.
        is_coarser = self._own_tolerance and (check.tolerance or 0) > self._own_tolerance
        # Another shape, or a NaN, is no matter of precision.
        is_broken = check.status == "differ" and check.error is None
        if (entrant.changes_precision or len(precisions) > 1 or is_coarser) and not is_broken:
            entrant.out, entrant.reason = "other-precision", None
        elif check.status == "differ":
            entrant.out, entrant.reason = "outputs-differ", check.text
        else:
            entrant.out = entrant.reason = None
        return not pairing.states[0].wants_outputs
