"""A workload under load: the rate that it reached, its wait and service time, and the highest rate."""

from collections.abc import Iterator

from truetick.catalog.metrics import LATENCY
from truetick.quantities import counted, format_amount, format_rate, format_time, joined
from truetick.report.blocks import Block, Paragraph, Table
from truetick.report.charts import Charts, Mark, Plot
from truetick.report.numbers import Cell, Number, Scale
from truetick.report.views.common.shorthand import GAP, headline, on_page
from truetick.results.measurement import Capacity, Measurement, RatePoint, Traffic
from truetick.results.metrics import Budget

_OUTCOMES = {"passed": "within budget", "regressed": "over budget", "undecided": "undecided"}


def traffic_headline(result: Measurement) -> Paragraph | None:
    """None where the latency is the answer, as usual."""
    traffic, label = result.summary.traffic, result.subject.label
    if traffic and traffic.capacity:
        return _capacity_headline(label, traffic.capacity)
    if traffic and traffic.rate and traffic.overloaded:
        reached = format_rate(traffic.reached)
        return headline(f"{label} is overloaded at {format_rate(traffic.rate)}: it reached {reached}.", "bad")
    return None


def under_load(traffic: Traffic) -> str:
    """Follows a figure in a sentence."""
    return (
        f" at {format_rate(traffic.rate)}" if traffic.rate else f" with {counted(traffic.clients, 'client')}"
    )


def _capacity_headline(label: str, capacity: Capacity) -> Paragraph:
    budgets = joined([_bound(budget) for budget in capacity.points[0].budgets])
    low, high = (end and format_rate(end) for end in (capacity.low, capacity.high))
    if capacity.rate and low:
        ends = f"{low} to {high}" if high else f"{low} or more"
        sentence = f"{label} keeps {budgets} up to {format_rate(capacity.rate)}"
        return headline(sentence, aside=f"(95% interval {ends}).")
    if capacity.high == capacity.points[0].rate:
        return headline(f"{label} cannot keep {budgets}, even at {high}.", "bad")
    broken = f" It does not at {high}." if high else ""
    return headline(f"Undecided: no rate was shown to keep {budgets} for {label}.{broken}", "doubt")


def _bound(budget: Budget) -> str:
    side = "under" if budget.better == "lower" else "over"
    return f"{budget.label} {side} {format_amount(budget.limit or 0, budget.shown_unit)}"


def part_rows(traffic: Traffic, names: list[str], scale: Scale) -> list[list[Cell]]:
    """Rows for the table of times. Without a rate, only a coroutine's requests wait."""
    parts = {"  wait": traffic.wait, "  service": traffic.service} if traffic.rate or traffic.wait.max else {}
    return [[label, *(scale.cell(getattr(part, name)) for name in names)] for label, part in parts.items()]


def traffic_note(traffic: Traffic) -> str:
    if not traffic.rate:
        return (
            f"Each of {counted(traffic.clients, 'client')} sent a request as soon as its last one ended. A "
            "stall holds those requests back, so use --rate to see the tail that independent users meet."
        )
    busy = (
        f", at {traffic.utilisation:.0%} utilisation"
        if traffic.utilisation and not traffic.overloaded
        else ""
    )
    served = "one at a time" if traffic.clients == 1 else f"up to {traffic.clients:,} at once"
    return (
        f"Requests arrived at random (Poisson), and were served {served}{busy}. "
        "Latency counts from the scheduled arrival. 99% of the requests were sent within "
        f"{format_time(traffic.lateness.p99)} of their time."
    )


def capacity_blocks(traffic: Traffic) -> Iterator[Block]:
    if not (capacity := traffic.capacity):
        return
    points, scale = capacity.points, Scale(capacity.points[0].median, "ns")
    rows: list[list[Cell]] = [
        [
            Number(point.rate, format_rate),
            Number(point.reached, format_rate),
            *(scale.cell(None if point.overloaded else time) for time in (point.median, point.p99)),
            Number(point.requests),
            "overloaded" if point.overloaded else _OUTCOMES[point.outcome],
        ]
        for point in points
    ]
    headings = ["rate", "reached", f"median ({scale.name})", f"p99 ({scale.name})", "requests", "outcome"]
    yield on_page(lambda: _chart([point for point in points if not point.overloaded], scale))
    yield from (GAP, Table(headings, rows, "rrrrrl", title="Rates that were tried"), GAP)
    yield Paragraph(f"With no pause between requests, it serves {format_rate(capacity.saturated)}.")
    if not capacity.low or capacity.low < 0.8 * (capacity.high or capacity.saturated):
        yield Paragraph("To narrow the interval, raise --max-time.")
    yield Paragraph(f"The figures below are those{under_load(traffic)}.")


def _chart(points: list[RatePoint], scale: Scale) -> Iterator[Block]:
    if not points:
        return
    lines = {
        name: [Mark(point.reached, getattr(point, name) / scale.size) for point in points]
        for name in ("median", "p99")
    }
    budget = next((each for each in points[0].budgets if each.name in (LATENCY, "mean", "p90", "p99")), None)
    limit = (f"budget for the {budget.label}", budget.limit / scale.size) if budget and budget.limit else None
    axes = "throughput (requests a second)", f"latency ({scale.name})"
    yield Charts([Plot("Latency against throughput", *axes, lines, limit=limit)])
