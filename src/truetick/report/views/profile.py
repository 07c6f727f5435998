"""Where the time goes."""

from collections.abc import Iterator, Sequence

from truetick.quantities import counted, format_shape, format_time, scale_for
from truetick.report.blocks import Bar, Block, Findings, Paragraph, Report, Table
from truetick.report.charts import Timeline
from truetick.report.numbers import Cell, Number, Scale
from truetick.report.views.common.shorthand import GAP, headline, notes, on_page
from truetick.report.views.common.wording import context_line, input_lines, listed
from truetick.results.profile import Breakdown, OperatorTime, Profile

_MOST_NODES = 12
_MOST_TYPES = 8
_MOST_PARENTS = 4
_MOST_KERNELS = 8


def view(result: Profile) -> Report:
    summary, subject = result.summary, result.subject
    providers = {operator.provider for operator in summary.operators}
    blocks = [
        headline(_headline(result)),
        *notes([listed(context_line(subject), *(providers if len(providers) == 1 else ()))]),
        *(_breakdown(result, len(providers) > 1) if summary.operators and summary.total else ()),
        GAP,
        *map(Paragraph, _about_runs(result)),
        *notes([*_how_counted(result), *subject.notes, *input_lines(subject)]),
        Findings(result.findings),
    ]
    return Report(blocks, result.findings)


def _breakdown(result: Profile, name_providers: bool) -> Iterator[Block]:
    summary, trace = result.summary, result.trace
    largest = summary.operators[0].time
    # In a run that is nearly all idle, the total's unit would round every operator to zero.
    scale = Scale(largest if 0 < largest < summary.total / 500 else summary.total, summary.unit, digits=4)
    yield Timeline(trace, [row.type for row in summary.types], summary.unit)
    if len(summary.types) < len(summary.operators):
        yield from (GAP, _types(summary, scale))
    nodes = _main_nodes(summary, scale, name_providers, trace.timeline)
    yield from (GAP, on_page(lambda: [_all_nodes(result, scale.name)], otherwise=[nodes]))
    if kernels := [operator for operator in summary.operators if operator.provider == "GPU"]:
        yield from (GAP, _kernels(kernels, summary))
    if summary.remainders and trace.timeline:
        yield from (GAP, *_remainders(summary, scale))


def _about_runs(result: Profile) -> Iterator[str]:
    summary, trace = result.summary, result.trace
    if summary.first_run is not None:
        yield f"The first run took {format_time(summary.first_run, summary.unit)}, and is not in the means."
    if trace.extremes:
        fastest, slowest = (trace.clock.format(ticks, 4) for ticks in trace.extremes)
        yield f"Runs took from {fastest} to {slowest}."
    if summary.median is not None and summary.runs > 1:
        yield f"The median profiled run took {format_time(summary.median, summary.unit)}."
    if summary.latency is not None and summary.overhead is not None:
        plain = format_time(summary.latency, summary.unit)
        yield f"Without the profiler the median run takes {plain}; with it, {summary.overhead:.2f}x as long."


def _headline(result: Profile) -> str:
    summary, label = result.summary, result.subject.label
    if not summary.total:
        return f"{label} holds no measurement."
    total = format_time(summary.total, summary.unit)
    if not summary.types:
        return f"{label} takes {total} a run (mean)."
    place, time = summary.types[0].type, summary.types[0].time
    if summary.unattributed > summary.total / 2:
        place, time = "no operator", summary.unattributed
    mean = f" (mean of {summary.runs:,})" if summary.runs > 1 else ""
    whole = "its work" if summary.overlap else "it"
    return f"{label} takes {total} a profiled run{mean}, {_share(time, summary)} of {whole} in {place}."


def _how_counted(result: Profile) -> Iterator[str]:
    summary = result.summary
    if summary.operators and summary.total:
        runs = f"Means over {counted(summary.runs, 'profiled run')}." if summary.runs > 1 else ""
        nested = "Time inside another operator counts once." if summary.remainders else ""
        shares = "Rows overlap, so shares are of their sum." if summary.overlap else ""
        yield " ".join(filter(None, (runs, nested, shares)))
    if reasons := [f"events {reason} ({count:,})" for reason, count in result.trace.skipped.items()]:
        yield f"Left out: {'; '.join(reasons)}."


def _share(time: float, summary: Breakdown) -> Number:
    return Number(summary.share(time), "{:.1%}".format)


def _types(summary: Breakdown, scale: Scale) -> Table:
    shown, rest = summary.types[:_MOST_TYPES], summary.types[_MOST_TYPES:]
    entries = [(row.type, row.nodes, row.time) for row in shown]
    if rest:
        others = counted(len(rest), "other type")
        entries.append((others, sum(row.nodes for row in rest), sum(row.time for row in rest)))
    rows = [(name, Number(nodes), scale.cell(time), _share(time, summary)) for name, nodes, time in entries]
    # As long as the figure beside it says.
    marks = [Bar(0, min(1, round(100 * share.value, 1) / 100), "old") for *_, share in rows]
    return Table(["type", "nodes", scale.name, "share"], rows, "lrrr", len(shown), "By type", marks=marks)


def _main_nodes(summary: Breakdown, scale: Scale, name_providers: bool, timeline: bool) -> Table:
    shown, rest = summary.operators[:_MOST_NODES], summary.operators[_MOST_NODES:]
    # A column that only repeats the names would take the room that they need.
    typed = any(operator.type not in operator.name for operator in shown)
    entries = [
        (o.name, o.type if typed else "", o.time, _shape(o), o.source or "", _details(o, name_providers))
        for o in shown
    ]
    parts = [(f"  {place}", time) for place, time in _idle(summary).items()]
    others = [
        *([(counted(len(rest), "other node"), sum(operator.time for operator in rest))] if rest else []),
        *([("in no operator", summary.unattributed)] if timeline or summary.unattributed else []),
        *(parts if timeline and summary.unattributed else []),
        ("sum of rows" if summary.overlap else "total", summary.total + summary.overlap),
    ]
    entries += [(name, "", time, "", "", "") for name, time in others]
    rows: list[list[Cell]] = [
        [name, kind, scale.cell(time), _share(time, summary), *more] for name, kind, time, *more in entries
    ]
    if summary.overlap:
        closing = ("less overlap", -summary.overlap), ("total", summary.total)
        rows += [[name, "", scale.cell(time), "", "", "", ""] for name, time in closing]
    headings = ["node", "type", scale.name, "share", "input", "layer", "runs as"]
    return Table(headings, rows, "llrrlll", len(shown)).without_empty_columns()


def _all_nodes(result: Profile, unit_name: str) -> Table:
    """Every operator and then what is in none, in the unit of the other tables."""
    summary, operators = result.summary, result.summary.operators
    main = summary.total if scale_for(summary.total, summary.unit)[0] == unit_name else operators[0].time
    scale = Scale(main, summary.unit, digits=4 + (operators[0].time < main / 30))
    details: dict[str, Sequence[Cell | None]] = {
        "type": ["" if o.name.startswith(o.type) else o.type for o in operators],
        "calls": [Number(o.calls, _calls) for o in operators],
        "input": [_shape(o) for o in operators],
        "kernel": [None if o.kernel in (o.name, f"ai.onnx.{o.type}") else o.kernel for o in operators],
        "provider": [o.provider for o in operators],
        "data type": [o.dtype for o in operators],
        "inside": [o.parent for o in operators],
        "layer": [o.source for o in operators],
    }
    # A column that is the same throughout tells no row from another.
    details = {name: cells for name, cells in details.items() if len(set(map(str, cells))) > 1}
    if "type" in details:
        details["type"] = ["" if o.type == o.name else o.type for o in operators]
    idle = ", ".join(f"{scale.time(time)} {place}" for place, time in _idle(summary).items())
    entries = [
        *((o.name, o.time, "old") for o in operators),
        *([("in no operator", summary.unattributed, "idle")] if summary.unattributed else []),
        ("sum of rows" if summary.overlap else "total", summary.total + summary.overlap, ""),
    ]
    longest = max(time for _, time, look in entries if look) or 1
    rows = [
        [name, scale.cell(time), _share(time, summary)]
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


def _kernels(kernels: list[OperatorTime], summary: Breakdown) -> Table:
    """They would otherwise be lost among the longer rows of the CPU."""
    busy = sum(kernel.time for kernel in kernels)
    scale = Scale(busy, summary.unit, digits=4)
    shown, rest = kernels[:_MOST_KERNELS], kernels[_MOST_KERNELS:]
    entries = [
        *((kernel.name, kernel.parent or "", [kernel]) for kernel in shown),
        *([(counted(len(rest), "other"), "", rest)] if rest else []),
        ("all on the GPU", "", kernels),
    ]
    rows = []
    for name, launcher, some in entries:
        time, calls = sum(kernel.time for kernel in some), sum(kernel.calls for kernel in some)
        rows.append((name, launcher, scale.cell(time), Number(calls, "{:,.4g}".format)))
    headings = ["on the GPU", "launched by", scale.name, "calls"]
    return Table(headings, rows, "llrr", len(shown), "By on the GPU")


def _remainders(summary: Breakdown, scale: Scale) -> Iterator[Block]:
    rows = []
    for row in summary.remainders[:_MOST_PARENTS]:
        parts = row.before, row.between, row.after
        rows.append([row.name, *map(scale.cell, (row.total, row.total - sum(parts), *parts))])
    headings = [f"parent ({scale.name})", "total", "children", "before", "between", "after"]
    yield Table(headings, rows, "lrrrrr", title="By parent")
    if more := summary.remainders[_MOST_PARENTS:]:
        yield Paragraph(f"and {counted(len(more), 'other parent')}, listed by --json", "faint", indented=True)


def _idle(summary: Breakdown) -> dict[str, float]:
    return {"before the first": summary.before, "between": summary.between, "after the last": summary.after}


def _calls(calls: float) -> str:
    return f"{calls:,.4g}" if calls < 1000 else f"{calls:,.0f}"


def _shape(operator: OperatorTime) -> str:
    return format_shape(operator.input_shapes[0]) if operator.input_shapes else ""


def _details(operator: OperatorTime, name_provider: bool) -> str:
    """Only what is not the usual."""
    parts = [
        operator.kernel != f"ai.onnx.{operator.type}" and operator.provider != "GPU" and operator.kernel,
        name_provider and (operator.provider or "").removesuffix("ExecutionProvider"),
        operator.dtype != "float32" and operator.dtype,
        operator.calls != 1 and f"{operator.calls:,.4g} calls",
        operator.parent not in (None, operator.type)
        and not operator.name.startswith(f"{operator.parent}/")
        and not f"{operator.parent}".startswith("DELEGATE_CALL")
        and f"in {operator.parent}",
    ]
    return ", ".join(str(part).removeprefix("com.microsoft.") for part in parts if part)
