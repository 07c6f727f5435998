"""Turns a race and its fresh comparisons into a result, however far they got."""

import math
from collections.abc import Mapping

from msgspec.structs import replace

from truetick.analysis.compare.standings import Standings
from truetick.analysis.metrics.figures import figure, metrics_of
from truetick.analysis.samples.health import audit_machine
from truetick.catalog.metrics import LATENCY
from truetick.measure.tune.entrant import Entrant
from truetick.measure.tune.race import Race
from truetick.results.comparison import Comparison
from truetick.results.document import Finding
from truetick.results.metrics import MetricValue, grows_as_it_worsens
from truetick.results.searches.tuning import Candidate, CandidateStatus, Tuning, TuningOutcome, TuningSummary

_TRADE_OFF = (LATENCY, "throughput", "cpu", "memory")
#: In thresholds: a gain that is worth naming though it has no interval yet.
_CLEAR = 5


def summarise(race: Race, fresh: Mapping[Entrant, Comparison]) -> Tuning:
    goals = race.limits.goals
    for entrant in race.entrants:
        if entrant.out in (None, "other-precision"):
            race.drop_if_over_budget(entrant)
    outcome, winner = _decide(race, fresh)
    figures = {name: _figures(race, name) for name in dict.fromkeys([*goals.names, *_TRADE_OFF])}
    candidates = [
        Candidate(
            label=entrant.label,
            settings=entrant.settings,
            status=_status(race, entrant, winner, outcome == "improved"),
            reason=entrant.reason,
            pairs=sum(len(match.pairs) for match in race.matches if number in (match.first, match.second)),
            ratio=_ratio(race, entrant, figures[goals.metric]),
            metrics=[found[entrant] for found in figures.values() if entrant in found],
            outputs=entrant.outputs,
            comparison=list(fresh).index(entrant) if entrant in fresh else None,
        )
        for number, entrant in enumerate(race.entrants)
    ]
    summary = TuningSummary(
        outcome=outcome,
        workload=race.subject.workload.name,
        metric=goals.metric,
        best=winner.settings if winner else {},
        ratio=1,
        low=1,
        high=1,
        candidates=candidates,
        budgets=race.budgets(winner) if winner else [],
        seconds=race.now() - race.began,
    )
    if winner and winner in fresh:
        change = fresh[winner].summary.comparisons[0].leading
        summary.ratio, summary.low, summary.high = change.ratio, change.low, change.high
    elif winner and winner is not race.defaults:
        summary.ratio, summary.low, summary.high = (
            _ratio(race, winner, figures[goals.metric]) or 1,
            None,
            None,
        )
    for entrant, comparison in fresh.items():
        if entrant.out == "other-precision" and (winner is None or _beats(comparison, winner, fresh)):
            summary.offer = race.entrants.index(entrant)
    return Tuning(
        summary=summary,
        comparisons=list(fresh.values()),
        matches=[match.sides for match in race.matches],
        findings=_findings(race, fresh.get(winner) if winner else None),
    )


def _findings(race: Race, confirmation: Comparison | None) -> list[Finding]:
    """A busy machine favours few threads, so that is said whoever won."""
    findings = list(confirmation.findings) if confirmation else []
    for entrant in (each for each in race.entrants if each.sides):
        side, codes = entrant.pooled, {finding.code for finding in findings}
        audit = [each for each in audit_machine(side.subject, side.processes) if each.code not in codes]
        # Only a candidate with one thread may be able to tell that it waited for a core.
        findings += [each for each in audit if entrant is race.defaults or each.code == "busy-machine"]
    return findings


def _decide(race: Race, fresh: Mapping[Entrant, Comparison]) -> tuple[TuningOutcome, Entrant | None]:
    leader, defaults = race.leader(), race.defaults
    if leader is None:
        return "none-fits", None
    if leader is defaults:
        return "defaults", defaults
    if leader not in fresh:
        is_ahead = defaults.out or race.behind(leader) < -race.threshold
        return ("unconfirmed", leader) if is_ahead else ("defaults", defaults)
    (change,) = fresh[leader].summary.comparisons
    if change.leading_verdict == "faster":
        return "improved", leader
    if defaults.out:
        return "fits", leader
    # The time may have run out before there was an interval, or before the gain was shown to last.
    ratio, low, high = change.leading.ratio, change.leading.low, change.leading.high
    is_clear = not low <= 1 <= high if low and high else abs(ratio - 1) > _CLEAR * race.threshold
    grows = change.headline.grows_as_it_worsens if change.headline else True
    is_promising = change.leading_verdict == "undecided" and is_clear and (ratio < 1) == grows
    return ("unconfirmed", leader) if is_promising else ("defaults", defaults)


def _beats(comparison: Comparison, winner: Entrant, fresh: Mapping[Entrant, Comparison]) -> bool:
    """Its whole interval lies beyond the winner's gain."""
    change = comparison.summary.comparisons[0]
    bar = fresh[winner].summary.comparisons[0].leading.ratio if winner in fresh else 1
    is_beyond = not (change.leading.low or 0) <= bar <= (change.leading.high or math.inf)
    return (
        change.leading_verdict == "faster"
        and is_beyond
        and (change.leading.ratio < bar) == (change.leading.ratio < 1)
    )


def _status(race: Race, entrant: Entrant, winner: Entrant | None, is_confirmed: bool) -> CandidateStatus:
    if entrant is winner:
        return "best"
    if entrant.out or not race.is_placed(entrant):
        return entrant.out or "untried"
    is_beaten = entrant is race.defaults and is_confirmed
    return "behind" if is_beaten or winner is None else race.standing(entrant, winner)


def _figures(race: Race, name: str) -> dict[Entrant, MetricValue]:
    """Matches met the machine at different moments, so times are set side by side through the pairs."""
    own = {each: figure(name, each.pooled) for each in race.entrants if each.sides}
    found = {each: replace(value, low=None, high=None) for each, value in own.items() if value}
    metric, base = metrics_of(race.subject).get(name), found.get(race.defaults)
    if not (metric and metric.timed and base):
        return found
    meetings = [meeting for match in race.matches for meeting in match.meetings(name)]
    standings, sign = Standings(meetings, metric.threshold), 1 if metric.better == "lower" else -1
    for number, entrant in enumerate(race.entrants):
        if entrant in found and number in standings:
            found[entrant] = replace(
                found[entrant], value=base.value * math.exp(sign * standings.behind(number))
            )
    return found


def _ratio(race: Race, entrant: Entrant, figures: Mapping[Entrant, MetricValue]) -> float | None:
    own, base = figures.get(entrant), figures.get(race.defaults)
    if not (own and base and own.value * base.value > 0 and race.is_placed(entrant)):
        return None
    grows = grows_as_it_worsens(base.value, metrics_of(entrant.pooled.subject)[own.name].better)
    return math.exp(race.behind(entrant) * (1 if grows else -1))
