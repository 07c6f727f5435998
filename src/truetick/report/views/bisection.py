"""Which change made it slower."""

from collections.abc import Iterator
from dataclasses import replace

from truetick.analysis.operators.explanation import is_clear
from truetick.quantities import counted, first_few, format_percent
from truetick.report.blocks import Block, Findings, Paragraph, Report, Section, Table
from truetick.report.charts import Charts, OverRevisions
from truetick.report.numbers import Cell, Estimated, Number, change_cells, format_change
from truetick.report.parts import levels_of
from truetick.report.views.common.change import evidence, gate_lines, tone_of, verdict
from truetick.report.views.common.generation import blamed_in_phases
from truetick.report.views.common.metrics import amounts, metric_cells
from truetick.report.views.common.shorthand import GAP, headline, in_terminal, next_step, notes, on_page
from truetick.report.views.common.wording import listed, more_in_json, not_measured, tally
from truetick.results.comparison import Change, Sides
from truetick.results.functions import is_address_range
from truetick.results.searches.bisection import Bisection, Culprit, Search, Stretch

_WORDS = {
    "found": "with a culprit",
    "gradual": "gradual",
    "undecided": "undecided",
    "none": "with no regression",
}
_MOST_NAMES = 8
#: An operator is named in the answer if its type has this much of the change.
_MAJOR = 0.25


def view(result: Bisection) -> Report:
    summary, searches = result.summary, result.searches
    what = f"releases of {summary.package}" if summary.package else "commits"
    scope = f"The range has {summary.revisions:,} {what}, {_range(result, summary.good, summary.bad)}."
    answer = [*(_answer(result, searches[0]) if len(searches) == 1 else _overview(result))]
    blocks = [
        *answer,
        *(line for s in searches for line in gate_lines(s.ends, f"{s.ends.candidate}: ")),
        Paragraph(scope, "faint", role="lead"),
        Charts([_chart(result, search) for search in searches]),
        *(block for search in searches for block in (GAP, *_search(result, search))),
        Findings([finding for finding in result.findings if finding.about is None]),
        *not_measured(result.failures),
        *(
            [next_step("read the change named above, then fix, revert or report it.")]
            if summary.culprits
            else []
        ),
        # The evidence is long, and has scrolled the answer out of sight.
        in_terminal(GAP, *answer),
    ]
    return Report(blocks, result.findings, tone_of(summary.outcome))


def _chart(result: Bisection, search: Search) -> OverRevisions:
    summary = result.summary
    levels = {summary.good: 1.0} | levels_of(result, search)
    found = (*summary.culprits, *summary.fixes)
    steps = {step.merge or step.bad: step for step in found if step.workload == search.workload}
    title = search.workload if result.searches[1:] else f"{_label(search).capitalize()} over revisions"
    caption = (
        f"The change in {_label(search)} from the good revision, for {len(levels):,} of "
        f"{summary.revisions:,} revisions, spaced evenly. The points are rough estimates. Each marked step "
        "was measured again."
    )
    fixes = [step.merge or step.bad for step in summary.fixes]
    return OverRevisions(levels, steps, fixes, search.ends.leading.threshold, title, caption)


def _search(result: Bisection, search: Search) -> list[Block]:
    summary, steps = result.summary, _steps(result, search)
    blocks: list[Block] = []
    if not steps:
        ends = [c.sides[0] for c in result.comparisons if c.summary.comparisons[0] == search.ends]
        blocks += _evidence(result, search.ends, ends[0] if ends else None, first=True)
        # Where no step is named, what was and was not measured may be why.
        subjects = (side.subject for sides in ends for side in (sides.baseline, sides.candidate))
        blocks += notes(dict.fromkeys(note for subject in subjects for note in subject.notes))
    elif not summary.scan and any((step.good, step.bad) != (summary.good, summary.bad) for step in steps):
        blocks.append(Paragraph(f"{search.workload}: {verdict(search.ends, named=False).text}"))
    if search.levels and (summary.scan or search.gradual):
        rows = [(_name(result, level.bad), Number(level.ratio, _size)) for level in search.levels]
        table = Table(["revision", f"rough change from {_name(result, summary.good)}"], rows, "lr")
        blocks.append(on_page(lambda: [Section("Each measured revision", [table])], otherwise=[table]))
    for step in steps:
        blocks += _commit(result, step)
        sides = result.comparisons[step.comparison].sides[0]
        blocks += _evidence(result, _change(result, step), sides, first=blocks == [GAP])
    explained = search.outcome == "found" and not search.gradual
    if explained and search.largest_step and len(search.levels) > len(steps):
        blocks += [GAP, *notes([f"No other part of the range adds more than {_size(search.largest_step)}."])]
    if search.skipped:
        blocks += [GAP, Paragraph(f"Skipped {counted(len(search.skipped), 'revision')}:", "warning")]
    for skip in search.skipped[:_MOST_NAMES]:
        see = f" See {skip.log}." if skip.log and skip.log not in skip.reason else ""
        blocks.append(Paragraph(f"{_name(result, skip.revision)}: {skip.reason}{see}", indented=True))
    return [*blocks, *more_in_json(search.skipped[_MOST_NAMES:])]


def _commit(result: Bisection, step: Culprit) -> Iterator[Block]:
    yield GAP
    if step.subject is not None:
        via = f" (merged by {_name(result, step.merge)})" if step.merge else ""
        among = f"One of {len(step.skipped) + 1:,} commits, {_range(result, step.good, step.bad)}"
        what = among if step.skipped else f"{_name(result, step.bad)} {step.subject}"
        yield Paragraph(what + via, "strong")
        yield Paragraph(first_few(step.files, _MOST_NAMES) or "No files differ.", "faint", indented=True)


def _evidence(result: Bisection, change: Change, sides: Sides | None, first: bool) -> Iterator[Block]:
    title = replace(verdict(change), role="body")
    words = [title, *evidence(change)]
    # A verdict that comes straight after the answer continues it, and so has no section of its own.
    if not sides or (first and len(result.searches) == 1 and change.verdict != "same"):
        yield from words
    else:
        yield on_page(lambda: [Section(title.text, [*evidence(change, sides)], folded=False)], words)
    yield Findings([finding for finding in result.findings if finding.about == change.title])


def _answer(result: Bisection, search: Search) -> list[Block]:
    """The headline is the first culprit, or else the first line."""
    suspects = sorted(search.suspects, key=lambda s: -abs(s.ratio - 1))
    readings = [f"{_range(result, s.good, s.bad)} measured {_size(s.ratio)}" for s in suspects]
    if search.finished:
        lines = [f"Undecided: {reading}, which may be noise. Raise --max-time." for reading in readings[:3]]
    else:
        so_far = "".join(f" So far, {reading}." for reading in readings[:1])
        lines = [f"The search is not finished.{so_far} Run the same command to resume."]
    if search.gradual:
        lines.append(_gradual(result, search, search.gradual))
    culprits = []
    for step in _steps(result, search):
        if step.skipped:
            names = first_few([_name(result, id) for id in (*step.skipped, step.bad)], _MOST_NAMES)
            count = len(step.skipped) + 1
            lines.append(f"Because revisions were skipped, any of these {count} may be the cause: {names}.")
        where = _range(result, step.good, step.bad)
        if step.subject is not None and not step.skipped:
            where = f'{_name(result, step.bad)} "{step.subject}"'
        size, blamed = _step_size(result, step), _blamed(_change(result, step))
        is_culprit = step in result.summary.culprits
        word = "Found" if is_culprit else "Better" if search.ends.metric else "Faster"
        culprits += [len(lines)] if is_culprit else []
        lines.append(f"{word}: {listed(where, size, blamed and f'in {blamed}')}")
    if search.outcome == "none":
        lines.append(_no_regression(result, search))
    elif search.outcome == "undecided" and search.finished and not search.suspects:
        lines.append(
            f"Undecided: the bad revision is {search.ends.leading.verdict}, but no single step was "
            "confirmed. Raise --max-time."
            if search.ends.leading_verdict == "slower"
            else "Undecided: the good and bad revisions were not shown to differ, so nothing was searched."
        )
    main = lines.pop(min(culprits, default=0))
    return [headline(main), *(Paragraph(line, "answer", role="lead") for line in lines)]


def _overview(result: Bisection) -> Iterator[Block]:
    searches, failures = result.searches, len(result.failures)
    outcomes = tally((search.outcome for search in searches), _WORDS, failures)
    yield headline(f"{counted(len(searches) + failures, 'workload')}: {outcomes}.")
    rows = [row for search in searches for row in _rows(result, search)]
    yield Table(["workload", "overall", "cause", "change", "operators"], rows, "lrrrl", role="lead")


def _gradual(result: Bisection, search: Search, slope: Stretch) -> str:
    rest = ", apart from the steps named here" if _steps(result, search) else ""
    bound = f" No single step adds more than {_size(search.largest_step)}." if search.largest_step else ""
    return (
        f"The {'change' if search.ends.metric else 'slowdown'} is gradual{rest}: "
        f"{_label(search)} about "
        f"{_size(slope.ratio)} from {_range(result, slope.good, slope.bad)}.{bound}"
    )


def _no_regression(result: Bisection, search: Search) -> str:
    summary = result.summary
    if summary.scan:
        measured, bound = len(search.levels) + 1, search.largest_step or 1
        is_rough = abs(bound - 1) > search.ends.leading.threshold
        caveat = f" A step of up to {_size(bound)} between them could have been missed." * is_rough
        return f"No regression among {measured:,} of the {summary.revisions:,} revisions.{caveat}"
    good, bad = _name(result, summary.good), _name(result, summary.bad)
    within = format_percent(search.ends.leading.threshold)
    ways = {"faster": "faster than", "better": "better than", "same": f"within {within} of"}
    how = ways.get(
        search.ends.leading.verdict, f"at most {within} {'worse' if search.ends.metric else 'slower'} than"
    )
    scan = "Use --scan to look for a regression that was later fixed."
    of = f" in {_label(search)}" if search.ends.metric else ""
    return f"No regression{of}: {bad} is {how} {good}. {scan}"


def _rows(result: Bisection, search: Search) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for step in _steps(result, search):
        is_range = result.summary.package or step.skipped
        cause = _range(result, step.good, step.bad) if is_range else _name(result, step.bad)
        rows.append([cause, _size_cell(step), _blamed(_change(result, step))])
    if search.gradual:
        rows.append(["gradual", Number(search.gradual.ratio, _size), ""])
    if not search.finished:
        rows.append(["not finished", "", ""])
    elif search.suspects or search.outcome == "undecided":
        rows.append(["undecided", "", ""])
    ends = search.ends
    overall = (
        _size_cell(ends.leading) if ends.leading_verdict in ("slower", "faster") else ends.leading.verdict
    )
    return [[search.workload, overall, *row] for row in rows or [["no regression", "", ""]]]


def _steps(result: Bisection, search: Search) -> list[Culprit]:
    steps = [*result.summary.culprits, *result.summary.fixes]
    return sorted((step for step in steps if step.workload == search.workload), key=lambda s: s.comparison)


def _change(result: Bisection, step: Culprit) -> Change:
    return result.comparisons[step.comparison].summary.comparisons[0]


def _blamed(change: Change) -> str:
    return _blamed_operators(change) or _blamed_functions(change)


def _blamed_functions(change: Change) -> str:
    """A stripped function goes by its library, which says more than its addresses."""
    rows = change.functions or ()
    stripped = {row.name: f"unnamed code of {row.module}" for row in rows if is_address_range(row.name)}
    names = change.sampling.blamed if change.sampling else []
    return " and ".join(dict.fromkeys(stripped.get(name, name) for name in names))


def _blamed_operators(change: Change) -> str:
    """The types of operator that clearly hold much of the change, with their change of kernel."""
    if change.phases:
        return blamed_in_phases(change)
    explanation = change.explanation
    if (
        change.metric
        or not explanation
        or (explanation.total.delta > 0) != (change.ratio > 1)
        or not explanation.total.delta
    ):
        return ""
    major = [r for r in explanation.types if is_clear(r) and r.delta / explanation.total.delta >= _MAJOR]
    return " and ".join(
        ", ".join(
            [row.type, *(f"{d.baseline} to {d.candidate}" for d in row.differences if d.what == "kernel")]
        )
        for row in major
    )


def _label(search: Search) -> str:
    return search.ends.headline.label if search.ends.headline else "latency"


def _step_size(result: Bisection, step: Culprit) -> str:
    metric = _change(result, step).headline
    if metric is None:
        return f"latency about {_size_cell(step)}"
    old, new = amounts(metric)
    return f"{metric.label} {old} -> {new} ({metric_cells(metric)[0]})"


def _name(result: Bisection, revision: str) -> str:
    return revision if result.summary.package else revision[:10]


def _range(result: Bisection, good: str, bad: str) -> str:
    return f"{_name(result, good)} to {_name(result, bad)}"


def _size(ratio: float) -> str:
    """Two digits, which is all that the search's own estimates are good for."""
    return format_change(1 + float(f"{ratio - 1:.2g}") if ratio > 2 else ratio)


def _size_cell(estimate: Estimated) -> Number:
    """With fewer digits still, where the interval supports no more."""
    exact = change_cells(estimate)[0]
    return Number(estimate.ratio, lambda ratio: min(_size(ratio), exact.format(ratio), key=len))
