"""The steps and the drift of each recorded series."""

import math
from collections.abc import Iterator, Sequence

from truetick.catalog.metrics import METRICS
from truetick.quantities import counted, format_amount, format_percent, joined
from truetick.report.blocks import Block, Findings, Paragraph, Report, Section, Table, Tone
from truetick.report.charts import Charts, OverCommits
from truetick.report.numbers import Cell, Estimated, Number, amount, change_cells, interval_text
from truetick.report.views.common.shorthand import GAP, headline, notes, on_page
from truetick.results.suite import HistorySeries, HistoryStep, HistorySummary, SuiteHistory

#: Rows of a terminal or a comment, series whose steps are told there, and the steps told of each.
_MOST_ROWS, _MOST_TOLD, _MOST_STEPS = 20, 5, 4
#: Series that have a chart on the page.
_MOST_CHARTS = 12


def view(history: SuiteHistory) -> Report:
    summary = history.summary
    shown = _worth_showing(summary)
    machines = sorted({series.machine for series in summary.series})
    stepped = [s for s in shown if s.steps or _is_excused(s) or _outcome(s) in ("regressed", "undecided")]
    span = f"{counted(summary.commits, 'commit')} from {summary.oldest[:10]} to {summary.newest[:10]}"
    where = [f"Machine {number}: {name}." for number, name in enumerate(machines, 1)] if machines[1:] else []
    brief: list[Block] = [_table(shown[:_MOST_ROWS], machines)]
    if rest := len(summary.series) - len(shown[:_MOST_ROWS]):
        brief += notes(
            [f"{rest:,} more series are in --html and --json. Choose some with --metric or --only."]
        )
    for series in stepped[:_MOST_TOLD]:
        brief += [GAP, Paragraph(_title(series, machines), "strong"), *_story(series, _MOST_STEPS)]
    blocks = [
        _headline(summary, shown, any(finding.code == "history-gap" for finding in history.findings)),
        Paragraph(f"{span}." if where else f"{span}, on {machines[0]}.", "faint", role="lead"),
        *(Paragraph(line, "faint", role="lead") for line in where),
        GAP,
        on_page(lambda: _page(summary, shown, machines), brief),
        Findings(history.findings),
    ]
    return Report(blocks, history.findings)


def _worth_showing(summary: HistorySummary) -> list[HistorySeries]:
    """Another metric than the latency needs news of its own."""
    moved = {(s.name, s.machine) for s in summary.series if s.metric == "latency" and (s.steps or _way(s))}

    def has_news(series: HistorySeries) -> bool:
        metric = METRICS.get(series.metric)
        follows = metric and (metric.timed or series.metric == "first-run")
        is_echo = follows and (series.name, series.machine) in moved
        # Microseconds of CPU time or of loading move with the machine's other work.
        least = metric.notable[1] if metric and metric.notable else 0
        ratios = [step.ratio for step in series.steps] + [series.drift.ratio] * bool(_way(series))
        return not is_echo and any(abs(series.value - series.value / ratio) >= least for ratio in ratios)

    return [
        s for s in summary.series if s.metric in ("latency", summary.metric) or s.gate or has_news(s)
    ] or summary.series


def _way(series: HistorySeries) -> str:
    """Empty unless the drift is both clear and large enough to matter."""
    drift, bar = series.drift, 1 + series.threshold
    if (drift.low or 0) > 1 and drift.ratio > bar:
        return "worse" if series.grows_as_it_worsens else "better"
    if (drift.high or 1) < 1 and drift.ratio < 1 / bar:
        return "better" if series.grows_as_it_worsens else "worse"
    return ""


def _outcome(series: HistorySeries) -> str:
    return series.gate.outcome if series.gate else "retired" if series.retired else ""


def _is_excused(series: HistorySeries) -> bool:
    return bool(series.gate and not math.isclose(series.gate.ratio, series.drift.ratio))


def _figures(estimate: Estimated, confidence: float = 0.95) -> str:
    change, interval = change_cells(estimate)
    return f"{change} ({interval_text(interval, confidence)})"


def _label(series: HistorySeries) -> str:
    return METRICS[series.metric].label if series.metric in METRICS else series.metric


def _headline(summary: HistorySummary, shown: Sequence[HistorySeries], has_gap: bool) -> Paragraph:
    if summary.outcome:
        outcomes = [_outcome(series) for series in summary.series]
        tally = ", ".join(
            f"{outcomes.count(o)} {o}" for o in ("regressed", "undecided", "passed") if o in outcomes
        )
        leads: dict[str, tuple[str, Tone]] = {
            "regressed": ("FAIL: a drift exceeds its limit", "bad"),
            "undecided": (
                "No drift was shown to exceed its limit, but not every series was decided",
                "doubt",
            ),
            "passed": ("PASS: no drift exceeds its limit", "good"),
        }
        lead, tone = leads[summary.outcome]
        return headline(f"{lead} ({tally or 'all are retired'}).", tone)
    worse = [series for series in shown if _way(series) == "worse" and not series.retired]
    if not worse and has_gap:
        return headline("No drift for the worse was seen, but a gap hides part of the history.", "doubt")
    if not worse:
        return headline("No series has clearly drifted for the worse.")
    first, others = worse[0], f" {len(worse) - 1:,} more series got worse." if worse[1:] else ""
    return headline(
        f"The {_label(first)} of {first.name} has drifted by {_figures(first.drift)}.{others}", "bad"
    )


def _table(shown: Sequence[HistorySeries], machines: Sequence[str]) -> Table:
    rows: list[list[Cell]] = [
        [
            series.name,
            series.metric,
            str(machines.index(series.machine) + 1) if machines[1:] else "",
            *change_cells(series.drift),
            Number(len(series.steps)),
            Number(series.count),
            amount(series.value, series.unit),
            _outcome(series),
        ]
        for series in shown
    ]
    headings = ["entry", "metric", "machine", "drift", "95% interval", "steps", "points", "latest", "outcome"]
    table = Table(headings, rows, "llrrrrrrr", searchable=True, optional=("latest", "points", "steps"))
    return table.without_empty_columns()


def _title(series: HistorySeries, machines: Sequence[str]) -> str:
    where = f", machine {machines.index(series.machine) + 1}" if machines[1:] else ""
    return f"{series.name}, {_label(series)}{where}: {change_cells(series.drift)[0]}"


def _story(series: HistorySeries, most: int) -> Iterator[Block]:
    gate, steps = series.gate, series.steps
    if gate and (gate.outcome != "passed" or _is_excused(series)):
        what = "Without the accepted steps, the drift" if _is_excused(series) else "The drift"
        limit = f"against a limit of {format_percent(gate.limit)}. {gate.outlook or ''}".rstrip()
        yield Paragraph(f"{what} is {_figures(gate, gate.confidence)}, {limit}")
    if series.former_names:
        yield from notes([f"It was named {joined(series.former_names)}."])
    if not steps and _way(series):
        yield Paragraph("No single commit stands out, so it may have come a little at a time.")
    largest = sorted(steps, key=lambda s: (s.accepted, not s.is_worse, -max(s.ratio, 1 / s.ratio)))[:most]
    for step in (step for step in steps if step in largest):
        yield from _step(step)
    if len(steps) > most:
        yield from notes([f"{counted(len(steps) - most, 'more step')}: see --html or --json."])


def _step(step: HistoryStep) -> Iterator[Block]:
    where = f"at {step.bad[:10]}" + (f": {step.subject}" if step.subject else "")
    if step.commits > 1:
        where = f"in the {step.commits:,} commits of {step.good[:10]}..{step.bad[:10]}"
    tone: Tone = "plain" if step.accepted else "bad" if step.is_worse else "good"
    yield Paragraph(f"{_figures(step)} {where}", tone)
    for kind, causes in (("Operators", step.operators), ("Functions", step.functions)):
        moves = [
            f"{c.name} {'+' if c.delta > 0 else '-'}{format_amount(abs(c.delta), c.unit)}" for c in causes
        ]
        yield from [Paragraph(f"{kind}: {', '.join(moves)}", indented=True)] if moves else ()
    if step.accepted:
        yield Paragraph(f"Accepted: {step.reason}" if step.reason else "Accepted.", indented=True)
    elif step.is_worse:
        yield Paragraph(step.bisect, "faint", indented=True)


def _chart(series: HistorySeries, machines: Sequence[str]) -> OverCommits:
    places = {point.commit: point.place for point in series.points}
    return OverCommits(
        levels={point.place: point for point in series.points},
        steps=[
            (places[s.good], places[s.bad], "accepted" if s.accepted else "worse" if s.is_worse else "better")
            for s in series.steps
            if s.good in places and s.bad in places
        ],
        threshold=series.threshold,
        title=_title(series, machines),
        caption=f"Each commit over {series.points[0].commit[:10]}, up to {series.points[-1].commit[:10]}.",
    )


def _page(
    summary: HistorySummary, shown: Sequence[HistorySeries], machines: Sequence[str]
) -> Iterator[Block]:
    yield Charts([_chart(series, machines) for series in shown[:_MOST_CHARTS]])
    if shown[_MOST_CHARTS:]:
        yield from notes([f"The {_MOST_CHARTS} worst series have a chart. To draw others, use --only."])
    yield _table(shown, machines)
    for series in shown:
        if story := list(_story(series, len(series.steps))):
            is_open = (
                any(s.is_worse and not s.accepted for s in series.steps) or _outcome(series) == "regressed"
            )
            yield Section(_title(series, machines), story, folded=not is_open)
    listed = set(map(id, shown))
    if rest := [series for series in summary.series if id(series) not in listed]:
        yield Section(f"{len(rest):,} more series", [_table(rest, machines)])
