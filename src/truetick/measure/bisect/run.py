"""Makes the comparisons that a search asks for, for one workload along one line of revisions."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from truetick.analysis.bisect.planner import SearchPlanner, Step
from truetick.analysis.bisect.segments import Segment
from truetick.analysis.compare.verdict import FEWEST_RUNS_FOR_SAME, Judgement
from truetick.catalog.metrics import LATENCY
from truetick.errors import Error, TargetError
from truetick.measure.bisect.saved_search import SavedSearch
from truetick.measure.compare import gather
from truetick.measure.functions.compare import add_functions, is_wanted
from truetick.measure.gate import Gatekeeper
from truetick.measure.goals import Goals
from truetick.measure.limits import Limits
from truetick.measure.pairs.conclusion import conclude
from truetick.measure.pairs.pair_timer import USUAL_PAIRS
from truetick.measure.pairs.pairing import Pairing
from truetick.measure.progress import report_status
from truetick.quantities import counted
from truetick.results.bisection import Revision, Skip
from truetick.results.comparison import Change
from truetick.results.outgoing import outgoing
from truetick.targets.interfaces import Launcher

log = logging.getLogger(__name__)

#: Of two revisions that have both run before, in a row.
_MOST_FAILURES = 3


@dataclass(frozen=True)
class BisectWorkload:
    """A workload that can be had at any revision."""

    name: str
    #: Builds or installs first, where that is needed.
    launcher_at: Callable[[Revision], Launcher]


class BisectRun:
    def __init__(
        self,
        workload: BisectWorkload,
        line: Sequence[Revision],
        limits: Limits,
        scan: bool,
        saved: SavedSearch,
    ) -> None:
        self.workload, self.line = workload, line
        self.state = saved.state_of(f"{line[0].id}..{line[-1].id} {workload.name}")
        name = limits.goals.metric
        self._threshold = limits.threshold if name == LATENCY else limits.goals.threshold_of(name)
        self.search = SearchPlanner(len(line), self._threshold, scan)
        self.search.evidence = {evidence.span: evidence for evidence in self.state.evidence}
        self.search.broken = set(self.state.skipped)
        self._limits, self._scan, self._saved = limits, scan, saved
        self._random = limits.new_random()
        self._began, self._tried = time.monotonic(), 0

    @property
    def ends(self) -> Change:
        """The bad end against the good one, once they have been compared."""
        assert self.state.ends
        return self.state.ends.summary.comparisons[0]

    @property
    def is_worth_searching(self) -> bool:
        return self._scan or self.ends.leading_verdict == "slower"

    def run(self) -> None:
        """An end that cannot be measured is an error. Any other revision is skipped."""
        if self.state.ends is None:
            self._compare_ends()
        failures = 0
        while self.is_worth_searching and (step := self.search.next_step()):
            is_new = not any(step.span[1] in e.span and e.readings for e in self.search.evidence.values())
            if is_new:
                self._announce(step.span[1])
            elif not step.confirm:
                report_status(f"{self.workload.name}: checking {self._named(step.span)}")
            try:
                self._confirm(step.span) if step.confirm else self._probe(step)
                failures = 0
            except Error as error:
                failures += 1
                # One that has run even once is not broken, and the other side may be the one that failed.
                never_ran = is_new and not self.search.on(step.span).readings
                if never_ran and not isinstance(error, TargetError) and self._still_runs(step.span[0]):
                    self._skip(step.span[1], error)
                    failures = 0
                elif failures == _MOST_FAILURES:
                    raise
            finally:
                self._save()

    def _compare_ends(self) -> None:
        log.info(
            "%s: comparing the good and bad revisions, %s", self.workload.name, self._named(self.search.ends)
        )
        limit, goals = math.log1p(self._threshold), self._limits.goals
        with self._pairing(self.search.ends, self._limits) as pairing:
            keeper = Gatekeeper(pairing)

            def is_known(judgement: Judgement) -> bool:
                if goals.is_gate and not keeper.is_decided():
                    return False
                if self._scan and len(pairing.pairs) >= USUAL_PAIRS:
                    return True
                # Its size matters only if there is nothing in between.
                if len(self.line) > 2 and judgement.interval.low > max(limit, judgement.interval.centre / 2):
                    return True
                # A slowdown that reads less than the threshold may yet prove not to matter.
                slight = judgement.verdict == "slower" and judgement.interval.centre < limit
                return judgement.settled and not slight

            gather(pairing, is_known)
        self.state.ends = conclude(pairing)
        if goals.is_gate:
            keeper.finish(self.state.ends)
        judgement, runs = pairing.judge(), sum(pair.runs for pair in pairing.pairs)
        highest = max(judgement.typical.high, judgement.mean.high)
        self.state.ruled_out = highest <= limit and runs >= FEWEST_RUNS_FOR_SAME and not pairing.doubt()
        self._record(self.search.ends, pairing)
        self._tried += 2
        self._save()

    def _probe(self, step: Step) -> None:
        earlier, told = len(self.search.on(step.span).readings), False
        goals = Goals(self._limits.goals.metric, self._threshold)
        with self._pairing(
            step.span, replace(self._limits, explain=False, tolerance="off", goals=goals)
        ) as pairing:

            def is_known(_: Judgement) -> bool:
                nonlocal told
                self._record(step.span, pairing, earlier)
                told = self.search.next_step() != step
                return told

            # A probe only steers the search, so it needs no long run of its own.
            gather(pairing, is_known, may_clear=lambda _: False)
        self._record(step.span, pairing, earlier)
        self.search.on(step.span).exhausted = not told and not self._limits.runs

    def _confirm(self, span: Segment) -> None:
        if span == self.search.ends and not self._scan:
            # Nothing was chosen by looking at the evidence, so it is as good as fresh.
            assert self.state.ends
            result = self.state.ends
        else:
            log.info("%s: confirming %s", self.workload.name, self._named(span))
            minor = self.search.minor_size()
            with self._pairing(span, self._limits) as pairing:
                gather(pairing, lambda judgement: _is_enough(judgement, pairing, minor, self._threshold))
            result = conclude(pairing)
            if self._limits.goals.is_gate:
                Gatekeeper(pairing).finish(result)
            self._record(span, pairing)
        self.state.confirmations[span[1]] = result
        self.search.on(span).verdict = verdict = result.summary.comparisons[0].leading_verdict
        if verdict in ("slower", "faster") and is_wanted(result, self._limits):
            with self._launcher(span[0]) as older, self._launcher(span[1]) as newer:
                add_functions(result, older, newer, self._limits)

    @contextmanager
    def _pairing(self, span: Segment, limits: Limits) -> Iterator[Pairing]:
        seed = None if self._limits.seed is None else self._random.getrandbits(32)
        method = (self.ends.method or None) if self.state.ends else None
        with (
            self._launcher(span[0]) as older,
            self._launcher(span[1]) as newer,
            closing(Pairing(older, newer, replace(limits, seed=seed), method)) as pairing,
        ):
            yield pairing

    def _launcher(self, place: int) -> closing[Launcher]:
        return closing(self.workload.launcher_at(self.line[place]))

    def _record(self, span: Segment, pairing: Pairing, earlier: int | None = None) -> None:
        """Replaces all but the `earlier` readings, since a change of method drops pairs."""
        # Where only the slow runs changed between the ends, only the mean can lead to the cause.
        by_mean, readings = self.ends.basis == "mean", self.search.on(span).readings
        own = [(pair.mean if by_mean else pair.typical, pair.error) for pair in pairing.pairs]
        if self.ends.metric and (shift := pairing.metrics.shift(self.ends.metric)):
            own = [(reading, 0) for reading in shift.readings]
        self.search.on(span).readings = readings[:earlier] + own

    def _still_runs(self, place: int) -> bool:
        """If not, the fault is in the machine or the set-up, and skipping would run through the range."""
        try:
            with self._launcher(place) as launcher, closing(launcher.open(0)) as runner:
                runner.wait()
                runner.first_run(keep_outputs=False)
        except Error:
            return False
        return True

    def _skip(self, place: int, error: Error) -> None:
        revision, reason = self.line[place], str(error).partition("\n")[0]
        name = f"{revision.id}-{''.join(filter(str.isalnum, outgoing(self.workload.name)))[-40:]}"
        kept = getattr(error, "log", None) or self._saved.keep_log(name, str(error))
        log.info("Skipping %s: %s", revision.label, reason)
        self.state.skipped[place] = Skip(revision.id, reason, kept)
        self.search.broken.add(place)

    def _save(self) -> None:
        self.state.evidence = list(self.search.evidence.values())
        self._saved.save()

    def _announce(self, place: int) -> None:
        if unscanned := self.search.unscanned():
            steps = len(unscanned)
            left = f"{counted(steps, 'revision')} left to scan"
        else:
            span = next(s for s in self.search.stretches() if s[0] < place < s[1])
            steps = math.ceil(math.log2(span[1] - span[0]))
            left = f"{counted(span[1] - span[0], 'revision')} left, {self._named(span)}"
        # The confirmation takes about as long as one more.
        seconds = (time.monotonic() - self._began) / self._tried * (steps + 1) if self._tried else None
        self._tried += 1
        log.info(
            "%s: %s; about %s to go. Trying %s",
            self.workload.name,
            left,
            counted(steps, "step") + ("" if seconds is None else f" and {_roughly(seconds)}"),
            self.line[place].label,
        )

    def _named(self, span: Segment) -> str:
        # A package's name is said once.
        return f"{self.line[span[0]].label} to {self.line[span[1]].label.rpartition('==')[2]}"


def _is_enough(judgement: Judgement, pairing: Pairing, minor: float, threshold: float) -> bool:
    """On a noisy machine, neither a large step's last digit nor a minor step is worth the time limit."""
    interval, is_step = judgement.interval, judgement.verdict in ("slower", "faster")
    # A search makes many confirmations, so one that is under the threshold must more than just exclude zero.
    limit = math.log1p(threshold)
    is_slight = is_step and abs(interval.centre) < min(limit, 2 * interval.half_width)
    is_beyond_doubt = is_step and interval.half_width < abs(interval.centre) / 4
    return (judgement.settled and not is_slight) or (
        len(pairing.pairs) >= 2 * USUAL_PAIRS and (is_beyond_doubt or abs(interval.centre) < minor)
    )


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
