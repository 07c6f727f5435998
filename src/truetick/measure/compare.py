"""Adds pairs until the answer is known, or the time is spent."""

import math
from collections.abc import Callable

from truetick.analysis.compare.verdict import Judgement
from truetick.catalog.metrics import LATENCY
from truetick.errors import Interrupted, WorkloadError
from truetick.measure.limits import DEFAULT_SECONDS, LONGEST_DEFAULT_SECONDS, Limits, shares
from truetick.measure.pairs.conclusion import conclude
from truetick.measure.pairs.pair_timer import USUAL_PAIRS
from truetick.measure.pairs.pairing import Pairing
from truetick.measure.progress import report_status
from truetick.quantities import counted
from truetick.results.comparison import Comparison
from truetick.results.metrics import TIME_OF
from truetick.targets.interfaces import Launcher

#: The default budget lets slow work have this many pairs.
_PAIRS_IN_A_DEFAULT_BUDGET = 8
#: And this many, where the slow runs are asked about.
_PAIRS_FOR_A_TAIL = 24
#: Unless --max-time offers more, a change that is beyond doubt is sharpened for no longer than this.
_PATIENCE_SECONDS = 7.0
_GLANCE_SECONDS = 0.5

Question = Callable[[Judgement], bool]


def compare(baseline: Launcher, candidate: Launcher, limits: Limits) -> Comparison:
    pairing = Pairing(baseline, candidate, limits)

    def is_known(judgement: Judgement) -> bool:
        judgements = [judgement]
        if pairing.goes_by_phase and limits.goals.metric == LATENCY:
            shifts = filter(
                None, (pairing.metrics.shift(a) or pairing.metrics.shift(b) for a, b in TIME_OF.items())
            )
            judgements = [shift.as_judgement() for shift in shifts] or judgements
        return all(each.settled or _is_plain_enough(each, pairing) for each in judgements)

    return conduct(pairing, is_known)


def conduct(
    pairing: Pairing,
    is_known: Question,
    may_clear: Question | None = None,
    finish: Callable[[Comparison], None] = lambda _: None,
) -> Comparison:
    """Gathers pairs and closes `pairing`. After Ctrl-C or a failure, the exception holds those so far."""

    def so_far(interrupted: bool = False) -> Comparison:
        result = conclude(pairing)
        result.interrupted = interrupted
        finish(result)
        return result

    try:
        gather(pairing, is_known, may_clear, confirms_metrics=True)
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


def gather(
    pairing: Pairing, is_known: Question, may_clear: Question | None = None, confirms_metrics: bool = False
) -> None:
    """The interval stays valid however `is_known` looks at it.

    `may_clear` says whether the candidate looks set to be cleared, which takes a long run first. With
    `confirms_metrics`, it goes on for any other metric that looks much worse.
    """
    limits, pairs = pairing.limits, pairing.pairs
    counts = shares(limits.runs, USUAL_PAIRS + 1) if limits.runs else []
    small = math.inf if counts else limits.threshold / 2

    def needs_long_run(judgement: Judgement) -> bool:
        if not pairing.lacks_long_run or pairing.ageing.suspects:
            return pairing.lacks_long_run
        if may_clear:
            return may_clear(judgement)
        if not limits.goals.is_about_time:
            return bool(limits.soak)
        is_small = judgement.verdict == "undecided" and judgement.interval.centre < small
        return is_small or wants_long_run(judgement, pairing)

    report_status("timing the first pair")
    if limits.glance:
        return pairing.add_pair(_GLANCE_SECONDS)
    long_run, seconds_left = False, math.inf if counts else limits.max_time or LONGEST_DEFAULT_SECONDS
    while True:
        pairing.add_pair(seconds_left, counts[len(pairs)] if counts else None, long_run)
        if not pairs:  # The method has changed. There must be something to report, whatever that costs.
            long_run, seconds_left = False, seconds_left if counts else _seconds_left(pairing)
            continue
        judgement = pairing.judge()
        so_far = f": {math.expm1(judgement.interval.centre):+.1%}, {judgement.verdict}"
        report_status(counted(len(pairs), "pair") + (so_far if limits.goals.metric == LATENCY else ""))
        if counts:
            if len(pairs) == len(counts):
                return None
            # No pair can be added later, so it comes early enough to be repeated.
            long_run = len(pairs) >= len(counts) - 3 and needs_long_run(judgement)
            continue
        is_over = is_known(judgement) or (bool(pairing.packages.doubt()) and judgement.typical.bounded)
        seconds_left = _seconds_left(pairing)
        is_free = bool(limits.soak) and not pairing.ageing.long_runs
        fits = is_free or pairing.pair_seconds + pairing.long_run_seconds <= seconds_left
        long_run = fits and (len(pairs) > 1 or is_free) and needs_long_run(judgement)
        if long_run and is_free:
            seconds_left += pairing.long_run_seconds
        if not long_run and pairing.pair_seconds > seconds_left:
            return None
        if not long_run and is_over and not (confirms_metrics and pairing.metrics.wants_another_pair()):
            return None


def wants_long_run(judgement: Judgement, pairing: Pairing) -> bool:
    limits = pairing.limits
    # Code may have a JIT or a cache that pays off late. A suite that is short of time cannot wait for that.
    may_gain = limits.time_option != "--total-time" and any(side.runs_code for side in pairing.states)
    # One phase of a language model may be cleared, though the whole request is slower.
    may_gain = may_gain or pairing.generates
    # Slow runs that come by the clock are more frequent in turns, so a verdict on the mean needs one too.
    return (
        judgement.verdict in ("same", "faster") or judgement.basis == "mean" or bool(limits.soak) or may_gain
    )


def _seconds_left(pairing: Pairing) -> float:
    pairs = _PAIRS_FOR_A_TAIL if pairing.metrics.runs_wanted else _PAIRS_IN_A_DEFAULT_BUDGET
    usual = (pairs + 0.5) * pairing.pair_seconds + pairing.long_run_seconds
    budget = pairing.limits.max_time or min(max(DEFAULT_SECONDS, usual), LONGEST_DEFAULT_SECONDS)
    return budget - pairing.charged_seconds
