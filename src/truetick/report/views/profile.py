"""A profile, in a terminal."""

from truetick.report.render.screen import Screen, without_empty_columns
from truetick.report.views.scale import Scale
from truetick.report.views.wording import context_line, input_lines
from truetick.results.profile import Breakdown, OperatorTime, Profile
from truetick.results.quantities import counted, format_shape, format_time
from truetick.results.trace import Trace

_MOST_NODES = 12
_MOST_TYPES = 8
_MOST_PARENTS = 4
_MOST_KERNELS = 8


def draw_profile(screen: Screen, result: Profile) -> None:
    summary, subject, trace = result.summary, result.subject, result.trace
    largest = summary.operators[0].time if summary.operators else 0
    # In a run that is nearly all idle, the total's unit would round every operator to zero.
    scale = Scale(largest if 0 < largest < summary.total / 500 else summary.total, summary.unit, digits=4)
    screen.line(_headline(result), "bold")
    providers = {operator.provider for operator in summary.operators}
    context = [context_line(subject), *(providers if len(providers) == 1 else ())]
    if any(context):
        screen.line(", ".join(filter(None, context)), "dim")
    notes: list[str] = []
    if summary.operators and summary.total:
        if len(summary.types) < len(summary.operators):
            screen.line()
            _draw_types(screen, summary, scale)
        screen.line()
        _draw_nodes(screen, summary, scale, name_providers=len(providers) > 1, timeline=trace.timeline)
        if kernels := [operator for operator in summary.operators if operator.provider == "GPU"]:
            screen.line()
            _draw_kernels(screen, kernels, summary)
        if summary.remainders and trace.timeline:
            screen.line()
            _draw_remainders(screen, summary, scale)
        runs = f"Means over {counted(summary.runs, 'profiled run')}." if summary.runs > 1 else ""
        nested = "Time inside another operator counts once." if summary.remainders else ""
        shares = "Rows overlap, so shares are of their sum." if summary.overlap else ""
        notes += filter(None, [" ".join(filter(None, (runs, nested, shares)))])
    screen.line()
    if summary.first_run is not None:
        screen.line(
            f"The first run took {format_time(summary.first_run, summary.unit)}, and is not in the means."
        )
    if trace.extremes:
        fastest, slowest = (format_time(trace.clock.to_unit(t), summary.unit, 4) for t in trace.extremes)
        screen.line(f"Runs took from {fastest} to {slowest}.")
    if summary.median is not None and summary.runs > 1:
        screen.line(f"The median profiled run took {format_time(summary.median, summary.unit)}.")
    if summary.latency is not None and summary.overhead is not None:
        latency = format_time(summary.latency, summary.unit)
        screen.line(
            f"Without the profiler the median run takes {latency}; with it, {summary.overhead:.2f}x as long."
        )
    notes += _left_out(trace)
    screen.lines([*notes, *subject.notes, *input_lines(subject)], "dim")
    screen.findings(result.findings)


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


def _left_out(trace: Trace) -> list[str]:
    reasons = [f"events {reason} ({count:,})" for reason, count in trace.skipped.items()]
    return [f"Left out: {'; '.join(reasons)}."] if reasons else []


def _share(time: float, summary: Breakdown) -> str:
    return f"{summary.share(time):.1%}"


def _draw_types(screen: Screen, summary: Breakdown, scale: Scale) -> None:
    shown, rest = summary.types[:_MOST_TYPES], summary.types[_MOST_TYPES:]
    entries = [(row.type, row.nodes, row.time) for row in shown]
    if rest:
        entries.append(
            (counted(len(rest), "other type"), sum(r.nodes for r in rest), sum(r.time for r in rest))
        )
    rows = [[name, f"{nodes:,}", scale.number(time), _share(time, summary)] for name, nodes, time in entries]
    screen.table(["type", "nodes", scale.name, "share"], rows, "lrrr", dim_from=len(shown))


def _draw_nodes(
    screen: Screen, summary: Breakdown, scale: Scale, name_providers: bool, timeline: bool
) -> None:
    shown, rest = summary.operators[:_MOST_NODES], summary.operators[_MOST_NODES:]
    # A column that only repeats the names would take the room that they need.
    typed = any(operator.type not in operator.name for operator in shown)
    entries = [
        (o.name, o.type if typed else "", o.time, _shape(o), o.source or "", _details(o, name_providers))
        for o in shown
    ]
    parts = [
        ("  before the first", summary.before),
        ("  between", summary.between),
        ("  after the last", summary.after),
    ]
    others = [
        *([(counted(len(rest), "other node"), sum(operator.time for operator in rest))] if rest else []),
        *([("in no operator", summary.unattributed)] if timeline or summary.unattributed else []),
        *(parts if timeline and summary.unattributed else []),
        ("sum of rows" if summary.overlap else "total", summary.total + summary.overlap),
    ]
    entries += [(name, "", time, "", "", "") for name, time in others]
    rows = [
        [name, kind, scale.number(time), _share(time, summary), *more] for name, kind, time, *more in entries
    ]
    if summary.overlap:
        closing = ("less overlap", -summary.overlap), ("total", summary.total)
        rows += [[name, "", scale.number(time), "", "", "", ""] for name, time in closing]
    headings = ["node", "type", scale.name, "share", "input", "layer", "runs as"]
    screen.table(*without_empty_columns(headings, rows, "llrrlll"), dim_from=len(shown))


def _draw_kernels(screen: Screen, kernels: list[OperatorTime], summary: Breakdown) -> None:
    """They would otherwise be lost among the longer rows of the CPU."""
    busy = sum(kernel.time for kernel in kernels)
    scale = Scale(busy, summary.unit, digits=4)
    shown, rest = kernels[:_MOST_KERNELS], kernels[_MOST_KERNELS:]
    entries = [
        *((kernel.name, kernel.parent or "", [kernel]) for kernel in shown),
        *([(counted(len(rest), "other"), "", rest)] if rest else []),
        ("all on the GPU", "", kernels),
    ]
    rows = [
        [name, launcher, scale.number(sum(k.time for k in some)), f"{sum(k.calls for k in some):,.4g}"]
        for name, launcher, some in entries
    ]
    screen.table(["on the GPU", "launched by", scale.name, "calls"], rows, "llrr", dim_from=len(shown))


def _draw_remainders(screen: Screen, summary: Breakdown, scale: Scale) -> None:
    rows = []
    for row in summary.remainders[:_MOST_PARENTS]:
        parts = row.before, row.between, row.after
        rows.append([row.name, *map(scale.number, (row.total, row.total - sum(parts), *parts))])
    screen.table(
        [f"parent ({scale.name})", "total", "children", "before", "between", "after"], rows, "lrrrrr"
    )
    if more := summary.remainders[_MOST_PARENTS:]:
        screen.line(f"and {counted(len(more), 'other parent')}, listed by --json", "dim", 2)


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
