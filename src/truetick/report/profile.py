"""A profile, in a terminal."""

from truetick.report.screen import Scale, Screen
from truetick.report.wording import context_line, input_lines
from truetick.results.profile import Breakdown, OperatorTime, Profile
from truetick.results.quantities import counted, format_shape, format_time

_MOST_NODES = 12
_MOST_TYPES = 8


def draw_profile(screen: Screen, result: Profile) -> None:
    summary, subject = result.summary, result.subject
    scale = Scale(summary.total, summary.unit, digits=4)
    total = format_time(summary.total, summary.unit)
    leader = (
        f", {_share(summary.types[0].time, summary)} of it in {summary.types[0].type}"
        if summary.types
        else ""
    )
    screen.line(f"{subject.label} takes {total} a profiled run{leader}.", "bold")
    providers = {operator.provider for operator in summary.operators if operator.provider}
    context = [context_line(subject), *(providers if len(providers) == 1 else ())]
    if any(context):
        screen.line(", ".join(filter(None, context)), "dim")
    if len(summary.types) < len(summary.operators):
        screen.line()
        _draw_types(screen, summary, scale)
    screen.line()
    _draw_nodes(screen, summary, scale, name_providers=len(providers) > 1)
    screen.line()
    notes = [f"Means over {counted(summary.runs, 'profiled run')}. Time inside another operator counts once."]
    if summary.latency is not None and summary.overhead is not None:
        latency = format_time(summary.latency, summary.unit)
        screen.line(f"Without the profiler a run takes {latency}; with it, {summary.overhead:.2f}x as long.")
    notes += [
        f"Left out: {counted(count, 'event')} {reason}." for reason, count in result.trace.skipped.items()
    ]
    screen.lines([*notes, *subject.notes, *input_lines(subject)], "dim")
    screen.findings(result.findings)


def _share(time: float, summary: Breakdown) -> str:
    return f"{time / summary.total:.1%}" if summary.total else ""


def _draw_types(screen: Screen, summary: Breakdown, scale: Scale) -> None:
    shown, rest = summary.types[:_MOST_TYPES], summary.types[_MOST_TYPES:]
    entries = [(row.type, row.nodes, row.time) for row in shown]
    if rest:
        entries.append(
            (counted(len(rest), "other type"), sum(r.nodes for r in rest), sum(r.time for r in rest))
        )
    rows = [[name, f"{nodes:,}", scale.number(time), _share(time, summary)] for name, nodes, time in entries]
    screen.table(["type", "nodes", scale.name, "share"], rows, "lrrr", dim_from=len(shown))


def _draw_nodes(screen: Screen, summary: Breakdown, scale: Scale, name_providers: bool) -> None:
    shown, rest = summary.operators[:_MOST_NODES], summary.operators[_MOST_NODES:]
    entries = [(o.name, o.type, o.time, _shape(o), _details(o, name_providers)) for o in shown]
    others = [
        *([(counted(len(rest), "other node"), sum(operator.time for operator in rest))] if rest else []),
        ("in no operator", summary.unattributed),
        *([("less overlap", -summary.overlap)] if summary.overlap else []),
        ("total", summary.total),
    ]
    entries += [(name, "", time, "", "") for name, time in others]
    rows = [
        [name, kind, scale.number(time), _share(time, summary), *more] for name, kind, time, *more in entries
    ]
    headings = ["node", "type", scale.name, "share", "input", "runs as"]
    used = [column for column in range(len(headings)) if any(row[column] for row in rows)]
    screen.table(
        [headings[column] for column in used],
        [[row[column] for column in used] for row in rows],
        "".join("llrrll"[column] for column in used),
        dim_from=len(shown),
    )


def _shape(operator: OperatorTime) -> str:
    return format_shape(operator.input_shapes[0]) if operator.input_shapes else ""


def _details(operator: OperatorTime, name_provider: bool) -> str:
    """Only what is not the usual."""
    parts = [
        operator.kernel != f"ai.onnx.{operator.type}" and operator.kernel,
        name_provider and (operator.provider or "").removesuffix("ExecutionProvider"),
        operator.dtype != "float32" and operator.dtype,
        operator.calls != 1 and f"{operator.calls:,.4g} calls",
        operator.parent and f"in {operator.parent}",
    ]
    return ", ".join(str(part).removeprefix("com.microsoft.") for part in parts if part)
