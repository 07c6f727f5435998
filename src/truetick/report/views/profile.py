"""Where the time goes."""

import math
from collections.abc import Iterator, Sequence

from truetick.analysis.generation.phases import phase_breakdowns
from truetick.quantities import counted, format_shape, scale_for
from truetick.report.blocks import Bar, Block, Findings, Paragraph, Report, Section, Table
from truetick.report.charts import Timeline
from truetick.report.numbers import Cell, Number, Scale, format_change
from truetick.report.tree import (
    wants_tree,
)
from truetick.report.views.common.metrics import figure_lines
from truetick.report.views.common.roofline import roofline_blocks
from truetick.report.views.common.shares import (
    OUTSIDE,
    closing_rows,
    has_modules,
    layers_table,
    share_cell,
    shares_table,
    trees,
    whole_name,
)
from truetick.report.views.common.shorthand import GAP, headline, next_step, notes, on_page
from truetick.report.views.common.wording import context_line, input_lines, listed
from truetick.report.views.functions.times import function_blocks, functions_alone
from truetick.results.metrics import Phase
from truetick.results.profile import Breakdown, OperatorTime, Profile

_MOST_OPERATORS = 12
_MOST_TYPES = 8
_MOST_PARENTS = 4
_MOST_KERNELS = 8
#: Without --tree, a module with less of a run than this is not listed by name.
_SMALL_MODULE = 0.05
#: The medians' ratio is this close to the profiler's overhead unless something else changed too.
_NEAR = math.log(1.1)


def view(result: Profile) -> Report:
    summary, subject = result.summary, result.subject
    if summary.sampling and not summary.operators:
        return functions_alone(result, summary.sampling)
    providers = {operator.provider for operator in summary.operators}
    phases = phase_breakdowns(result.trace)
    blocks = [
        headline(_phases_headline(result, phases) if phases else _headline(result)),
        *notes([listed(context_line(subject), *(providers if len(providers) == 1 else ()))]),
        *notes([_profiled_runs(summary)]),
        *(_breakdown(result, phases, len(providers) > 1) if summary.operators and summary.total else ()),
        *(function_blocks(result) if summary.sampling else [GAP]),
        *map(Paragraph, [*_about_runs(result), *figure_lines(summary.metrics or ())]),
        *notes([*_how_counted(result), *subject.notes, *input_lines(subject)]),
        *(
            [next_step("change the largest operators, then test the change with truetick compare.")]
            * bool(summary.types)
        ),
        Findings(result.findings),
    ]
    return Report(blocks, result.findings)


def _breakdown(result: Profile, phases: dict[Phase, Breakdown], name_providers: bool) -> Iterator[Block]:
    summary, trace = result.summary, result.trace
    largest = summary.operators[0].time
    # In a run that is nearly all idle, the total's unit would round every operator to zero.
    scale = Scale(largest if 0 < largest < summary.total / 500 else summary.total, summary.unit, digits=4)
    yield Timeline(trace, [row.type for row in summary.types], summary.unit)
    for phase, own in phases.items():
        yield from _phase_tables(phase, own)
    if len(summary.types) < len(summary.operators) and not phases:
        yield from (GAP, _types(summary, scale))
    main: list[Block] = [GAP, _main_operators(summary, scale, name_providers, trace.timeline)]
    if not wants_tree() and has_modules(summary):
        brief = [GAP, trees(summary, scale, _SMALL_MODULE)[0]]
        yield on_page(lambda: trees(summary, scale), otherwise=brief)
    elif not wants_tree():
        yield on_page(lambda: [Section("By layer and by block", t)] if (t := trees(summary, scale)) else [])
    elif tables := trees(summary, scale):
        main = []
        yield from (block for tree in tables for block in (GAP, tree))
    else:
        yield from (GAP, Paragraph("--tree found no layers, because no operator name is a path.", "warning"))
    yield on_page(lambda: [_all_operators(result, scale.name)], otherwise=main)
    yield from roofline_blocks(summary, scale)
    if kernels := [operator for operator in summary.operators if operator.provider == "GPU"]:
        yield from (GAP, _kernels(kernels, summary))
    if summary.remainders and trace.timeline:
        yield from (GAP, *_remainders(summary, scale))


def _phases_headline(result: Profile, phases: dict[Phase, Breakdown]) -> str:
    clauses = [
        f"{phase} takes {_time(own.total, own)}, {share_cell(own.types[0].time, own)} of it in "
        f"{own.types[0].type}"
        for phase, own in phases.items()
    ]
    return f"{result.subject.label}, in a profiled request: {'; '.join(clauses)}."


def _phase_tables(phase: Phase, own: Breakdown) -> Iterator[Block]:
    scale = Scale(own.total, own.unit, digits=4)
    yield from (GAP, _types(own, scale, f"type in {phase}", closing_rows(own)))
    if layers := layers_table(f"layer in {phase}", own, scale):
        yield from (GAP, layers)


def _time(time: float, summary: Breakdown) -> str:
    return Scale(summary.total, summary.unit).alone(time)


def _headline(result: Profile) -> str:
    summary, label = result.summary, result.subject.label
    if not summary.total:
        return f"{label} contains no measurement."
    if summary.latency is not None:
        takes = f"{label} takes {_time(summary.latency, summary)} per run (median, without the profiler)"
    else:
        mean = f" (mean of {summary.runs:,})" if summary.runs > 1 else ""
        takes = f"{label} takes {_time(summary.total, summary)} per profiled run{mean}"
    if not summary.types:
        return f"{takes}."
    place, time = f"in {summary.types[0].type}", summary.types[0].time
    if summary.unattributed > summary.total / 2:
        place, time = OUTSIDE, summary.unattributed
    whole = "the summed operator time" if summary.overlap else "the profiled time"
    return f"{takes}; {share_cell(time, summary)} of {whole} is {place}."


def _profiled_runs(summary: Breakdown) -> str:
    """Why the tables do not add up to the headline's latency."""
    middle = summary.median if summary.runs > 1 else None
    if not summary.latency:
        return "" if middle is None else f"The median profiled run took {_time(middle, summary)}."
    median = "" if middle is None else f" (median {_time(middle, summary)})"
    runs, mean = counted(summary.runs, "profiled run"), _time(summary.total, summary)
    text = f"The tables break down the mean of {runs}, {mean}{median}."
    if not summary.overhead:
        return text
    text += f" Profiler overhead, from runs next to each other in time: {format_change(summary.overhead)}."
    if middle and abs(math.log(middle / summary.latency / summary.overhead)) > _NEAR:
        text += " The rest of the gap between the medians is probably the machine's speed varying."
    return text


def _about_runs(result: Profile) -> Iterator[str]:
    summary, trace = result.summary, result.trace
    if summary.first_run is not None:
        yield f"The first run took {_time(summary.first_run, summary)}, and is not in the means."
    if trace.extremes:
        fastest, slowest = (trace.clock.format(ticks, 4) for ticks in trace.extremes)
        yield f"Runs took from {fastest} to {slowest}."


def _how_counted(result: Profile) -> Iterator[str]:
    summary = result.summary
    if summary.remainders and summary.total:
        yield "Rows show self time, which excludes the operators nested inside."
    if summary.overlap and summary.total:
        yield "Operators ran in parallel, so shares are of the sum of rows."
    if reasons := [f"events {reason} ({count:,})" for reason, count in result.trace.skipped.items()]:
        yield f"Left out: {'; '.join(reasons)}."


def _types(
    summary: Breakdown, scale: Scale, what: str = "type", closing: Sequence[tuple[str, int, float]] = ()
) -> Table:
    shown, rest = summary.types[:_MOST_TYPES], summary.types[_MOST_TYPES:]
    entries = [(row.type, row.nodes, row.time) for row in shown]
    if rest:
        others = counted(len(rest), "other type")
        entries.append((others, sum(row.nodes for row in rest), sum(row.time for row in rest)))
    return shares_table(what, [*entries, *closing], summary, scale, len(shown))


def _main_operators(summary: Breakdown, scale: Scale, name_providers: bool, timeline: bool) -> Table:
    shown, rest = summary.operators[:_MOST_OPERATORS], summary.operators[_MOST_OPERATORS:]
    # A column that only repeats the names would take the room that they need.
    typed = any(operator.type not in operator.name for operator in shown)
    entries = [
        (o.label, o.type if typed else "", o.time, _shape(o), o.source or "", _details(o, name_providers))
        for o in shown
    ]
    parts = [(f"  {place}", time) for place, time in _idle(summary).items()]
    others = [
        *([(counted(len(rest), "other operator"), sum(operator.time for operator in rest))] if rest else []),
        *([(OUTSIDE, summary.unattributed)] if timeline or summary.unattributed else []),
        *(parts if timeline and summary.unattributed else []),
        (whole_name(summary), summary.total + summary.overlap),
    ]
    entries += [(name, "", time, "", "", "") for name, time in others]
    rows: list[list[Cell]] = [
        [name, kind, scale.cell(time), share_cell(time, summary), *more]
        for name, kind, time, *more in entries
    ]
    if summary.overlap:
        closing = ("minus overlap", -summary.overlap), ("total", summary.total)
        rows += [[name, "", scale.cell(time), "", "", "", ""] for name, time in closing]
    headings = ["operator", "type", scale.name, "share", "input", "layer", "runs as"]
    optional = ["runs as", "input", "layer", "type"]
    return Table(headings, rows, "llrrlll", len(shown), optional=optional).without_empty_columns()


def _all_operators(result: Profile, unit_name: str) -> Table:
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
        *((o.label, o.time, "time") for o in operators),
        *([(OUTSIDE, summary.unattributed, "idle")] if summary.unattributed else []),
        (whole_name(summary), summary.total + summary.overlap, ""),
    ]
    longest = max(time for _, time, look in entries if look) or 1
    rows = [
        [name, scale.cell(time), share_cell(time, summary)]
        + [cells[number] or "" if number < len(operators) else "" for cells in details.values()]
        for number, (name, time, _) in enumerate(entries)
    ]
    return Table(
        ["operator", scale.name, "share", *details],
        rows,
        "lrr" + "".join("r" if name == "calls" else "l" for name in details),
        dim_from=len(operators),
        title="By operator",
        caption=f"Time outside operators: {idle}." if summary.unattributed and result.trace.timeline else "",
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
        *((kernel.label, kernel.parent or "", [kernel]) for kernel in shown),
        *([(counted(len(rest), "other"), "", rest)] if rest else []),
        ("all on the GPU", "", kernels),
    ]
    rows = []
    for name, launcher, some in entries:
        time, calls = sum(kernel.time for kernel in some), sum(kernel.calls for kernel in some)
        rows.append((name, launcher, scale.cell(time), Number(calls, "{:,.4g}".format)))
    headings = ["on the GPU", "launched by", scale.name, "calls"]
    return Table(headings, rows, "llrr", len(shown), "On the GPU")


def _remainders(summary: Breakdown, scale: Scale) -> Iterator[Block]:
    rows = []
    for row in summary.remainders[:_MOST_PARENTS]:
        parts = row.before, row.between, row.after
        rows.append([row.name, *map(scale.cell, (row.total, row.total - sum(parts), *parts))])
    headings = [f"parent ({scale.name})", "total", "children", "before", "between", "after"]
    yield Table(headings, rows, "lrrrrr", title="By parent")
    if more := summary.remainders[_MOST_PARENTS:]:
        yield Paragraph(f"Use --json to see {counted(len(more), 'more parent')}.", "faint", indented=True)


def _idle(summary: Breakdown) -> dict[str, float]:
    return {
        "before the first": summary.before,
        "between operators": summary.between,
        "after the last": summary.after,
    }


def _calls(calls: float) -> str:
    return f"{calls:,.4g}" if calls < 1000 else f"{calls:,.0f}"


def _shape(operator: OperatorTime) -> str:
    """PyTorch's addmm lists its bias first, which says less than the matrix after it."""
    shapes = operator.input_shapes[int("addmm" in operator.type) :]
    return format_shape(shapes[0]) if shapes else ""


def _details(operator: OperatorTime, name_provider: bool) -> str:
    """Only what is not the usual."""
    usual = operator.type, f"ai.onnx.{operator.type}", f"com.microsoft.{operator.type}"
    parts = [
        operator.kernel not in usual and operator.provider != "GPU" and operator.kernel,
        name_provider and (operator.provider or "").removesuffix("ExecutionProvider"),
        operator.dtype != "float32" and operator.dtype,
        operator.calls != 1 and f"{operator.calls:,.4g} calls",
        operator.parent not in (None, operator.type)
        and not operator.name.startswith(f"{operator.parent}/")
        and not f"{operator.parent}".startswith("DELEGATE_CALL")
        and f"in {operator.parent}",
    ]
    return ", ".join(str(part).removeprefix("com.microsoft.") for part in parts if part)
