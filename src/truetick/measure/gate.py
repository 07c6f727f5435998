"""Adds pairs until a change is shown to be under its limit or past it, or the time is spent."""

from collections.abc import Mapping

from truetick.analysis.compare.gate import judge_gate
from truetick.analysis.compare.verdict import Judgement
from truetick.analysis.metrics import gate_metric
from truetick.catalog.metrics import LATENCY
from truetick.measure.compare import conduct
from truetick.measure.limits import Limits
from truetick.measure.pairing import Pairing
from truetick.results.comparison import Comparison
from truetick.results.gate import Gate
from truetick.targets.interfaces import Launcher

_WORST_FIRST = ("regressed", "undecided", "passed")


def gate(
    baseline: Launcher, candidate: Launcher, limits: Limits, fail_above: Mapping[str, float]
) -> Comparison:
    """`fail_above` has how much worse each gated metric may get."""
    pairing = Pairing(baseline, candidate, limits)

    def judged(judgement: Judgement) -> Gate:
        gates = [
            judge_gate(judgement, pairing.pairs, limit, limits.alpha, bool(limits.runs))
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

    return conduct(pairing, is_known, judged)
