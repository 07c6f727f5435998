"""A language model in a report. Prefill and decode are always given apart."""

from collections.abc import Iterator, Sequence

import numpy as np

from truetick.analysis.generation.replies import busy_cores, gaps_of, mean_lengths, replies_of
from truetick.quantities import counted, format_amount, format_percent, joined
from truetick.report.blocks import Block, Paragraph, Table, Tone
from truetick.report.charts import Charts, Distribution
from truetick.report.numbers import Cell, Scale, amount, interval_text
from truetick.report.views.common.metrics import figure_interval, metric_cells
from truetick.report.views.common.operator_changes import phase_operators
from truetick.report.views.common.shorthand import GAP, headline, notes, on_page
from truetick.report.views.common.wording import listed
from truetick.results.comparison import Change, PhaseChange, Side
from truetick.results.measurement import Measurement
from truetick.results.metrics import PHASE_OF, MetricChange

_GAP_COLUMNS = {"min": 0, "median": 0.5, "p90": 0.9, "p99": 0.99, "max": 1}


def phases_headline(result: Measurement, load: str) -> Paragraph | None:
    found = {m.name: format_amount(m.value, m.shown_unit) for m in result.summary.metrics or ()}
    if "ttft" not in found:
        return None
    prefill = f" (prefill {found['prefill']})" if "prefill" in found else ""
    decode = f", then one every {found['tpot']} (decode {found['decode']})" if "tpot" in found else ""
    return headline(f"{result.subject.label}{load}: first token in {found['ttft']}{prefill}{decode}.")


def token_details(result: Measurement) -> Iterator[Block]:
    side = Side(subject=result.subject, processes=result.processes)
    yield from notes([setup_line(side)])
    rows: list[list[Cell]] = [
        [m.label, amount(m.value, m.shown_unit), figure_interval(m).removeprefix("95% interval ")]
        for m in result.summary.metrics or ()
        if m.name in PHASE_OF
    ]
    if rows:
        yield from (GAP, Table(["", "mean", "95% interval"], rows, "lrr", title="Prefill and decode"))
    if gaps := gaps_of(replies_of(result.processes)):
        levels = np.quantile(gaps, list(_GAP_COLUMNS.values())).tolist()
        scale, title = Scale(levels[1], "ns"), "Gaps between tokens"
        row = [scale.name, *map(scale.cell, levels)]
        yield from (GAP, Table([title.lower(), *_GAP_COLUMNS], [row], "lrrrrr", title=title))
        yield on_page(lambda: [Charts([Distribution([(counted(len(gaps), "gap"), gaps)], "ns", title)])])
    yield from (GAP, Paragraph("The times below are of whole requests."))


def setup_line(side: Side) -> str:
    setup, (prompt, new) = side.subject.generation, mean_lengths(replies_of(side.processes))
    cores = busy_cores(side)
    return listed(
        prompt and counted(prompt, "prompt token"),
        new and counted(new, "new token"),
        *((setup.dtype, setup.quantisation) if setup else ()),
        cores and f"{cores:.1f} cores busy",
    )


def phase_metrics(change: Change) -> list[tuple[PhaseChange, MetricChange]]:
    metrics = {metric.name: metric for metric in change.metrics or ()}
    return [(phase, metrics[phase.metric]) for phase in change.phases or () if phase.metric in metrics]


def blamed_in_phases(change: Change) -> str:
    """The types of operator behind the change in the headline's phase, or else in either."""
    chosen = PHASE_OF.get(change.metric or "")
    phases = [p for p in change.phases or () if p.culprits and (p.phase == chosen or not change.metric)]
    return (
        joined([joined(p.culprits) + ("" if chosen else f" of {p.phase}") for p in phases]) if phases else ""
    )


def phases_verdict(change: Change, name: str) -> Paragraph:
    verdicts = {metric.verdict for _, metric in phase_metrics(change)}
    tone: Tone = "good" if "better" in verdicts else "doubt" if "undecided" in verdicts else "strong"
    clauses = "; ".join(_clause(*each, change) for each in phase_metrics(change))
    sentence = f"{name}{change.candidate} against {change.baseline}: {clauses}."
    return headline(sentence, "bad" if "worse" in verdicts else tone)


def _clause(phase: PhaseChange, metric: MetricChange, change: Change) -> str:
    size, interval = metric_cells(metric)
    word = {
        "better": "faster",
        "worse": "slower",
        "same": f"the same, within {format_percent(metric.threshold)}",
    }.get(metric.verdict, metric.verdict)
    what = "speed" if metric.counts else metric.label
    where = f", in {joined(phase.culprits)}" if phase.culprits else ""
    return f"{phase.phase} is {word}{where} ({what} {size}, {interval_text(interval, change.confidence)})"


def phase_evidence(change: Change) -> Iterator[Block]:
    for phase, _ in phase_metrics(change):
        if table := phase_operators(change, phase):
            yield from (GAP, table)


def speeds_table(changes: Sequence[Change]) -> Table:
    """A row for each side, so that --vary depth gives speed against depth."""
    metrics = {metric.name: metric for change in changes for _, metric in phase_metrics(change)}
    is_one_workload = len({change.workload for change in changes}) == 1
    rows: list[list[Cell]] = []
    for number, change in enumerate(changes):
        own = {metric.name: metric for _, metric in phase_metrics(change)}
        before: list[Cell] = [change.baseline]
        after: list[Cell] = [change.candidate if is_one_workload else change.title]
        for found in map(own.get, metrics):
            before += [amount(found.baseline, found.shown_unit) if found else "", "", ""]
            after += (
                [amount(found.candidate, found.shown_unit), metric_cells(found)[0], found.verdict]
                if found
                else ["", "", ""]
            )
        is_new = number == 0 or change.candidate == changes[0].candidate
        rows += [before, after] if is_new else [after]
    headings = ["side", *(name for metric in metrics.values() for name in (metric.label, "change", ""))]
    return Table(headings, rows, "l" + "rrl" * len(metrics), title="Prefill and decode")
