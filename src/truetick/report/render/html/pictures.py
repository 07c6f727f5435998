"""Which pictures each kind of result gets, and where they go among the terminal's words."""

from collections.abc import Iterator
from dataclasses import replace

from truetick.analysis.compare.change import compared_times
from truetick.analysis.compare.ranking import rankings
from truetick.report.blocks import Bar, Block, Charts, Paragraph, Section, Table
from truetick.report.readings import COUNTED, readings_of, samples_of
from truetick.report.render.html import bars
from truetick.report.render.html.change_charts import interval, over_revisions
from truetick.report.render.html.latency_charts import distribution, over_time
from truetick.report.render.html.timeline import timeline
from truetick.report.render.transcript import transcript
from truetick.report.views.comparison import draw_change
from truetick.results.bisection import Bisection
from truetick.results.checkup import Checkup
from truetick.results.clock import Unit
from truetick.results.comparison import Change, Comparison, Side, Sides
from truetick.results.document import Document
from truetick.results.measurement import Measurement
from truetick.results.profile import Profile
from truetick.results.suite import Suite


def illustrate(result: Document, blocks: list[Block]) -> list[Block]:
    if isinstance(result, Measurement):
        # The terminal's histogram gives way to the chart.
        kept = [block for block in blocks if not _is_table(block, "from")]
        side = Side(subject=result.subject, processes=result.processes)
        return [*_runs(side, result.summary.median, result.summary.unit, "samples"), *kept, *_device(result)]
    if isinstance(result, Checkup):
        probe = result.sides.baseline
        times = sorted(samples_of(probe)) or [0]
        return [
            *blocks,
            *_runs(probe, times[len(times) // 2], result.summary.unit, f"samples of {probe.subject.label}"),
        ]
    if isinstance(result, Profile):
        return _profile(result, blocks)
    if isinstance(result, Bisection):
        return _bisection(result, blocks)
    if isinstance(result, Suite):
        return [_suite(result, block) for block in blocks]
    assert isinstance(result, Comparison)
    changes = result.summary.comparisons
    blocks = list(_overview(result, blocks))
    return (
        _change(changes[0], result.sides[0], blocks) if len(changes) == 1 and not result.failures else blocks
    )


def _overview(result: Comparison, blocks: list[Block]) -> Iterator[Block]:
    ranked = iter(rankings(result))
    for block in blocks:
        if not isinstance(block, Table):
            yield block
        elif _is_table(block, "against"):
            yield bars.with_intervals(replace(block, searchable=True), result.summary.comparisons)
        elif block.headings[1] == "side":
            yield bars.with_places(block, next(ranked))
        else:
            yield replace(block, title="By family of operator") if _is_table(block, "family") else block


def _is_table(block: Block, first_word: str) -> bool:
    return isinstance(block, Table) and block.headings[0].split(" ")[0] == first_word


def _runs(side: Side, median: float, unit: Unit, label: str) -> list[Block]:
    readings = list(readings_of(side.processes, side.subject.clocks))
    times = [reading.time for reading in readings if reading.phase in COUNTED]
    if not times:
        return []
    return [
        Charts([distribution([(f"{len(times):,} {label}", times)], unit), over_time(readings, median, unit)])
    ]


def _device(result: Measurement) -> list[Block]:
    medians = result.summary.device
    if medians is None:
        return []
    taken = [r for r in readings_of(result.processes, result.subject.clocks) if r.phase in COUNTED]
    charts = []
    for name, label in (("device", "on the device"), ("enqueue", "until the call returned")):
        times = [time for reading in taken if (time := getattr(reading, name)) is not None]
        if times and getattr(medians, name) is not None:
            walls = [reading.wall for reading in taken if reading.wall is not None] if medians.wall else []
            sides = [*([("wall time", walls)] if walls else []), (label, times)]
            charts.append(replace(distribution(sides, "ns"), title=f"{name.capitalize()} time"))
    return [Charts(charts)]


def _profile(result: Profile, blocks: list[Block]) -> list[Block]:
    summary = result.summary
    if not summary.operators or not summary.total:
        return blocks
    pictured: list[Block] = [timeline(result)]
    for block in blocks:
        if isinstance(block, Table):
            block = bars.operator_times(result, block) if _is_table(block, "node") else _with_shares(block)
        pictured.append(block)
    return pictured


def _with_shares(table: Table) -> Table:
    table = replace(table, title=f"By {table.headings[0].partition(' (')[0]}")
    if "share" not in table.headings:
        return table
    shares = [float(row[table.headings.index("share")].rstrip("%") or 0) for row in table.rows]
    return replace(table, marks=[Bar(0, min(1, share / 100), "old") for share in shares])


def _change(change: Change, sides: Sides, blocks: list[Block]) -> list[Block]:
    """The waterfall takes the place of the terminal's table."""
    times = (
        compared_times(sides) if change.pairs else [samples_of(sides.baseline), samples_of(sides.candidate)]
    )
    samples = list(zip((change.baseline, change.candidate), times, strict=False))
    spread = [distribution(samples, change.unit)] if times and all(times) else []
    pictured: list[Block] = [Charts([*spread, interval(change, sides)])]
    for block in blocks:
        is_operators = _is_table(block, "operator") or _is_table(block, "type")
        pictured.append(bars.waterfall(change) if is_operators else block)
    if change.explanation and change.operators:
        title = f"All operators ({len(change.operators):,}), before and after"
        pictured.append(Section(title, [bars.operator_changes(change)]))
    # The words come first where they are the answer's reason.
    reasons = {change.outlook, change.explanation and change.explanation.text}
    pictured.sort(key=lambda block: not (isinstance(block, Paragraph) and block.text in reasons))
    return pictured


def _bisection(result: Bisection, blocks: list[Block]) -> list[Block]:
    """Each comparison that the terminal gives as evidence gets its pictures."""
    for comparison in result.comparisons:
        change, sides = comparison.summary.comparisons[0], comparison.sides[0]
        told = transcript(draw_change, change)
        at = next((n for n in range(len(blocks)) if blocks[n : n + len(told)] == told), None)
        if at is not None:
            context = [block for block in told[1:2] if isinstance(block, Paragraph) and block.tone == "faint"]
            assert isinstance(told[0], Paragraph)
            evidence = [*context, *_change(change, sides, told[1 + len(context) :])]
            blocks = [*blocks[:at], Section(told[0].text, evidence, folded=False), *blocks[at + len(told) :]]
    several = len(result.searches) > 1
    charts = [
        over_revisions(result, search, search.workload if several else "Latency over revisions")
        for search in result.searches
    ]
    opening = int(several and isinstance(blocks[0], Table))
    rest = [Section("Each measured revision", [b]) if _is_table(b, "") else b for b in blocks[opening:]]
    return [*blocks[:opening], Charts(charts), *rest]


def _suite(suite: Suite, block: Block) -> Block:
    if isinstance(block, Section):
        return replace(block, blocks=[_suite(suite, inner) for inner in block.blocks])
    if not isinstance(block, Table):
        return block
    table, results = replace(block, searchable=True), list[Measurement | Comparison | None](suite.results)
    if check := suite.summary.check:
        places = {entry.name: entry.result for entry in check.entries}
        results = [None if (at := places[row[0]]) is None else suite.results[at] for row in table.rows]
        if check.against:
            changes = [r.summary.comparisons[0] if isinstance(r, Comparison) else None for r in results]
            return bars.with_intervals(table, changes)
    return bars.with_medians(table, [r.summary if isinstance(r, Measurement) else None for r in results])
