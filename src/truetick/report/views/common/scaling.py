"""How latency and throughput scale with a number that was varied."""

from collections.abc import Iterator

from truetick.analysis.compare.scaling import Scaling
from truetick.quantities import Unit, scale_for, significant
from truetick.report.blocks import Block, Paragraph, Table
from truetick.report.charts import Charts, Curve
from truetick.report.numbers import Cell, Number, amount, interval_name
from truetick.report.views.common.change import headline_cells
from truetick.report.views.common.generation import phase_metrics
from truetick.report.views.common.shorthand import notes, on_page
from truetick.results.comparison import Change


def scaling_blocks(scaling: Scaling) -> Iterator[Block]:
    name, points = scaling.setting.partition(".")[2] or scaling.setting, scaling.points
    first = next(point.change for point in points if point.change)
    apart = "The rows were measured at different times, so only the changes allow for a drifting machine."
    if first.phases:
        # Whole requests would blend the phases, which have a table of their own.
        yield on_page(lambda: [Charts(list(_phase_curves(scaling, name, first)))])
        yield from notes([apart if points[2:] else ""])
        return
    rows: list[list[Cell]] = [
        [
            Number(point.value, "{:.10g}".format),
            amount(point.latency, first.unit),
            *(headline_cells(point.change) if point.change else ("baseline", "")),
            *(
                Number(rate, significant) if rate else ""
                for rate in (point.runs_a_second, point.items_a_second)
            ),
        ]
        for point in points
    ]
    headings = [name, "median", "change", interval_name(first.confidence), "runs/s", "items/s"]
    yield Paragraph(f"How {scaling.workload} scales with {name}:", "strong")
    yield Table(headings, rows, "rrrrrr").without_empty_columns()
    yield on_page(lambda: [Charts(list(_curves(scaling, name, first.unit)))])
    assumed = f"Items a second take {name} for the items in a run. If it is not, give --items."
    rates = "Rates follow the mean run, so slow runs lower them." if points[0].runs_a_second else ""
    rates = "" if name in ("clients", "rate") else rates
    yield from notes([rates, assumed if scaling.assumes_items else "", apart if points[2:] else ""])


def _phase_curves(scaling: Scaling, name: str, first: Change) -> Iterator[Curve]:
    for _, metric in phase_metrics(first):
        values = {
            point.value: own.candidate if point.change else own.baseline
            for point in scaling.points
            for _, own in phase_metrics(point.change or first)
            if own.name == metric.name
        }
        shown, size = scale_for(max(values.values()), "ns") if metric.unit == "ns" else ("tokens a second", 1)
        title = f"{metric.label.capitalize()} by {name}"
        yield Curve({value: figure / size for value, figure in values.items()}, name, shown, title)


def _curves(scaling: Scaling, name: str, unit: Unit) -> Iterator[Curve]:
    points = scaling.points
    shown, size = scale_for(max(point.latency for point in points), unit)
    yield Curve({p.value: p.latency / size for p in points}, name, f"median ({shown})", f"Latency by {name}")
    items = {p.value: p.items_a_second for p in points if p.items_a_second}
    if rates := items or {p.value: p.runs_a_second for p in points if p.runs_a_second}:
        yield Curve(rates, name, "items a second" if items else "runs a second", f"Throughput by {name}")
