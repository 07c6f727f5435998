"""Tables with a bar in each row. Their labels are the page's own text, so they wrap and can be copied."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from truetick.analysis.compare.ranking import RankedRuntime
from truetick.analysis.operators.explanation import is_clear
from truetick.report.blocks import Bar, Table
from truetick.report.views.operator_rows import figures, operator_rows, scale_of
from truetick.report.views.scale import Scale
from truetick.results.comparison import Change
from truetick.results.measurement import Latency
from truetick.results.profile import Profile
from truetick.results.quantities import format_shape, scale_for

#: Steps that together span less of the bar than this could not be seen on an axis from zero.
_SLIGHT = 0.12


def waterfall(change: Change) -> Table:
    """From the baseline's profiled run to the candidate's. Its steps sum to the difference."""
    explanation = change.explanation
    assert explanation
    what, shown, rest, scale = operator_rows(change, explanation)
    total, steps = explanation.total, [*shown, *rest]
    levels = list(accumulate((step.delta for step in steps), initial=total.baseline))
    low, high = min(levels), max(levels)
    origin = low - (high - low) / 2 if 0 < high - low < _SLIGHT * high else min(0, low)
    places = [(level - origin) / (high - origin or 1) for level in levels]
    cut = " cut" if origin > 0 else ""
    rows = [[step.name, *figures(step, scale)[2:]] for step in steps]
    marks = [
        Bar(min(ends), max(ends), ("up" if step.delta > 0 else "down") + ("" if is_clear(step) else " noise"))
        for step, ends in zip(steps, pairwise(places), strict=True)
    ]
    return Table(
        [what, scale.name, "95% interval"],
        [
            [change.baseline, scale.number(total.baseline), ""],
            *rows,
            [change.candidate, scale.number(total.candidate), ""],
        ],
        "lrr",
        title=f"From old to new, by {what}",
        caption="Means of profiled runs. A hollow bar may be noise."
        + (f" The bars begin at {scale.time(origin)}, not at zero." if cut else ""),
        marks=[Bar(0, places[0], f"old total{cut}"), *marks, Bar(0, places[-1], f"new total{cut}")],
    )


def operator_changes(change: Change) -> Table:
    assert change.explanation
    scale = scale_of(change, change.explanation, change.operators)
    rows = [[row.name, row.type, *figures(row, scale)] for row in change.operators]
    headings = [f"operator ({scale.name})", "type", "before", "after", "change", "95% interval"]
    return Table(headings, rows, "llrrrr", searchable=True, paged=True)


def operator_times(result: Profile, brief: Table) -> Table:
    """Every operator and then what is in none, in the unit of `brief`, the terminal's table."""
    summary, operators = result.summary, result.summary.operators
    main = summary.total if scale_for(summary.total, summary.unit)[0] in brief.headings else operators[0].time
    scale = Scale(main, summary.unit, digits=4 + (operators[0].time < main / 30))
    details: dict[str, Sequence[str | None]] = {
        "type": ["" if o.name.startswith(o.type) else o.type for o in operators],
        "calls": [f"{o.calls:,.4g}" if o.calls < 1000 else f"{o.calls:,.0f}" for o in operators],
        "input": [format_shape(o.input_shapes[0]) if o.input_shapes else "" for o in operators],
        "kernel": [None if o.kernel in (o.name, f"ai.onnx.{o.type}") else o.kernel for o in operators],
        "provider": [o.provider for o in operators],
        "data type": [o.dtype for o in operators],
        "inside": [o.parent for o in operators],
        "layer": [o.source for o in operators],
    }
    # A column that is the same throughout tells no row from another.
    details = {name: cells for name, cells in details.items() if len(set(cells)) > 1}
    if "type" in details:
        details["type"] = ["" if o.type == o.name else o.type for o in operators]
    places = {"before the first": summary.before, "between": summary.between, "after the last": summary.after}
    idle = ", ".join(f"{scale.time(time)} {place}" for place, time in places.items())
    whole = summary.total + summary.overlap
    entries = [
        *((o.name, o.time, "old") for o in operators),
        *([("in no operator", summary.unattributed, "idle")] if summary.unattributed else []),
        ("sum of rows" if summary.overlap else "total", whole, ""),
    ]
    longest = max(time for _, time, look in entries if look) or 1
    rows = [
        [name, scale.number(time), f"{summary.share(time):.1%}"]
        + [cells[number] or "" if number < len(operators) else "" for cells in details.values()]
        for number, (name, time, _) in enumerate(entries)
    ]
    return Table(
        ["operator", scale.name, "share", *details],
        rows,
        "lrr" + "".join("r" if name == "calls" else "l" for name in details),
        dim_from=len(operators),
        title="By operator",
        caption=f"In no operator: {idle}." if summary.unattributed and result.trace.timeline else "",
        marks=[Bar(0, time / longest, look) if look else None for _, time, look in entries],
        searchable=True,
        paged=True,
    )


def with_medians(table: Table, summaries: Sequence[Latency | None]) -> Table:
    """`table` has a row for each. Ticks and time share no axis."""
    if len({summary.unit for summary in summaries if summary}) != 1:
        return table
    longest = max(summary.median for summary in summaries if summary) or 1
    marks = [Bar(0, summary.median / longest, "old") if summary else None for summary in summaries]
    return replace(table, marks=marks)


def with_places(table: Table, entrants: Sequence[RankedRuntime]) -> Table:
    """`table` is the terminal's ranking. A place joins its side's name, to leave the bar beside both."""
    longest = max(entrant.time or 0 for entrant in entrants) or 1
    return replace(
        table,
        headings=table.headings[1:],
        rows=[[f"{place}. {name}", *rest] for place, name, *rest in table.rows],
        align=table.align[1:],
        marks=[Bar(0, entrant.time / longest, "old") if entrant.time else None for entrant in entrants],
    )


def with_intervals(table: Table, changes: Sequence[Change | None]) -> Table:
    """`table` has a row for each. The axis is logarithmic, so that twice and half are equally far."""
    spans = [_spans(change) if change else None for change in changes]
    logs = [math.log(ratio) for span in spans if span for ratio in span]
    if not logs:
        return table
    margin = (max(logs) - min(logs)) / 20 or 1
    low, width = min(logs) - margin, max(logs) - min(logs) + 2 * margin
    marks = []
    for span in spans:
        start, point, end, *band, same = [(math.log(r) - low) / width for r in span or (1,) * 6]
        marks.append(Bar(start, end, "interval", point, (band[0], band[1]), same) if span else None)
    gated = any(change and change.gate for change in changes)
    shaded = "allowed" if gated else "within the threshold"
    return replace(table, marks=marks, caption=f"Right of the line is slower. What is shaded is {shaded}.")


def _spans(change: Change) -> tuple[float, ...]:
    """The estimate within its interval, the ends of the band, and no change."""
    judged = change.gate or change
    allowed = 1 + (change.gate.limit if change.gate else change.threshold)
    band = (1 if change.gate else 1 / allowed), allowed
    return judged.low or judged.ratio, judged.ratio, judged.high or judged.ratio, *band, 1
