"""`truetick history`: reads a folder, gates its drift, and accepts steps."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from truetick.analysis.compare.gate import alpha_for
from truetick.errors import UsageError, unknown
from truetick.quantities import counted, first_few
from truetick.results.document import Finding
from truetick.results.gate import worst_outcome
from truetick.results.outgoing import outgoing
from truetick.results.suite import HistorySeries, HistorySummary, SuiteHistory
from truetick.suite.choice import chosen_names
from truetick.suite.history.lineage import commit_named, line_of
from truetick.suite.history.series import SeriesWriter
from truetick.suite.history.store import ACCEPTED, AcceptedFile, AcceptedStep, HistoryStore
from truetick.suite.history.table import RatioTable, SeriesKey, TracedSeries

#: As chi-squared, for each loop of ratios and over all of them: more than noise makes.
_MISFIT_A_LOOP, _MISFIT = 4, 16


@dataclass(frozen=True)
class ReviewOptions:
    only: Sequence[str]
    metric: str | None
    limits: Mapping[str, float]
    since: str | None = None
    until: str | None = None
    accept: str | None = None
    reason: str | None = None


def review(folder: Path, options: ReviewOptions) -> SuiteHistory:
    store = HistoryStore.read(folder)
    table = RatioTable(store.records, line_of(store.records, options.until) if store.records else [])
    since = table.places[commit_named(options.since, table.line, "--since")] if options.since else 0
    traced = list(table.traced(_chosen(table, options), since)) if table.keys else []
    if not traced:
        advice = f"Add some with `truetick check --against HEAD~1 --record {folder}`."
        if store.records:
            advice = "Check --since and --until."
        raise UsageError(
            " ".join(
                [f"{folder} has no recorded commits to show.", advice, *(f.message for f in store.findings())]
            )
        )
    if options.accept:
        _accept(store, table, traced, options)
    writer = SeriesWriter(table, traced, store.accepted, since)
    series = [writer.describe(each) for each in traced]
    gated = [
        (s, each)
        for s, each in zip(series, traced, strict=True)
        if s.metric in options.limits and not s.retired
    ]
    for own, each in gated:
        own.gate = writer.gate(each, options.limits[own.metric], alpha_for(len(gated)))
    summary = HistorySummary(
        series=sorted(series, key=_rank),
        oldest=table.line[since],
        newest=table.line[-1],
        commits=len(table.line) - since,
        outcome=worst_outcome(own.gate for own, _ in gated if own.gate)
        or ("undecided" if options.limits else None),
        metric=options.metric,
    )
    return SuiteHistory(
        summary=summary, findings=[*store.findings(), *_findings(store, table, traced, options)]
    )


def _chosen(table: RatioTable, options: ReviewOptions) -> set[SeriesKey]:
    names = chosen_names({key.name for key in table.keys}, options.only)
    keys = {key for key in table.keys if key.name in names}
    metrics, asked = {key.metric for key in keys}, {*options.limits, *filter(None, [options.metric])}
    for name in asked - metrics:
        raise unknown("metric", name, metrics)
    return {key for key in keys if not options.metric or key.metric in asked}


def _rank(series: HistorySeries) -> tuple[bool, int, float]:
    """By how much worse it surely is, so that a noisy series does not come first by luck."""
    drift, outcome = series.drift, series.gate.outcome if series.gate else None
    low, high = math.log(drift.low or drift.ratio), math.log(drift.high or drift.ratio)
    least, most = (low, high) if series.grows_as_it_worsens else (-high, -low)
    return series.retired, outcome != "regressed", -(least if least > 0 else min(most, 0))


def _accept(
    store: HistoryStore, table: RatioTable, traced: Sequence[TracedSeries], options: ReviewOptions
) -> None:
    commit = commit_named(options.accept or "", table.line, "--accept")
    place = table.places[commit]
    found = [
        (jump, each.key)
        for each in traced
        for jump in each.course.jumps
        if jump.good < place <= jump.bad and (jump.size > 0) != (each.key.metric in each.entry.higher)
    ]
    if not found:
        raise UsageError(
            f"No step for the worse is at {commit[:10]}. Give the last commit of a step, as the report shows "
            f"it. To accept all the drift up to a commit, gate with --since {commit[:10]}."
        )
    # Of several kinds of machine, the one that placed it best gives its size.
    found.sort(key=lambda pair: pair[0].good - pair[0].bad)
    steps = {
        key[:2]: AcceptedStep(key.name, key.metric, round(math.exp(jump.size), 6)) for jump, key in found
    }
    file = AcceptedFile(commit=commit, reason=outgoing(options.reason), steps=list(steps.values()))
    store.write(store.new_path(ACCEPTED, commit), file)
    store.accepted.append(file)


def _findings(
    store: HistoryStore, table: RatioTable, traced: Sequence[TracedSeries], options: ReviewOptions
) -> list[Finding]:
    def names(some: Sequence[TracedSeries]) -> str:
        return first_few(list(dict.fromkeys(f"{each.key.name} ({each.key.metric})" for each in some)), 3)

    findings = []
    if broken := [each for each in traced if each.course.is_broken]:
        message = (
            f"No ratio bridges a gap in {names(broken)}, so the drift covers only the commits since that "
            "gap. Fill it with `truetick check --backfill`."
        )
        findings.append(Finding("history-gap", "warning", message))
    at_odds = [
        each
        for each in traced
        if each.course.strays
        or each.course.levels.misfit > _MISFIT + _MISFIT_A_LOOP * each.course.levels.loops
    ]
    if at_odds:
        message = (
            f"Some ratios of {names(at_odds)} contradict the others. Those that stood alone were left out, "
            "and the intervals allow for the rest. If an entry's settings changed, give it a new name."
        )
        findings.append(Finding("ratios-disagree", "info", message))
    others = {record.file.commit for record in store.records} - table.places.keys()
    if others and not options.until:
        is_most = len(others) > len(table.line)
        message = (
            f"Left out: {counted(len(others), 'recorded commit')} that {table.line[-1][:10]} does not "
            "follow by first parents, as after a rebase or on another branch. To see another line, give its "
            "last commit to --until."
        )
        findings.append(Finding("other-commits", "warning" if is_most else "info", message))
    return findings
