"""Metrics in a report: the before-and-after table, accuracy, and budgets."""

import math
from collections.abc import Iterable, Iterator, Sequence

from truetick.catalog.metrics import LATENCY, METRICS
from truetick.quantities import format_amount, joined
from truetick.report.blocks import Block, Paragraph, Table, Tone
from truetick.report.numbers import Cell, Number, Scale, amount, change_cells, interval_name
from truetick.report.views.common.shorthand import GAP, on_page
from truetick.report.views.common.wording import listed, more_in_json
from truetick.results.comparison import Change, OutputCheck, Sides
from truetick.results.metrics import OUTPUTS, Budget, MetricChange, MetricValue

#: CPU time that moved this far apart from the latency is news.
_APART = math.log(1.1)
_MOST_OUTPUTS = 5
#: Outputs that differ by less than this share of their largest value differ only by rounding.
_ROUNDING = 1e-4
_BUDGET_WORDS = {"passed": "Within budget", "regressed": "Over budget", "undecided": "Undecided"}


def metric_cells(metric: MetricChange) -> tuple[Cell, Cell]:
    if metric.baseline == 0 != metric.candidate:
        return "from 0", ""
    size, interval = change_cells(metric, least_decimals=int(metric.low == metric.high))
    return size, "exact" if metric.low and metric.low == metric.high else interval


def notable_sentence(change: Change) -> list[Paragraph]:
    said = [phase.metric for phase in change.phases or () if not change.metric]
    labels = [metric.label for metric in change.metrics or () if metric.notable and metric.name not in said]
    link = "Also," if change.leading_verdict == "slower" else "But"
    return [Paragraph(f"{link} {joined(labels)} got worse.", "bad", role="lead")] if labels else []


def metrics_of(change: Change, sides: Sides | None) -> list[MetricChange]:
    """An earlier release saved the readings of several metrics, but no comparison of them."""
    if change.metrics or not (sides and change.pairs):
        return change.metrics or []
    from truetick.analysis.metrics.shifts import saved_changes  # It is slow to import.

    return saved_changes(change, sides)


def metric_table(change: Change, metrics: Sequence[MetricChange], latency: Sequence[Cell]) -> Iterator[Block]:
    """`latency` is the headline's own cells, so that one change is not written in two ways."""

    def table(shown: Sequence[MetricChange]) -> Table:
        rows: list[list[Cell]] = []
        for metric in shown:
            is_headline = metric.name == (LATENCY if change.basis == "typical" else "mean")
            cells = latency if is_headline else metric_cells(metric)
            if change.pairs and _is_noise(metric) and not (is_headline or _is_asked(metric, change)):
                cells = "", ""
            verdict = "" if metric.verdict == "undecided" else metric.verdict
            rows.append([metric.label, *amounts(metric), *cells, verdict])
        headings = ["metric", "before", "after", "change", interval_name(change.confidence), "verdict"]
        caption = (
            "A change compares processes that ran side by side, so it can differ from the ratio of the "
            "figures before and after. A metric with no verdict was too noisy to judge."
        )
        if not change.pairs:
            caption = "These are the files' own figures. One that has no interval gets no verdict."
            return Table(
                headings, rows, "lrrrrl", title="Before and after", caption=caption
            ).without_empty_columns()
        return Table(headings, rows, "lrrrrl", title="Before and after", caption=caption)

    yield GAP
    yield on_page(lambda: [table(metrics)], [table([m for m in metrics if _is_news(m, change)])])


def amounts(metric: MetricChange) -> tuple[Number, Number]:
    values = metric.baseline, metric.candidate
    if metric.unit == "ns" and min(values) > 0 and max(values) < 100 * min(values):
        scale = Scale(metric.baseline, "ns")
        return Number(values[0], scale.alone), Number(values[1], scale.alone)
    return amount(values[0], metric.shown_unit), amount(values[1], metric.shown_unit)


def _is_noise(metric: MetricChange) -> bool:
    """Its estimate would only alarm."""
    return metric.verdict == "undecided" and not (metric.low and metric.high and metric.high < 2 * metric.low)


def _is_asked(metric: MetricChange, change: Change) -> bool:
    gated = (gate.metric for gate in change.all_gates)
    return metric.name in (change.metric, *gated, *(budget.name for budget in change.budgets or ()))


def _is_news(metric: MetricChange, change: Change) -> bool:
    if _is_asked(metric, change) or metric.notable or metric.name not in METRICS or metric.counts == "items":
        return True
    if not (change.pairs or metric.low or metric.high):
        return True  # Another tool thought it worth stating.
    is_change = metric.verdict in ("worse", "better")
    if metric.name == "cpu":
        return is_change and abs(math.log(metric.ratio / change.ratio)) > _APART
    if metric.name == "mean":
        return change.basis == "mean"
    if metric.name == "model-memory":
        return is_change and any(
            m.name == "memory" and m.verdict == metric.verdict for m in change.metrics or ()
        )
    described = METRICS[metric.name]
    # A percentile with no interval is mostly chance.
    is_blank = (described.quantile and not (metric.low or metric.high)) or (
        described.exact and metric.ratio == 1
    )
    return not (described.is_detail or is_blank)


def accuracy_table(outputs: OutputCheck) -> Iterator[Block]:
    if not outputs.accuracy or (outputs.status == "agree" and (outputs.error or 0) <= _ROUNDING):
        return
    rows: list[list[Cell]] = [
        [
            output.name,
            Number(output.max_error, "{:.2g}".format),
            ""
            if output.cosine is None
            else Number(output.cosine, lambda value: f"{math.floor(1e4 * value) / 1e4:.4f}"),
            "" if output.top1 is None else Number(output.top1, "{:.1%}".format),
        ]
        for output in outputs.accuracy[:_MOST_OUTPUTS]
    ]
    headings = ["output", "largest error", "lowest cosine similarity", "top-1 agreement"]
    yield from (
        GAP,
        Table(headings, rows, "lrrr", title="Accuracy against the baseline").without_empty_columns(),
    )
    yield from more_in_json(outputs.accuracy[_MOST_OUTPUTS:])


def figure_lines(figures: Iterable[MetricValue]) -> list[str]:
    """One that lists them all, if there are any."""
    line = listed(*(f"{each.label} {format_amount(each.value, each.shown_unit)}" for each in figures))
    return [f"{line[0].upper()}{line[1:]}."] if line else []


def figure_interval(figure: MetricValue | Budget, confidence: float = 0.95) -> str:
    low, high = (
        None if end is None else format_amount(end, figure.shown_unit) for end in (figure.low, figure.high)
    )
    if figure.low is not None and figure.low == figure.high:
        return "exact"
    ends = f"{low} to {high}" if low and high else f"{low} or more" if low else high and f"{high} or less"
    return f"{interval_name(confidence)} {ends}" if ends else "no interval"


def budget_lines(budgets: Iterable[Budget], prefix: str = "") -> list[Paragraph]:
    tones: dict[str, Tone] = {"passed": "good", "regressed": "bad", "undecided": "doubt"}
    return [Paragraph(prefix + _budget_sentence(each), tones[each.outcome], role="lead") for each in budgets]


def _budget_sentence(budget: Budget) -> str:
    if budget.name == OUTPUTS:
        said = {"passed": "Passed: the outputs agree.", "regressed": "Failed: the outputs differ."}
        return said.get(budget.outcome, f"Undecided: {budget.outlook}")
    value, limit = (format_amount(each or 0, budget.shown_unit) for each in (budget.value, budget.limit))
    bound = "at most" if budget.better == "lower" else "at least"
    return (
        f"{_BUDGET_WORDS[budget.outcome]}: {budget.label} is {value} "
        f"({figure_interval(budget, budget.confidence)}), and must be {bound} {limit}. {budget.outlook or ''}"
    ).rstrip()
