"""Adds pairs until every limit and budget is shown to be kept, or one to be broken, or the time is spent."""

import math

from msgspec import UNSET

from truetick.analysis.compare.gate import judge_gate
from truetick.analysis.compare.outlook import pairs_until
from truetick.analysis.compare.verdict import Judgement
from truetick.analysis.metrics.limits import budget_findings, gate_shift, outputs_budget
from truetick.catalog.metrics import LATENCY, METRICS
from truetick.measure.compare import conduct, wants_long_run
from truetick.measure.limits import Limits
from truetick.measure.pairs.conclusion import explained_doubt, metric_advice
from truetick.measure.pairs.pairing import Pairing
from truetick.results.comparison import Comparison
from truetick.results.gate import Gate, worst_outcome
from truetick.results.metrics import OUTPUTS, Budget
from truetick.targets.interfaces import Launcher

_STOPPED = "Measuring stopped once the gate was decided. To size the change, compare without a limit."
_STOPPED_BY_ANOTHER = "Measuring stopped once another part of the gate had failed."


def gate(baseline: Launcher, candidate: Launcher, limits: Limits) -> Comparison:
    pairing = Pairing(baseline, candidate, limits)
    keeper = Gatekeeper(pairing)
    return conduct(pairing, lambda _: keeper.is_decided(), keeper.may_pass, keeper.finish)


def _name_of(judged: Gate | Budget) -> str:
    return judged.name if isinstance(judged, Budget) else judged.metric or LATENCY


class Gatekeeper:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing, self._limits, self._goals = pairing, pairing.limits, pairing.limits.goals

    def is_decided(self) -> bool:
        if len(self._pairing.pairs) < self._limits.least_pairs:
            return False
        judged: list[Gate | Budget] = [*self._gates(), *self._budgets()]
        if broken := [each for each in judged if each.outcome == "regressed"]:
            # A second process must first show that outputs which differ are not just random.
            return len(self._pairing.pairs) > 1 and any(map(self._is_sized, broken))
        return not any(each.outcome == "undecided" and self._can_decide(_name_of(each)) for each in judged)

    def may_pass(self, judgement: Judgement) -> bool:
        if not self._goals.is_about_time:
            return bool(self._limits.soak)
        for name, limit in self._goals.fail_above.items():
            shift = self._pairing.metrics.shift(name)
            if shift and shift.centre >= shift.bar(limit):
                return name == LATENCY and wants_long_run(judgement, self._pairing)
        return all(budget.outcome != "regressed" for budget in self._budgets())

    def finish(self, result: Comparison) -> None:
        (change,), pairing = result.summary.comparisons, self._pairing
        gates, budgets, doubt = self._gates(), self._budgets(), explained_doubt(pairing)
        judged: list[Gate | Budget] = [*gates, *budgets]
        has_failed = any(each.outcome == "regressed" for each in judged) and not pairing.doubts_any_verdict
        for each in judged:
            name = _name_of(each)
            can_age = name in METRICS and METRICS[name].timed
            if doubt and ((each.outcome == "passed" and can_age) or pairing.doubts_any_verdict):
                each.outcome, each.outlook = "undecided", doubt
            elif each.outcome == "undecided" and has_failed and self._can_decide(name):
                each.outlook = _STOPPED_BY_ANOTHER
            elif each.outcome == "undecided" and name != OUTPUTS:
                each.outlook = " ".join(filter(None, [each.outlook, self._advice(name, each)]))
        change.gate = next((each for each in gates if each.outcome == worst_outcome(gates)), None)
        change.gates = gates if gates[1:] else UNSET
        change.budgets = budgets or UNSET
        result.findings += budget_findings(budgets)
        if not pairing.packages.doubt():
            # More time would go to the gate alone.
            stopped = None if change.outcome == "undecided" else _STOPPED
            change.outlook = stopped if change.verdict == "undecided" else change.outlook
            if change.headline and change.headline.outlook:
                change.headline.outlook = stopped or UNSET

    def _gates(self) -> list[Gate]:
        pairing, alpha, gates = self._pairing, self._limits.alpha, []
        for name, limit in self._goals.fail_above.items():
            if name == LATENCY:
                gates.append(judge_gate(pairing.judge_latency(), pairing.pairs, limit, alpha))
            elif shift := pairing.metrics.shift(name):
                gates.append(gate_shift(shift, limit, alpha))
            else:
                reason = f"The baseline has no reading of {name} in the same unit."
                gates.append(
                    Gate(
                        outcome="undecided",
                        limit=limit,
                        ratio=1,
                        low=None,
                        high=None,
                        metric=name,
                        outlook=reason,
                    )
                )
        return gates

    def _budgets(self) -> list[Budget]:
        budgets = self._goals.held_to_budgets(self._pairing.sides().candidate, self._limits.alpha)
        if self._goals.outputs_must_agree:
            budgets.append(outputs_budget(self._pairing.outputs.result()))
        return budgets

    def _can_decide(self, name: str) -> bool:
        """More pairs do nothing for outputs that cannot be compared, or a metric that the baseline lacks."""
        return name in self._goals.budgets or bool(self._pairing.metrics.shift(name))

    def _is_sized(self, broken: Gate | Budget) -> bool:
        """A slowdown is rare, and someone must act on it, so its size is worth a few more pairs."""
        if isinstance(broken, Budget) or broken.metric:
            return True
        judgement = self._pairing.judge_latency()
        interval = judgement.mean if broken.basis == "mean" else judgement.typical
        return interval.half_width <= max(self._limits.threshold, interval.centre / 3)

    def _advice(self, name: str, undecided: Gate | Budget) -> str:
        pairing, limits, count = self._pairing, self._limits, len(self._pairing.pairs)
        if isinstance(undecided, Budget):
            return f"It could be on either side of the budget. {metric_advice(pairing, name)}"
        if name != LATENCY:
            shift = pairing.metrics.shift(name)
            return (
                metric_advice(pairing, name, abs(shift.bar(undecided.limit) - shift.centre)) if shift else ""
            )
        judgement = pairing.judge_latency()
        interval = judgement.mean if undecided.basis == "mean" else judgement.typical
        room = abs(math.log1p(undecided.limit) - interval.centre)
        if interval.half_width < room:  # It lacks runs, not certainty.
            return pairing.spending().advice(count + 5)
        room = max(room - interval.half_width / 3, room / 2)
        return pairing.spending().advice(pairs_until(interval, count, room, limits.threshold, limits.alpha))
