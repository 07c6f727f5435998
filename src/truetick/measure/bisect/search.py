"""Searches a history for each workload, into merged branches too, and puts the result together."""

import logging
import math
from collections.abc import Sequence
from typing import Protocol

from msgspec import UNSET
from msgspec.structs import replace

from truetick.analysis.bisect.segments import SegmentChange
from truetick.analysis.metrics.shifts import worse_by
from truetick.catalog.metrics import LATENCY
from truetick.errors import Error, Interrupted, TargetError
from truetick.measure.bisect.run import BisectRun, BisectWorkload
from truetick.measure.bisect.saved_search import SavedSearch
from truetick.measure.limits import Limits
from truetick.results.bisection import (
    Bisection,
    BisectionSummary,
    Culprit,
    Probe,
    Revision,
    Search,
    SearchOutcome,
    Stretch,
)
from truetick.results.comparison import Change
from truetick.results.document import Failure, Finding

log = logging.getLogger(__name__)

#: Of several workloads, the first of these that any has is the outcome.
_PRECEDENCE: tuple[SearchOutcome, ...] = ("found", "gradual", "undecided", "none")


class History(Protocol):
    #: Oldest first, from the good end to the bad one.
    line: list[Revision]
    package: str | None
    findings: list[Finding]

    def branches(self, older: Revision, newer: Revision) -> list[list[Revision]]:
        """If `newer` is a merge, each line that it brought in, from where that left `older`'s."""

    def describe(self, older: Revision, newer: Revision) -> tuple[str | None, list[str]]:
        """The subject of `newer`, and the files that differ."""


def bisect(
    workloads: Sequence[BisectWorkload], history: History, limits: Limits, scan: bool, saved: SavedSearch
) -> Bisection:
    """The others go on after one workload fails, and the error then holds them."""
    bisector = _Bisector(history, limits, scan, saved)
    errors: list[Error] = []
    try:
        for workload in workloads:
            try:
                bisector.search_for(workload)
            except Error as error:
                errors.append(error)
                bisector.result.failures.append(Failure(workload.name, str(error)))
    except KeyboardInterrupt:
        log.info("Run the same command again to resume")
        bisector.result.interrupted = True
        raise Interrupted(bisector.finish()) from None
    result = bisector.finish()
    # A search that a failure cut short is counted twice, and is worth resuming.
    if len(bisector.result.searches) + len(errors) == len(workloads):
        saved.forget()
    if errors:
        errors[0].args = ("\n".join(dict.fromkeys(map(str, errors))),)
        errors[0].result = result
        raise errors[0]
    assert result
    return result


class _Bisector:
    def __init__(self, history: History, limits: Limits, scan: bool, saved: SavedSearch) -> None:
        self._history, self._limits, self._scan, self._saved = history, limits, scan, saved
        line = history.line
        summary = BisectionSummary(
            outcome="undecided",
            culprits=[],
            good=line[0].id,
            bad=line[-1].id,
            package=history.package,
            revisions=len(line),
            scan=scan,
            metric=UNSET if limits.goals.metric == LATENCY else limits.goals.metric,
        )
        self.result = Bisection(summary=summary, searches=[], comparisons=[], findings=[*history.findings])
        #: With the place in the main line that each came in at.
        self._steps: list[tuple[int, Culprit]] = []

    def search_for(self, workload: BisectWorkload) -> None:
        run = BisectRun(workload, self._history.line, self._limits, self._scan, self._saved)
        runs, steps, finished = [run], [], False
        try:
            run.run()
            for place in _confirmed(run):
                steps += [(place, step) for step in self._steps_at(run, place, runs)]
            finished = True
        finally:
            if run.state.ends:
                self.result.comparisons.append(run.state.ends)
                if not finished:
                    steps = [(place, self._culprit(run, place)) for place in _confirmed(run)]
                found = any(self._worse_by(step) > 0 for _, step in steps)
                self.result.searches.append(_record(runs, found, finished))
                self._steps += steps

    def finish(self) -> Bisection | None:
        result = self.result
        if not result.searches:
            return None
        steps = [step for _, step in sorted(self._steps, key=lambda entry: entry[0])]
        result.summary.culprits = [step for step in steps if self._worse_by(step) > 0]
        result.summary.fixes = [step for step in steps if self._worse_by(step) < 0]
        outcomes = {search.outcome for search in result.searches}
        if result.failures or result.interrupted:
            outcomes.add("undecided")
        result.summary.outcome = next(outcome for outcome in _PRECEDENCE if outcome in outcomes)
        # Where no step is named, what the ends showed is all that there is to say.
        shown = [result.comparisons[step.comparison] for step in steps] + [
            comparison
            for comparison in result.comparisons
            for search in result.searches
            if search.outcome != "found" and comparison.summary.comparisons[0] is search.ends
        ]
        findings = (replace(f, about=c.summary.comparisons[0].title) for c in shown for f in c.findings)
        result.findings += dict.fromkeys(findings)
        return result

    def _steps_at(self, run: BisectRun, place: int, runs: list[BisectRun]) -> list[Culprit]:
        """The step at `place`, or if that is a merge, the commits in its branch that account for it."""
        step = self._culprit(run, place)
        if step.skipped or self._worse_by(step) < 0:
            return [step]
        inner: list[Culprit] = []
        absent: list[Culprit] = []
        branches = self._history.branches(run.line[place - 1], run.line[place])
        for line in branches:
            log.info("%s is a merge: searching the merged branch", run.line[place].label)
            branch = BisectRun(run.workload, line, self._limits, False, self._saved)
            try:
                branch.run()
            except TargetError:
                raise
            except Error as error:
                message = f"The branch that {run.line[place].label} merged was not searched: {error}"
                self.result.findings.append(Finding("branch-not-searched", "warning", message))
                continue
            runs.append(branch)
            found = [s for at in _confirmed(branch) for s in self._steps_at(branch, at, runs)]
            for culprit in (culprit for culprit in found if self._worse_by(culprit) > 0):
                (inner if _arrived(culprit, branch, step) else absent).append(culprit)
        inner = [replace(culprit, merge=step.bad) for culprit in inner]
        if sum(map(self._worse_by, inner)) > self._worse_by(step) / 2:
            return inner
        if branches:
            message = (
                f"{run.line[place].label} is a merge, and no single commit of the merged branch was shown "
                "to cause most of the regression. It may be spread over several commits, or come "
                f"from combining the two branches. Run `git show --remerge-diff {run.line[place].label}` to "
                "see what the merge itself changed."
            )
            message += "".join(
                f" {culprit.bad[:10]} measured {culprit.ratio - 1:+.0%} in the branch, but the merge "
                "does not seem to add it, perhaps because both branches already had it."
                for culprit in absent
            )
            self.result.findings.append(Finding("slow-merge", "info", message))
        return [step]

    def _worse_by(self, step: Culprit) -> float:
        """As a log ratio, which is below zero for a gain."""
        (change,) = self.result.comparisons[step.comparison].summary.comparisons
        return abs(worse_by(1, step.ratio, "lower")) * (1 if change.leading_verdict == "slower" else -1)

    def _culprit(self, run: BisectRun, place: int) -> Culprit:
        older = next(span[0] for span in run.search.stretches() if span[1] == place)
        comparison = run.state.confirmations[place]
        (change,) = comparison.summary.comparisons
        subject, files = self._history.describe(run.line[older], run.line[place])
        self.result.comparisons.append(comparison)
        return Culprit(
            workload=run.workload.name,
            good=run.line[older].id,
            bad=run.line[place].id,
            skipped=[revision.id for revision in run.line[older + 1 : place]],
            ratio=change.leading.ratio,
            low=change.leading.low,
            high=change.leading.high,
            operators=change.operators,
            functions=change.functions,
            subject=subject,
            files=files,
            comparison=len(self.result.comparisons) - 1,
        )


def _arrived(culprit: Culprit, branch: BisectRun, merge: Culprit) -> bool:
    """Not if the merge changes none of its files, or slows the work far less than the branch does."""
    ends = branch.ends.leading
    least = min(abs(math.log(end or 1)) for end in (ends.low, ends.high))
    is_diluted = least > 2 * max(
        abs(worse_by(1, end or merge.ratio, "lower")) for end in (merge.low, merge.high)
    )
    return not is_diluted and not set(culprit.files).isdisjoint(merge.files)


def _direction(change: Change) -> int:
    """1 where a ratio above one is worse, and -1 where it is better."""
    return 1 if change.headline is None or change.headline.grows_as_it_worsens else -1


def _confirmed(run: BisectRun) -> list[int]:
    return sorted(newer for _, newer in run.search.explained())


def _record(runs: Sequence[BisectRun], found: bool, finished: bool) -> Search:
    """`runs` has the main line first."""
    main, ends = runs[0], runs[0].ends

    def ratio(worsening: float) -> float:
        return math.exp(_direction(ends) * worsening)

    search = Search(
        workload=main.workload.name,
        outcome="undecided" if ends.leading_verdict == "undecided" and not main.state.ruled_out else "none",
        finished=finished,
        ends=ends,
        skipped=[skip for run in runs for _, skip in sorted(run.state.skipped.items())],
        probes=[
            Probe(run.line[older].id, run.line[newer].id, [ratio(value) for value, _ in e.readings])
            for run in runs
            for (older, newer), e in run.search.evidence.items()
            if e.readings
        ],
    )
    if not main.is_worth_searching:
        return search

    def stretch(rise: SegmentChange) -> Stretch:
        return Stretch(main.line[rise.span[0]].id, main.line[rise.span[1]].id, ratio(rise.size))

    conclusion = main.search.conclude()
    search.suspects = list(map(stretch, conclusion.suspects))
    search.levels = list(map(stretch, conclusion.levels))
    if finished:
        search.gradual = stretch(conclusion.gradual) if conclusion.gradual else None
        search.largest_step = ratio(conclusion.largest_step)
    in_doubt = not finished or search.suspects or ends.leading_verdict == "slower"
    search.outcome = (
        "found" if found else "gradual" if search.gradual else "undecided" if in_doubt else "none"
    )
    return search
