"""Where the most time could be won: operators beside the best rates seen on their machine."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from truetick.quantities import counted, format_bytes, joined
from truetick.report.blocks import Bar, Block, Paragraph, Section, Table
from truetick.report.numbers import Cell, Number, Scale
from truetick.report.views.common.shorthand import GAP, notes, on_page
from truetick.results.profile import Breakdown, OperatorTime, Roofline

_MOST_ROWS = 5
#: Less of a run than this is not worth a row.
_NEGLIGIBLE = 0.005
_PREFIXES = (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3))
_RATING = ("bound", "rate", "of best")


def roofline_blocks(summary: Breakdown, scale: Scale) -> Iterator[Block]:
    if summary.roofline:
        yield from _ranking(summary, summary.roofline, scale)
    if rows := [operator for operator in summary.operators if operator.bytes is not None]:
        yield on_page(lambda: [Section("FLOPs and bytes, by operator", [_all_counts(rows, scale)])])


def _ranking(summary: Breakdown, roofline: Roofline, scale: Scale) -> Iterator[Block]:
    groups = defaultdict(list)
    for operator in summary.operators:
        if operator.bound:
            groups[operator.type, operator.bound].append(operator)
    ranked = sorted(groups.values(), key=lambda group: -_headroom(group))
    shown = ranked[:1] + [g for g in ranked[1:_MOST_ROWS] if summary.share(_headroom(g)) >= _NEGLIGIBLE]
    if not shown:
        return
    rows = [[g[0].type, scale.cell(_headroom(g)), scale.cell(_time(g)), *_rating(g)] for g in shown]
    marks = [Bar(0, _headroom(group) / (_headroom(shown[0]) or 1), "time") for group in shown]
    headings = ["type", f"{scale.name} to win", f"{scale.name} now", *_RATING]
    title = "Where the most time could be won"
    yield GAP
    yield Table(headings, rows, "lrrlrr", title=title, marks=marks, optional=["rate"])
    yield Paragraph(_answer(shown[0], summary, scale), indented=True)
    yield from notes([" ".join(_basis(summary, roofline))])


def _answer(group: Sequence[OperatorTime], summary: Breakdown, scale: Scale) -> str:
    gain = _headroom(group)
    if summary.share(gain) < _NEGLIGIBLE:
        return "The rated operators are all close to the best rates seen, so faster kernels would win little."
    return (
        f"The most time could be won in {group[0].type}: up to {scale.alone(gain)} "
        f"({summary.share(gain):.0%} of a profiled run), if it ran at the best rate seen."
    )


def _basis(summary: Breakdown, roofline: Roofline) -> Iterator[str]:
    rates = [f"{_amount('FLOP/s', rate)} in {precision}" for precision, rate in roofline.compute.items()]
    fastest, largest = max(roofline.memory.values()), max(roofline.memory)
    memory = _amount("B/s", fastest)
    if roofline.memory[largest] < fastest:
        memory += f" ({_amount('B/s', roofline.memory[largest])} over {format_bytes(largest)} of data)"
    yield f"Best rates seen with this machine, runtime and thread count: {joined([*rates, memory])}."
    if not roofline.quiet:
        yield "The machine was busy when they were measured, so they may be too low."
    unrated = [operator for operator in summary.operators if not operator.bound]
    if (share := summary.share(_time(unrated))) >= 2 * _NEGLIGIBLE:
        times: defaultdict[str, float] = defaultdict(float)
        for operator in unrated:
            times[operator.type] += operator.time
        largest_type = max(times, key=times.__getitem__)
        others = f" and {counted(len(times) - 1, 'smaller type')}" if len(times) > 1 else ""
        yield f"Not rated: {share:.0%} of the time, in {largest_type}{others}."


def _all_counts(operators: list[OperatorTime], scale: Scale) -> Table:
    rows = [
        [
            o.label,
            "" if o.type in o.name else o.type,
            scale.cell(o.time),
            Number(o.flops or 0, partial(_amount, "")),
            Number(o.bytes or 0, partial(_amount, "B")),
            *([*_rating([o]), scale.cell(o.headroom or 0)] if o.bound else [""] * 4),
        ]
        for o in sorted(operators, key=lambda o: -(o.headroom or 0))
    ]
    headings = ["operator", "type", scale.name, "FLOPs", "bytes", *_RATING, f"{scale.name} to win"]
    caption = "Counts are for one run. Bytes are each input and output once, so a kernel may move more."
    return Table(
        headings, rows, "llrrrlrrr", caption=caption, searchable=True, paged=True
    ).without_empty_columns()


def _rating(group: Sequence[OperatorTime]) -> list[Cell]:
    """Of operators with the same bound."""
    time, bound = _time(group), group[0].bound or ""
    amount = sum((o.flops if bound == "compute" else o.bytes) or 0 for o in group)
    efficiency = sum((o.efficiency or 0) * o.time for o in group) / time
    rate = Number(amount * 1e9 / time, partial(_amount, "FLOP/s" if bound == "compute" else "B/s"))
    return [bound, rate, Number(efficiency, ("{:.0%}" if efficiency >= 0.095 else "{:.1%}").format)]


def _time(group: Sequence[OperatorTime]) -> float:
    return sum(operator.time for operator in group)


def _headroom(group: Sequence[OperatorTime]) -> float:
    return sum(operator.headroom or 0 for operator in group)


def _amount(unit: str, amount: float) -> str:
    """Rates are all in giga, so that a column of them can be compared at a glance."""
    fitting = next((pair for pair in _PREFIXES if amount >= pair[1]), ("", 1))
    prefix, size = ("G", 1e9) if unit.endswith("/s") else fitting
    value = amount / size
    return f"{f'{value:,.0f}' if value >= 9.95 else f'{value:.2g}'} {prefix}{unit}".strip()
