"""Adds pairs until a change is shown to be under its limit or past it, or the time is spent."""

from truetick.analysis.compare.gate import judge_gate
from truetick.analysis.compare.verdict import Judgement
from truetick.measure.compare import conduct
from truetick.measure.limits import Limits
from truetick.measure.pairing import Pairing
from truetick.results.comparison import Comparison
from truetick.results.gate import Gate
from truetick.targets.interfaces import Launcher


def gate(baseline: Launcher, candidate: Launcher, limits: Limits, limit: float) -> Comparison:
    pairing = Pairing(baseline, candidate, limits)

    def judged(judgement: Judgement) -> Gate:
        return judge_gate(judgement, pairing.pairs, limit, limits.alpha, bool(limits.runs))

    def is_known(judgement: Judgement) -> bool:
        found = judged(judgement)
        interval = judgement.mean if found.basis == "mean" else judgement.typical
        # A regression is rare, and someone must act on it, so its size is worth a few more pairs.
        sized = interval.half_width <= max(limits.threshold, interval.centre / 3)
        return found.outcome == "passed" or (found.outcome == "regressed" and sized)

    return conduct(pairing, is_known, judged)
