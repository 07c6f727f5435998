"""One candidate against its baseline: the verdict, the gate and the evidence."""

import math
from collections.abc import Iterator

from truetick.quantities import counted, format_percent, format_time
from truetick.report.blocks import Block, Paragraph, Table, Tone
from truetick.report.charts import Charts, Distribution, Intervals
from truetick.report.numbers import (
    Cell,
    Estimated,
    Number,
    amount,
    change_cells,
    interval_name,
    percent_cells,
    size_of_change,
)
from truetick.report.parts import samples_of
from truetick.report.views.common.operator_changes import all_operators, main_operators
from truetick.report.views.common.reach import growth_lines, medians_note
from truetick.report.views.common.shorthand import GAP, headline, notes, on_page
from truetick.report.views.common.wording import more_in_json
from truetick.results.comparison import Change, Sides
from truetick.results.gate import Gate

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


def verdict(change: Change, named: bool = True) -> Paragraph:
    old, new, signed = change.baseline, change.candidate, change.verdict in ("same", "undecided")
    size, interval = size_of_change(change.ratio, change.low, change.high, signed)
    sure = f"{interval_name(change.confidence)} {interval}" if interval else "no interval"
    if change.verdict == "same":
        claim = f"{new} is the same as {old}, within {format_percent(change.threshold)}"
        sure = f"{size}; {sure}"
    elif change.verdict == "undecided":
        claim = f"Undecided: {new} reads {size} against {old}"
    else:
        claim = f"{new} is {size} than {old}" + (" on average" if change.basis == "mean" else "")
    name = f"{change.workload}: " if named and change.title != new else ""
    return headline(name + claim, tone_of(change.verdict), f"({sure}).")


def gate_cells(gate: Gate) -> tuple[Cell, Cell]:
    size, interval = percent_cells(gate) if gate.metric else change_cells(gate, least_decimals=1)
    what = f"{gate.metric} " if gate.metric else "mean " if gate.basis == "mean" else ""
    return Number(gate.ratio, lambda ratio: what + size.format(ratio)), interval


def gate_sentence(gate: Gate) -> str:
    size, interval = gate_cells(gate)
    sure = f"{interval_name(gate.confidence)} {interval}" if interval else "no interval"
    limit = f"the limit of {format_percent(gate.limit)}"
    opening = {"passed": f"Passed: under {limit}", "regressed": f"Regressed: past {limit}"}.get(
        gate.outcome, f"Undecided against {limit}"
    )
    return f"{opening} ({size}; {sure}). {gate.outlook or ''}".rstrip()


def evidence(change: Change, sides: Sides | None = None, with_operators: bool = True) -> Iterator[Block]:
    """What follows the verdict. With `sides`, a page has charts and every operator too."""
    yield from notes([_medians(change), medians_note(change)])
    yield from map(Paragraph, growth_lines(change))
    if change.outlook:
        yield Paragraph(change.outlook)
    if change.metrics:
        rows: list[list[Cell]] = [
            [m.label, amount(m.baseline, m.unit), amount(m.candidate, m.unit), *percent_cells(m), m.verdict]
            for m in change.metrics
        ]
        yield Table(["", "before", "after", "change", interval_name(change.confidence), ""], rows, "lrrrrl")
    explanation = change.explanation if change.verdict in ("slower", "faster") else None
    if explanation:
        yield from (GAP, Paragraph(explanation.text))
    if sides:
        yield on_page(lambda: [_charts(change, sides), *all_operators(change)])
    if explanation:
        yield from main_operators(change, explanation, pictured=bool(sides)) if with_operators else ()
        yield GAP
    # A difference in outputs has a finding, which says the same and more.
    if change.outputs and change.outputs.status != "differ":
        yield Paragraph(change.outputs.text)
    labels = f"{change.baseline} {change.candidate}"
    others = [
        f"{d.what} {d.baseline or 'absent'} -> {d.candidate or 'absent'}"
        for d in change.differences
        if f"{d.what}=={d.candidate}" not in labels
    ]
    if others:
        more = f", and {len(others) - _MOST_DIFFERENCES} more" if others[_MOST_DIFFERENCES:] else ""
        yield Paragraph(f"The sides also differ in {', '.join(others[:_MOST_DIFFERENCES])}{more}.")
    for side, label in (("candidate", change.candidate), ("baseline", change.baseline)):
        messages = [message for message in change.logs if message.side == side]
        if messages:
            yield Paragraph(f"Only {label} printed:")
        for message in messages[:_MOST_MESSAGES]:
            times = f" ({message.count:,} times)" if message.count > 1 else ""
            yield Paragraph(message.text + times, "faint", indented=True)
        yield from more_in_json(messages[_MOST_MESSAGES:])


def _medians(change: Change) -> str:
    old, new, parts = change.baseline_median, change.candidate_median, []
    if old is not None and new is not None:
        parts.append(f"Median {format_time(old, change.unit)} -> {format_time(new, change.unit)}")
    if change.pairs:
        parts.append(f"{counted(change.pairs, 'pair')} in {change.seconds:.1f} s")
    return "; ".join(parts) + "." if parts else ""


def _charts(change: Change, sides: Sides) -> Charts:
    # Only a page needs these, and they are slow to import.
    from truetick.analysis.compare.change import compared_times
    from truetick.analysis.compare.verdict import summarise_pair

    old, new = sides.baseline, sides.candidate
    times = compared_times(sides) if change.pairs else [samples_of(old), samples_of(new)]
    series = list(zip((change.baseline, change.candidate), times, strict=False))
    estimates: dict[str, Estimated | None] = {"typical run": change.typical, "mean": change.mean}
    estimates["mean" if change.basis == "mean" else "typical run"] = change
    both = zip(old.processes, new.processes, strict=False) if change.pairs else ()
    clocks = old.subject.clocks, new.subject.clocks
    pairs = (summarise_pair(first.turns, second.turns, clocks) for first, second in both)
    intervals = Intervals(
        {label: estimate for label, estimate in estimates.items() if estimate},
        main=change,
        confidence=change.confidence,
        pairs=[math.exp(pair.typical) for pair in pairs if pair],
        threshold=change.threshold,
        limit=change.gate.limit if change.gate and not change.gate.metric else None,
    )
    return Charts([Distribution(series, change.unit), intervals] if times and all(times) else [intervals])
