"""Runs a race within the time, and measures its winner afresh: the leader of a race is partly just lucky."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from truetick.catalog import defaults
from truetick.errors import Error, Interrupted, WorkloadError
from truetick.measure.compare import compare
from truetick.measure.limits import Limits
from truetick.measure.progress import report_status
from truetick.measure.tune.entrant import Entrant, EntrantFailed
from truetick.measure.tune.race import Race
from truetick.measure.tune.summary import summarise
from truetick.results.comparison import Comparison
from truetick.results.searches.tuning import Tuning
from truetick.results.subject import Subject

#: The candidates that follow from a leader, given what the defaults showed of the machine.
Space = Callable[[Entrant, Subject], Sequence[Entrant]]

#: Of --max-time. The rest is for the fresh comparisons.
_RACE_SHARE = 0.65
#: Of the race's remaining time. The rest is for combinations with the leader.
_STAGE_SHARE = 0.6
#: By default, slow work may race for this many times as long as its first pairs took.
_STRETCH = 2


def tune(baselines: Sequence[Entrant], space: Space, limits: Limits, combines: bool = False) -> Tuning:
    """The first of `baselines` that runs is the defaults. `combines` asks `space` again of each leader."""
    search = _SettingsSearch(baselines, replace(limits, explain=False))
    try:
        search.run(space, combines)
    except KeyboardInterrupt:
        raise Interrupted(search.result(interrupted=True) if search.race.matches else None) from None
    except Error as error:
        error.result = None
        error.keep(search.result() if search.race.matches else None)
        raise
    return search.result()


class _SettingsSearch:
    def __init__(self, baselines: Sequence[Entrant], limits: Limits) -> None:
        self._limits = limits
        self._fresh: dict[Entrant, Comparison] = {}
        self._refused: list[EntrantFailed] = []
        for baseline in baselines:
            try:
                self.race = Race(baseline, limits)
                break
            except EntrantFailed as failure:
                self._refused.append(failure)
        else:
            raise self._refused[-1].error

    def result(self, interrupted: bool = False) -> Tuning:
        result = summarise(self.race, self._fresh)
        result.interrupted = interrupted
        result.summary.notes += [
            f"The defaults do not run, so {self.race.defaults.label} stands in for them. {failure.error}"
            for failure in self._refused[:1]
        ]
        return result

    def run(self, space: Space, combines: bool) -> None:
        race, max_time = self.race, self._limits.max_time
        longest = _RACE_SHARE * (max_time or defaults.LONGEST_SECONDS)
        race.enter(space(race.defaults, race.subject), race.began + longest)
        if not race.matches and (reasons := [f"{e.label}: {e.reason}" for e in race.entrants if e.reason]):
            raise WorkloadError("\n".join(["No candidate could be measured.", *dict.fromkeys(reasons)]))
        usual = max(defaults.RACE_SECONDS, _STRETCH * (race.now() - race.began))
        deadline = race.began + (longest if max_time else min(usual, longest))
        widened = [race.defaults]
        while combines:
            race.run(race.now() + _STAGE_SHARE * (deadline - race.now()))
            leader = race.leader()
            if leader is None or leader in widened or race.behind(leader) > -race.threshold:
                break
            widened.append(leader)
            race.enter(race.worth_trying(space(leader, race.subject)), deadline)
        self._confirm_leader(deadline)
        self._measure_other_precision()

    def _confirm_leader(self, deadline: float) -> None:
        race = self.race
        while True:
            race.run(deadline)
            leader = race.leader()
            if leader and race.drop_if_over_budget(leader):
                continue
            if leader is None or leader is race.defaults or leader in self._fresh:
                return
            self._compare_afresh(leader)
            if not (leader.out or race.drop_if_over_budget(leader)):
                return

    def _measure_other_precision(self) -> None:
        race = self.race
        others = [each for each in race.entrants if each.out == "other-precision"]
        others, leader = [each for each in others if not race.drop_if_over_budget(each)], race.leader()
        ahead = [each for each in others if leader is None or race.behind(each, leader) < -race.threshold]
        close = [each for each in ahead if each.outputs and each.outputs.status != "differ"]
        if ahead and self._seconds_left() > 0:
            self._compare_afresh(min(close or ahead, key=race.behind))

    def _seconds_left(self) -> float:
        return (self._limits.max_time or math.inf) - (self.race.now() - self.race.began)

    def _compare_afresh(self, entrant: Entrant) -> None:
        race, limits = self.race, self._limits
        report_status(f"comparing {entrant.label} with {race.defaults.label} afresh")
        # The winner gets its share even after a race that overran, since nothing can be said without it.
        seconds = limits.max_time and max(self._seconds_left(), (1 - _RACE_SHARE) * limits.max_time / 2)
        try:
            with race.defaults.launcher() as old, entrant.launcher() as new:
                result = compare(old, new, replace(limits, max_time=seconds))
        except EntrantFailed as failure:
            race.fail(failure)
            return
        except Interrupted as interrupt:
            if isinstance(interrupt.result, Comparison):
                self._fresh[entrant] = interrupt.result
            raise
        self._fresh[entrant] = result
        race.defaults.sides.append(result.sides[0].baseline)
        entrant.sides.append(result.sides[0].candidate)
        outputs = result.summary.comparisons[0].outputs
        if not entrant.out and outputs and outputs.status == "differ":
            entrant.out, entrant.reason = "outputs-differ", outputs.text
