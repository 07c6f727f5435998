"""Samples further pairs of processes once the verdict is in, until the functions to blame are known."""

from collections.abc import Sequence
from contextlib import ExitStack
from statistics import median

from msgspec import UNSET

from truetick.errors import Error, Interrupted
from truetick.measure.functions.sampler import (
    AFFORDABLE_SECONDS,
    SamplingRounds,
    SideSampler,
    can_place_operators,
    not_sampled,
    too_slow,
    why_not,
)
from truetick.measure.limits import Limits
from truetick.measure.long_run import Age, run_long
from truetick.measure.progress import report_status
from truetick.measure.side import SideState
from truetick.measure.turns import share_a_core
from truetick.quantities import counted
from truetick.results.comparison import Change, Comparison, Sides
from truetick.results.document import Finding
from truetick.results.method import Method
from truetick.targets.interfaces import Launcher

#: With three, an interval is too wide to blame anything.
_FEWEST_PAIRS, _MOST_PAIRS = 4, 24
#: A side is sampled in each pair for long enough to see the change, within these bounds.
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.04, 0.2
#: What sampling may take where it is the only explanation, and where it was asked for.
_USUAL_SECONDS, _ASKED_SECONDS = 6.0, 15.0
_WARM_UP_SECONDS = 0.5
#: To import the disassembler, and read each library once.
_NAMING_SECONDS = 0.3


def is_wanted(result: Comparison, limits: Limits) -> bool:
    has_changed = result.summary.comparisons[0].verdict in ("slower", "faster")
    return not limits.glance and (
        limits.explain and has_changed if limits.functions is None else limits.functions
    )


def add_functions(result: Comparison, baseline: Launcher, candidate: Launcher, limits: Limits) -> None:
    """Adds to a finished comparison of the two. A failure costs the explanation, and never the verdict."""
    (change,), (sides,) = result.summary.comparisons, result.sides
    if not is_wanted(result, limits):
        return
    old, new = sides.baseline.subject, sides.candidate.subject
    reason = why_not(baseline, old) or why_not(candidate, new)
    if (old.settings.rate, old.settings.clients) != (new.settings.rate, new.settings.clients):
        reason = "sampling takes one run at a time, which cannot explain what a different load did"
    if reason:
        result.findings += [not_sampled(reason)] if limits.functions else []
        return
    seconds = _budget(change, limits)
    least = _NAMING_SECONDS + _FEWEST_PAIRS * _pair_seconds(change, sides)
    is_capped = not limits.functions and bool(change.operators or limits.max_time)
    if is_capped and least > seconds:
        result.findings.append(too_slow(least))
        return
    is_needed = bool(limits.functions) or not change.operators
    sampling = _PairSampling(change, sides, (baseline, candidate), limits)
    try:
        if needed := sampling.gather(seconds, is_capped, is_needed):
            result.findings.append(too_slow(needed))
    except KeyboardInterrupt:
        result.interrupted = True
        raise Interrupted(result) from None
    except Error as error:
        message = f"Sampling failed, so fewer functions or none were compared. The verdict stands. {error}"
        result.findings.append(Finding("sampling-failed", "warning", message))
    if is_needed or not sampling.saw_nothing:
        result.findings += dict.fromkeys(
            f for sampler in sampling.samplers for f in sampler.findings(is_needed)
        )


def _budget(change: Change, limits: Limits) -> float:
    if limits.functions:
        return max(_ASKED_SECONDS, change.seconds) if not limits.max_time else limits.max_time
    if change.operators:
        return AFFORDABLE_SECONDS
    if limits.max_time:
        return min(_USUAL_SECONDS, max(AFFORDABLE_SECONDS, limits.max_time - change.seconds))
    return _USUAL_SECONDS


def _side_seconds(change: Change) -> float:
    share = max(abs(change.ratio - 1) / max(change.ratio, 1), 0.01)
    return min(max(0.003 / share**2, _SHORTEST_SECONDS), _LONGEST_SECONDS)


def _pair_seconds(change: Change, sides: Sides) -> float:
    """Estimated from the timed pairs: what they spent outside their turns, and the sampled turns."""
    spent, sampled = 0.0, 0.0
    for side in (sides.baseline, sides.candidate):
        for process in side.processes:
            turns = [*process.turns, *(process.check_turns or ()), *process.traced_turns]
            spent += sum(turn.ends[-1] - turn.starts[0] for turn in turns if turn.ends) / 1e9
        sampled += max(
            _side_seconds(change), median([change.baseline_median or 0, change.candidate_median or 0]) / 1e9
        )
    return max(0, change.seconds - spent) / max(1, change.pairs) + sampled


class _PairSampling:
    def __init__(self, change: Change, sides: Sides, launchers: Sequence[Launcher], limits: Limits) -> None:
        self._change, self._sides, self._limits = change, sides, limits
        self._method = change.method or Method()
        self._states = [SideState(launcher) for launcher in launchers]
        placed = all(can_place_operators(side.traces) for side in (sides.baseline, sides.candidate))
        self.samplers = [SideSampler(placed) for _ in launchers]
        self._random = limits.new_random()
        self._rounds = SamplingRounds(self._random)

    @property
    def saw_nothing(self) -> bool:
        return all(sampler.saw_nothing for sampler in self.samplers)

    def gather(self, seconds: float, is_capped: bool, is_needed: bool) -> float | None:
        """The result is up to date after every pair.

        If `is_capped`, it gives up once the fewest pairs cannot fit, and returns the seconds that they need.
        """
        from truetick.analysis.functions.attribution import FunctionAttribution
        from truetick.analysis.functions.explanation import blame

        baseline, candidate = (state.launcher for state in self._states)
        change, began = self._change, baseline.now()
        with ExitStack() as stack:
            for state in self._states:
                stack.callback(state.close)
            if self._method.schedule != "alone" and self._sides.baseline.processes[-1].forked:
                stack.enter_context(baseline.share_parent(candidate))
            for pairs in range(1, _MOST_PAIRS + 1):
                report_status(f"sampling functions: {counted(pairs, 'pair')}")
                start = baseline.now()
                self._add_pair()
                if self.saw_nothing and not is_needed:
                    break
                old, new = (sampler.samples for sampler in self.samplers)
                self._sides.baseline.samples = old.first(pairs)
                self._sides.candidate.samples = new.first(pairs)
                found = FunctionAttribution(old, new)
                answer, now = blame(found, change), baseline.now()
                change.functions, change.sampling = found.functions, found.summary
                found.summary.text, found.summary.blamed = answer.text, answer.names
                found.summary.seconds = now - began
                if pairs >= _FEWEST_PAIRS and (answer.is_settled or 2 * now - start - began > seconds):
                    break
                pace = now - start - _NAMING_SECONDS * (pairs == 1)
                needed = now - began + (_FEWEST_PAIRS - pairs) * pace
                if is_capped and pairs < _FEWEST_PAIRS and needed > seconds:
                    change.functions = change.sampling = UNSET
                    self._sides.baseline.samples = self._sides.candidate.samples = UNSET
                    return needed
        return None

    def _add_pair(self) -> None:
        seed, is_alone = self._random.getrandbits(32), self._method.schedule == "alone"
        sides = self._random.sample(list(zip(self.samplers, self._states, strict=True)), 2)
        for group in [sides[:1], sides[1:]] if is_alone else [sides]:
            with ExitStack() as stack:
                running = [(sampler, stack.enter_context(state.launch(seed))) for sampler, state in group]
                lives = [live for _, live in running]
                for live in lives:
                    live.wait()
                for live in lives:
                    live.warm_up(_WARM_UP_SECONDS)
                if self._method.aged:
                    run_long(lives, Age.given(self._limits.soak), at_once=False)
                if self._sides.baseline.processes[-1].core is not None and not is_alone:
                    share_a_core(lives)
                self._rounds.take(running, _side_seconds(self._change), unbroken=is_alone)
