"""The operators behind a change: the few that matter, as a table or a waterfall, and all of them."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from truetick.analysis.operators.explanation import is_clear
from truetick.quantities import counted
from truetick.report.blocks import Bar, Block, Paragraph, Section, Table
from truetick.report.numbers import Cell, Number, Scale
from truetick.report.views.common.module_changes import main_modules
from truetick.report.views.common.shorthand import GAP, on_page
from truetick.results.comparison import Change, Explanation, OperatorChange, PhaseChange

_MOST_ROWS = 6
#: Rows with less than this share of the largest change are folded.
_NEGLIGIBLE = 0.01
#: Steps that together span less of the bar than this could not be seen on an axis from zero.
_SLIGHT = 0.12
_FIGURES = ("before", "after", "change", "95% interval")


def main_operators(change: Change, explanation: Explanation, pictured: bool) -> Iterator[Block]:
    total, by_type = explanation.total, explanation.spread and len(explanation.types) > 1
    what, changes = ("type", explanation.types) if by_type else ("operator", change.operators)
    shown, others = _largest(changes, what)
    scale, steps = _scale(change, explanation, shown), [*shown, *others, explanation.remainder]
    rows = [
        [r.label, _operator_count(r) if by_type else _kind(r), *_figures(r, scale)] for r in [*steps, total]
    ]
    headings = [f"{what} ({scale.name})", "" if by_type else "type", *_FIGURES]
    table = Table(headings, rows, "llrrrr", len(shown), optional=["type"]).without_empty_columns()
    yield on_page(lambda: [_waterfall(change, total, steps, what, scale)], [table]) if pictured else table
    if lines := [f"{row.label}: {'; '.join(phrases)}" for row in shown if (phrases := _differences(row))]:
        yield Paragraph("What the runtime runs differently (before -> after):")
        yield from (Paragraph(line, indented=True) for line in lines)
    if modules := main_modules(explanation.modules):
        caption = "Each module includes its submodules, and its own Python code."
        rows = [[row.name, *_figures(row, scale)] for row in modules]
        headings = [f"module ({scale.name})", *_FIGURES]
        yield from (GAP, Table(headings, rows, "lrrrr", title="By module", caption=caption))
    includes_a_wait = any(metric.name == "wait" for metric in change.metrics or ())
    if change.pairs and change.baseline_median and total.baseline and not includes_a_wait:
        actual = change.baseline_median * (change.ratio - 1)
        if abs(total.delta - actual) > abs(actual) / 2 and is_clear(total):
            text = f"Without the profiler, a run changes by {scale.number(actual, True)} {scale.name}."
            yield Paragraph(text, "faint", indented=True)


def phase_operators(change: Change, phase: PhaseChange) -> Table | None:
    if not (phase.total and phase.remainder):
        return None
    shown, others = _largest(phase.types, "type")
    scale = Scale(max(phase.total.baseline, phase.total.candidate), change.unit, digits=4)
    rows = [[row.label, *_figures(row, scale)] for row in (*shown, *others, phase.remainder, phase.total)]
    headings = [f"{phase.phase} ({scale.name} a request)", *_FIGURES]
    return Table(headings, rows, "lrrrr", len(shown), f"The change in {phase.phase}, by type")


def all_operators(change: Change) -> Iterator[Block]:
    if change.explanation and change.operators:
        scale = _scale(change, change.explanation, change.operators)
        rows = [[row.label, row.type, *_figures(row, scale)] for row in change.operators]
        headings = [f"operator ({scale.name})", "type", *_FIGURES]
        table = Table(headings, rows, "llrrrr", searchable=True, paged=True)
        yield Section(f"All operators ({len(rows):,}), before and after", [table], role="appendix")
        if modules := change.explanation.modules:
            rows = [[row.name, *_figures(row, scale)] for row in modules]
            table = Table([f"module ({scale.name})", *_FIGURES], rows, "lrrrr", searchable=True, paged=True)
            yield Section(f"All modules ({len(rows):,}), before and after", [table], role="appendix")


def _largest(changes: list[OperatorChange], what: str) -> tuple[list[OperatorChange], list[OperatorChange]]:
    """Those that are shown, and the others in one row."""
    largest = max((abs(row.delta) for row in changes), default=0)
    shown = [row for row in changes[:_MOST_ROWS] if abs(row.delta) >= _NEGLIGIBLE * largest]
    # Beside a row that is more than noise, smaller ones that are not only distract.
    first_clear = next((at for at, row in enumerate(shown) if is_clear(row)), len(shown))
    shown = [row for at, row in enumerate(shown) if at < first_clear or is_clear(row)]
    others = [row for row in changes if row not in shown]
    folded = OperatorChange(
        name=counted(len(others), f"other {what}"),
        type="",
        delta=sum(row.delta for row in others),
        baseline=sum(row.baseline for row in others),
        candidate=sum(row.candidate for row in others),
    )
    return shown, [folded] if others else []


def _scale(change: Change, explanation: Explanation, rows: Sequence[OperatorChange]) -> Scale:
    doubts = [(row.high - row.low) / 2 for row in rows if row.low is not None and row.high is not None]
    shorter, longer = sorted((explanation.total.baseline, explanation.total.candidate))
    # However vague a large change is, the quicker side's own times must still be legible.
    doubt = min(*doubts, shorter / 30) if doubts else None
    return Scale(longer, change.unit, digits=4, doubt=doubt, like=change.baseline_median)


def _figures(row: OperatorChange, scale: Scale) -> list[Cell]:
    times = scale.cell(row.baseline), scale.cell(row.candidate)
    return [*times, scale.cell(row.delta, signed=True), scale.bounds(row.low, row.high, signed=True)]


def _operator_count(row: OperatorChange) -> Cell:
    count = max(len(row.baseline_nodes), len(row.candidate_nodes))
    return Number(count, lambda n: counted(int(n), "operator")) if count else ""


def _waterfall(
    change: Change, total: OperatorChange, steps: list[OperatorChange], what: str, scale: Scale
) -> Table:
    """From the baseline's profiled run to the candidate's. Its steps sum to the difference."""
    levels = list(accumulate((step.delta for step in steps), initial=total.baseline))
    low, high = min(levels), max(levels)
    origin = low - (high - low) / 2 if 0 < high - low < _SLIGHT * high else min(0, low)
    places = [(level - origin) / (high - origin or 1) for level in levels]
    cut = " cut" if origin > 0 else ""
    old, new = scale.cell(total.baseline), scale.cell(total.candidate)
    rows = [
        [_typed(step), _figures(step, scale)[2], _share(step, total), _figures(step, scale)[3]]
        for step in steps
    ]
    marks = [
        Bar(min(ends), max(ends), ("up" if step.delta > 0 else "down") + ("" if is_clear(step) else " noise"))
        for step, ends in zip(steps, pairwise(places), strict=True)
    ]
    return Table(
        [what, scale.name, "share", "95% interval"],
        [[change.baseline, old, "", ""], *rows, [change.candidate, new, "", ""]],
        "lrrr",
        title=f"Where the change is, by {what}",
        caption="Red is slower, green is faster, and a hollow bar may be noise. Shares are of the change. "
        "These are means of separate, profiled runs, so the totals need not match the headline."
        + (f" The bars begin at {scale.time(origin)}, not at zero." if cut else ""),
        marks=[Bar(0, places[0], f"old total{cut}"), *marks, Bar(0, places[-1], f"new total{cut}")],
    ).without_empty_columns()


def _typed(row: OperatorChange) -> str:
    return f"{row.label} ({row.type})" if _kind(row) not in ("", row.name) else row.label


def _kind(row: OperatorChange) -> str:
    """Its type, unless its label has that after its module."""
    return "" if row.label == f"{row.module}/{row.type}" else row.type


def _share(row: OperatorChange, total: OperatorChange) -> Cell:
    """A share of a total that may be zero would mean nothing."""
    return Number(row.delta / total.delta, "{:z.0%}".format) if is_clear(total) and total.delta else ""


def _differences(change: OperatorChange) -> list[str]:
    """What the runtime reports as different for it, one phrase each."""
    phrases = []
    retyped = any(difference.what == "operators" for difference in change.differences)
    for difference in change.differences:
        old, new = difference.baseline, difference.candidate
        if difference.what == "operators":
            phrases.append("added" if old is None else "removed" if new is None else f"{old} -> {new}")
        # A kernel that is named after its operator adds nothing to that phrase.
        elif not (difference.what == "kernel" and retyped and _tail(old) != _tail(new) and "." in f"{old}"):
            phrases.append(f"{old} -> {new}")
    return phrases


def _tail(kernel: str | None) -> str:
    return (kernel or "").rpartition(".")[2]
