"""Adds pairs until the answer is known, or the time is spent."""

import math
from collections.abc import Callable

from truetick.analysis.compare.verdict import Judgement
from truetick.errors import Interrupted, WorkloadError
from truetick.measure.limits import DEFAULT_SECONDS, LONGEST_DEFAULT_SECONDS, Limits, shares
from truetick.measure.pairing import USUAL_PAIRS, Pairing
from truetick.measure.progress import report_status
from truetick.quantities import counted
from truetick.results.comparison import Comparison, ComparisonSummary
from truetick.results.gate import Gate
from truetick.targets.interfaces import Launcher

#: The default budget lets slow work have this many pairs.
_PAIRS_IN_A_DEFAULT_BUDGET = 8
#: Unless --max-time offers more, a change that is beyond doubt is sharpened for no longer than this.
_PATIENCE_SECONDS = 7.0


def compare(baseline: Launcher, candidate: Launcher, limits: Limits) -> Comparison:
    pairing = Pairing(baseline, candidate, limits)
    return conduct(pairing, lambda judgement: judgement.settled or _is_plain_enough(judgement, pairing))


def conduct(
    pairing: Pairing,
    is_known: Callable[[Judgement], bool],
    gate_of: Callable[[Judgement], Gate | None] = lambda _: None,
) -> Comparison:
    """Gathers pairs and closes `pairing`. After Ctrl-C or a failure, the exception holds those so far."""

    def so_far(interrupted: bool = False) -> Comparison:
        result = as_comparison(pairing)
        result.interrupted, result.summary.comparisons[0].gate = interrupted, gate_of(pairing.judge())
        return result

    try:
        gather(pairing, is_known)
    except KeyboardInterrupt:
        raise Interrupted(so_far(interrupted=True) if pairing.pairs else None) from None
    except WorkloadError as error:
        error.keep(so_far() if pairing.pairs else None)
        raise
    finally:
        pairing.close()
    return so_far()


def _is_plain_enough(judgement: Judgement, pairing: Pairing) -> bool:
    interval = judgement.interval
    is_plain = judgement.verdict in ("slower", "faster") and interval.half_width <= abs(interval.centre) / 3
    return is_plain and not pairing.limits.max_time and pairing.seconds >= _PATIENCE_SECONDS


def gather(pairing: Pairing, is_known: Callable[[Judgement], bool]) -> None:
    """The interval stays valid however `is_known` looks at it."""
    limits = pairing.limits
    report_status("timing the first pair")
    if limits.runs:
        for runs in shares(limits.runs, USUAL_PAIRS + 1):
            pairing.add_pair(runs=runs)
            report_status(counted(len(pairing.pairs), "pair"))
        return
    while True:
        pairing.add_pair((limits.max_time or LONGEST_DEFAULT_SECONDS) - pairing.seconds)
        judgement, count = pairing.judge(), len(pairing.pairs)
        report_status(
            f"{counted(count, 'pair')}: {math.exp(judgement.interval.centre):.3f}x, {judgement.verdict}"
        )
        per_pair = pairing.seconds / count
        budget = limits.max_time or min(
            max(DEFAULT_SECONDS, (_PAIRS_IN_A_DEFAULT_BUDGET + 0.5) * per_pair), LONGEST_DEFAULT_SECONDS
        )
        if is_known(judgement) or pairing.seconds + per_pair > budget:
            return


def as_comparison(pairing: Pairing) -> Comparison:
    change, sides, findings = pairing.conclude()
    summary = ComparisonSummary([change])
    return Comparison(summary=summary, sides=[sides], findings=findings)
