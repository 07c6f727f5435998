"""One candidate against its baseline: the verdict, the gate and the evidence."""

from collections.abc import Iterator

from truetick.catalog.metrics import METRICS
from truetick.quantities import counted, first_few, format_percent
from truetick.report.blocks import Block, Paragraph, Tone
from truetick.report.numbers import Cell, Number, Scale, change_cells, interval_text
from truetick.report.views.common.generation import phase_evidence, phase_metrics, phases_verdict
from truetick.report.views.common.memory import memory_by_operator
from truetick.report.views.common.metrics import (
    accuracy_table,
    budget_lines,
    metric_cells,
    metric_table,
    metrics_of,
    notable_sentence,
)
from truetick.report.views.common.operator_changes import all_operators, main_operators
from truetick.report.views.common.reach import growth_lines, medians_note
from truetick.report.views.common.shorthand import GAP, headline, notes, on_page
from truetick.report.views.common.wording import more_in_json
from truetick.report.views.functions.changes import function_changes
from truetick.results.comparison import Change, Sides
from truetick.results.gate import Gate
from truetick.results.metrics import FROM_ZERO

_TONES: dict[Tone, tuple[str, ...]] = {
    "bad": ("slower", "regressed", "failed", "found", "gradual"),
    "good": ("faster", "passed"),
    "strong": ("same", "measured", "none"),
}
_MOST_DIFFERENCES = 4
_MOST_MESSAGES = 3


def tone_of(outcome: str) -> Tone:
    """Of a verdict, a gate, a check or a search."""
    return next((tone for tone, outcomes in _TONES.items() if outcome in outcomes), "doubt")


def headline_cells(change: Change) -> tuple[Number, Cell]:
    """With its gate's digits, so that one change is not written in two ways."""
    return change_cells(change, least_decimals=int(bool(change.gate)))


def verdict(change: Change, named: bool = True) -> Paragraph:
    old, new = change.baseline, change.candidate
    name = f"{change.workload}: " if named and change.title != new else ""
    if change.phases and not change.metric:
        return phases_verdict(change, name)
    leading, tone = change.leading, tone_of(change.leading_verdict)
    size, interval = metric_cells(change.headline) if change.headline else headline_cells(change)
    sure = f"({'exact' if interval == 'exact' else interval_text(interval, change.confidence)})."
    what = change.headline.label if change.headline else _latency(change)
    if leading.verdict == "same":
        claim = f"{what} is the same, within {format_percent(leading.threshold)}: {size}"
        return headline(f"{name}{new} against {old}: {claim}", tone, sure)
    claim = {
        "undecided": f"Undecided whether {new} differs from {old}. Best estimate:",
    }.get(leading.verdict, f"{new} is {leading.verdict} than {old}:")
    return headline(f"{name}{claim} {what} {size}", tone, sure)


def _sized(change: Change) -> str:
    return f"{_latency(change)} {headline_cells(change)[0]}"


def _latency(estimate: Change | Gate) -> str:
    return "mean latency" if estimate.basis == "mean" else "latency"


def gate_cells(gate: Gate) -> tuple[Cell, Cell]:
    size, interval = _gate_change(gate)
    what = f"{gate.metric} " if gate.metric else "mean " if gate.basis == "mean" else ""
    return Number(gate.ratio, lambda ratio: what + size.format(ratio)), interval


def _gate_change(gate: Gate) -> tuple[Number, Cell]:
    if abs(gate.ratio) >= FROM_ZERO:
        return Number(gate.ratio, lambda _: "from 0"), ""
    size, interval = change_cells(gate, least_decimals=1)
    return size, "exact" if gate.low and gate.low == gate.high else interval


def gate_figures(gate: Gate) -> str:
    """The change against its limit, with no word for the outcome."""
    size, interval = _gate_change(gate)
    what = _latency(gate)
    if gate.metric:
        what = METRICS[gate.metric].label if gate.metric in METRICS else gate.metric
    place = {"passed": "is within", "regressed": "exceeds"}.get(gate.outcome, "may or may not exceed")
    if gate.outcome == "undecided" and gate.metric and (gate.ratio, gate.low, gate.high) == (1, None, None):
        return f"{what} has not been compared. {gate.outlook}"
    if gate.outcome == "undecided" and not gate.metric and gate.high and gate.high <= 1 + gate.limit:
        place = "is so far within"
    sure = "exact" if interval == "exact" else interval_text(interval, gate.confidence)
    limit = format_percent(gate.limit)
    return f"{what} {size} ({sure}) {place} the limit of {limit}. {gate.outlook or ''}".rstrip()


def gate_lines(change: Change, prefix: str = "") -> list[Paragraph]:
    """One for each limit and each budget."""
    gates = [
        (f"{gate.outcome.capitalize()}: {gate_figures(gate)}", gate.outcome) for gate in change.all_gates
    ]
    lines = [Paragraph(prefix + text, tone_of(outcome), role="lead") for text, outcome in gates]
    return lines + budget_lines(change.budgets or (), prefix)


def evidence(change: Change, sides: Sides | None = None, with_operators: bool = True) -> Iterator[Block]:
    """What follows the verdict. With `sides`, a page has charts and every operator too."""
    yield from notable_sentence(change)
    metrics = metrics_of(change, sides)
    # A difference in outputs has a finding, which says the same and more.
    if change.outputs and (change.outputs.status != "differ" or change.outputs.parts_at):
        yield Paragraph(change.outputs.text, role="lead" if sides else "body")
    elif change.outputs and sides:
        yield on_page(lambda: [Paragraph("The outputs of the two sides differ.", "warning", role="lead")])
    yield from notes([_medians(change, with_times=not metrics), medians_note(change)])
    yield from map(Paragraph, growth_lines(change))
    if change.phases and not change.metric:
        yield from map(Paragraph, dict.fromkeys(m.outlook for _, m in phase_metrics(change) if m.outlook))
    elif outlook := change.headline.outlook if change.headline else change.outlook:
        yield Paragraph(outlook)
    if metrics:
        yield from metric_table(change, metrics, headline_cells(change))
    yield from memory_by_operator(change)
    if change.outputs:
        yield from accuracy_table(change.outputs)
    yield from phase_evidence(change)
    explanation = change.explanation if change.verdict in ("slower", "faster") and not change.phases else None
    if explanation:
        yield from (GAP, Paragraph(explanation.text))
    if sides:
        yield on_page(lambda: [*_pictures(change, sides), *all_operators(change)])
    if explanation:
        yield from main_operators(change, explanation, pictured=bool(sides)) if with_operators else ()
    yield from function_changes(change, sides)
    labels = f"{change.baseline} {change.candidate}"
    others = [
        f"{d.what} {d.baseline or 'absent'} -> {d.candidate or 'absent'}"
        for d in change.differences
        if f"{d.what}=={d.candidate}" not in labels
    ]
    if others:
        yield Paragraph(f"The two sides also differ in {first_few(others, _MOST_DIFFERENCES)}.")
    for side, label in (("candidate", change.candidate), ("baseline", change.baseline)):
        messages = [message for message in change.logs if message.side == side]
        if messages:
            yield Paragraph(f"Only {label} printed these messages:")
        for message in messages[:_MOST_MESSAGES]:
            times = f" ({message.count:,} times)" if message.count > 1 else ""
            yield Paragraph(message.text + times, "faint", indented=True)
        yield from more_in_json(messages[_MOST_MESSAGES:])


def _medians(change: Change, with_times: bool) -> str:
    old, new, parts = change.baseline_median, change.candidate_median, []
    if with_times and old is not None and new is not None:
        scale = Scale(old, change.unit)
        parts.append(f"Median latency: {scale.alone(old)} -> {scale.alone(new)}.")
    if change.pairs:
        of = "blocks of requests" if change.shared_process else "fresh processes"
        parts.append(f"Measured in {counted(change.pairs, 'pair')} of {of}, in {change.seconds:.1f} s.")
    return " ".join(parts)


def _pictures(change: Change, sides: Sides) -> Iterator[Block]:
    # Only a page needs it, and it is slow to import.
    from truetick.report.views.common.before_after import before_and_after

    return before_and_after(change, sides, _sized(change))
