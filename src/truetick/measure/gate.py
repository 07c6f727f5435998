"""Adds pairs until a change is shown to be under its limit or past it, or the time is spent."""

import math
from collections.abc import Mapping

from truetick.analysis.compare.gate import judge_gate
from truetick.analysis.compare.outlook import pairs_until
from truetick.analysis.compare.verdict import Judgement
from truetick.analysis.metrics import gate_metric
from truetick.catalog.metrics import LATENCY
from truetick.measure.compare import conduct, wants_long_run
from truetick.measure.limits import Limits
from truetick.measure.pairs.conclusion import explained_doubt
from truetick.measure.pairs.pairing import Pairing
from truetick.results.comparison import Comparison
from truetick.results.gate import Gate
from truetick.targets.interfaces import Launcher

_WORST_FIRST = ("regressed", "undecided", "passed")
_STOPPED = "Measuring stopped once the gate was decided. To size the change, compare without a limit."


def gate(
    baseline: Launcher, candidate: Launcher, limits: Limits, fail_above: Mapping[str, float]
) -> Comparison:
    """`fail_above` has how much worse each gated metric may get."""
    pairing = Pairing(baseline, candidate, limits)

    def judged(judgement: Judgement) -> Gate:
        gates = [
            judge_gate(judgement, pairing.pairs, limit, limits.alpha)
            if name == LATENCY
            else gate_metric(name, pairing.sides(), limit, limits.alpha)
            for name, limit in fail_above.items()
        ]
        return min(gates, key=lambda found: _WORST_FIRST.index(found.outcome))

    def is_known(judgement: Judgement) -> bool:
        found = judged(judgement)
        interval = judgement.mean if found.basis == "mean" else judgement.typical
        # A regression is rare, and someone must act on it, so its size is worth a few more pairs.
        sized = bool(found.metric) or interval.half_width <= max(limits.threshold, interval.centre / 3)
        return found.outcome == "passed" or (found.outcome == "regressed" and sized)

    def may_pass(judgement: Judgement) -> bool:
        is_under = judgement.typical.centre < math.log1p(fail_above.get(LATENCY, math.inf))
        found = judged(judgement)
        return (is_under and not (found.metric and found.outcome == "regressed")) or wants_long_run(
            judgement, pairing
        )

    def finish(result: Comparison) -> None:
        (change,), judgement = result.summary.comparisons, pairing.judge()
        change.gate = found = judged(judgement)
        doubt = explained_doubt(pairing)
        if doubt and (found.outcome == "passed" or pairing.doubts_any_verdict):
            found.outcome, found.outlook = "undecided", doubt
        elif found.outcome == "undecided" and not found.metric:
            found.outlook = f"{found.outlook} {_advice(pairing, judgement, found)}"
        if change.verdict == "undecided" and not pairing.packages.doubt():
            # More time would go to the gate alone.
            change.outlook = None if found.outcome == "undecided" else _STOPPED

    return conduct(pairing, is_known, may_pass, finish)


def _advice(pairing: Pairing, judgement: Judgement, gate: Gate) -> str:
    limits, count = pairing.limits, len(pairing.pairs)
    interval = judgement.mean if gate.basis == "mean" else judgement.typical
    room = abs(math.log1p(gate.limit) - interval.centre)
    if interval.half_width < room:  # It lacks runs, not certainty.
        return pairing.spending().advice(count + 5)
    room = max(room - interval.half_width / 3, room / 2)
    return pairing.spending().advice(pairs_until(interval, count, room, limits.threshold, limits.alpha))
