"""What became of each entry of a check."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import get_args

from msgspec import structs

from truetick.quantities import Unit, counted, first_few, format_percent
from truetick.report.blocks import Block, Findings, Paragraph, Report, Section, Table
from truetick.report.numbers import Cell, Number, confidence_text, shared_scales
from truetick.report.views.common.bars import lengths, with_intervals
from truetick.report.views.common.change import (
    evidence,
    gate_cells,
    gate_figures,
    gate_lines,
    tone_of,
    verdict,
)
from truetick.report.views.common.metrics import amounts, budget_lines
from truetick.report.views.common.shorthand import GAP, headline, in_document, next_step, notes, on_page
from truetick.report.views.common.wording import more_in_json
from truetick.report.views.comparison import measured_details
from truetick.report.views.measurement import latency_details, latency_headline
from truetick.results.comparison import Change, Comparison
from truetick.results.document import Finding
from truetick.results.measurement import Measurement
from truetick.results.suite import Check, Entry, EntryOutcome, Suite

_ORDER = get_args(EntryOutcome)
_FINE = ("passed", "measured")
_OPEN = ("undecided", "skipped")
_MOST_PASSED_ROWS = 8
#: Of the entries that were not decided. A page and the JSON have them all.
_MOST_OPEN_ROWS = 5
_MOST_NAMED = 8
_FIND_THE_CAUSE = "find the commit behind a regression with truetick bisect."


def check_view(suite: Suite, check: Check, explained: Sequence[Entry] = ()) -> Report:
    """Entries that are `explained` elsewhere get only their row."""
    entries = sorted(check.entries, key=lambda e: (_ORDER.index(e.outcome), -e.gate.ratio if e.gate else 0))
    findings = _findings_once(suite.findings)
    left_open = [entry for entry in entries if entry.outcome in _OPEN]
    is_flooded = len(left_open) > 2 * _MOST_OPEN_ROWS
    unlisted = left_open[_MOST_OPEN_ROWS:] if is_flooded else []
    listed = [entry for entry in entries if entry not in unlisted]
    troubled = [e for e in listed if e.outcome not in _FINE and not (is_flooded and e.outcome in _OPEN)]
    troubled = [entry for entry in troubled if entry not in explained]
    compared, rest = bool(check.against), [entry for entry in entries if entry not in troubled]
    blocks = [
        headline(_headline(check), "bad" if _decided_nothing(check) else tone_of(check.outcome)),
        *_next_steps(check, left_open),
        *notes(_notes(check) if compared else ()),
        GAP,
        on_page(
            lambda: [_overview(suite, entries, compared)],
            [_overview(suite, listed, compared), *more_in_json(unlisted)],
        ),
        *notes(_thin_medians(suite, entries)),
        in_document(lambda: [_section(suite, entry) for entry in troubled], [*causes(suite, troubled)]),
        *([next_step(_FIND_THE_CAUSE)] if any(e.outcome == "regressed" for e in entries) else []),
        # Worth having on a page, but not in a comment.
        on_page(lambda: [_section(suite, entry) for entry in rest]),
        Findings(findings),
    ]
    return Report(blocks, findings, name="check")


def _headline(check: Check) -> str:
    counts = Counter(entry.outcome for entry in check.entries)
    tally = ", ".join(f"{counts[outcome]} {outcome}" for outcome in _ORDER if counts[outcome])
    if check.against is None and counts["regressed"]:
        return f"FAIL: a budget is broken ({tally})."
    if check.against is None:
        return f"{tally}, with no baseline. Add --against REVISION to test for regressions."
    if counts["regressed"]:
        lead = (
            "FAIL: a regression exceeds its limit or budget"
            if _breaks_a_budget(check)
            else "FAIL: a regression exceeds its limit"
        )
    elif counts["failed"]:
        lead = "FAIL: not every entry could be measured"
    elif _decided_nothing(check):
        lead = "Nothing was decided, so this check says nothing about regressions"
    elif counts["undecided"] or counts["skipped"]:
        lead = "No regression was shown, but not every entry was decided"
    else:
        lead = "PASS: no entry exceeds its limit" if counts["passed"] else "There was nothing to compare"
    return f"{lead} ({tally})."


def _breaks_a_budget(check: Check) -> bool:
    return any(e.outcome == "regressed" and e.gate and e.gate.outcome != "regressed" for e in check.entries)


def _decided_nothing(check: Check) -> bool:
    return (
        bool(check.against) and check.outcome in _OPEN and all(e.outcome != "passed" for e in check.entries)
    )


def _next_steps(check: Check, left_open: Sequence[Entry]) -> Iterator[Block]:
    if not check.against or not (_decided_nothing(check) or len(left_open) > 2 * _MOST_OPEN_ROWS):
        return
    advice = (
        f"Give the check more time, or fewer entries with --only: {counted(len(left_open), 'entry')} may "
        "hide a regression. With --strict, such a check exits with status 4."
    )
    yield Paragraph(advice, "warning", role="lead")
    if len(left_open) > 2 * _MOST_OPEN_ROWS and (gate := left_open[0].gate):
        yield Paragraph(f"{left_open[0].name}: {gate_figures(gate)}", role="lead")


def _thin_medians(suite: Suite, entries: Sequence[Entry]) -> Iterator[str]:
    results = [(entry.name, _result(suite, entry)) for entry in entries]
    thin = [
        f"{name} ({counted(result.summary.count, 'sample')})"
        for name, result in results
        if isinstance(result, Measurement) and result.summary.low is None
    ]
    if thin:
        yield f"Raise max_time or runs in truetick.toml. Too few samples for an interval: {_some(thin)}."


def _some(names: Sequence[str]) -> str:
    return first_few(names, _MOST_NAMED)


def _notes(check: Check) -> Iterator[str]:
    base = f"{check.baseline} (the merge base with {check.against})"
    yield f"Compared {check.candidate} with {base} in {check.seconds:.0f} s."
    gates = [entry.gate for entry in check.entries if entry.gate]
    if gates and check.false_alarm_rate:
        yield (
            f"Each interval has {confidence_text(gates[0].confidence)} confidence, which keeps the chance "
            f"of a false alarm in the whole check under {format_percent(check.false_alarm_rate)}."
        )
    advice = (entry.reason or (entry.gate and entry.gate.outlook) or "" for entry in check.entries)
    if any(re.search(r"--(?!total-time)\w", text) for text in advice):
        yield "Set the options named below in truetick.toml: for example, --max-time is max_time there."


def _overview(suite: Suite, entries: Sequence[Entry], compared: bool) -> Block:
    results = [_result(suite, entry) for entry in entries]
    medians = [_medians(result) for result in results]
    scales = shared_scales((time, unit) for times, unit in medians for time in times if time is not None)
    rows: list[list[Cell]] = []
    for entry, (times, unit) in zip(entries, medians, strict=True):
        cells: list[Cell] = ["" if t is None else Number(t, scales[unit].for_row(t).time) for t in times]
        gate = entry.gate
        # The figures are those of the metric that the outcome rests on.
        metrics = change.metrics or () if gate and (change := _change(_result(suite, entry))) else ()
        for metric in (metric for metric in metrics if gate and metric.name == gate.metric):
            cells = [*amounts(metric)]
        judged: list[Cell] = [*gate_cells(gate), Number(gate.limit, format_percent)] if gate else ["", "", ""]
        rows.append([entry.name, _outcome(entry, _change(_result(suite, entry))), *cells, *judged])
    after = "after" if compared else "median"
    headings = ["entry", "outcome", "before", after, "change", "interval", "limit"]
    whole = Table(headings, rows, "lrrrrrr", searchable=True).without_empty_columns()
    if not compared:
        return replace(whole, marks=lengths([row[3] for row in rows]) if len(scales) == 1 else ())

    def table(part: slice) -> Table:
        return with_intervals(replace(whole, rows=whole.rows[part]), [_change(r) for r in results[part]])

    passed = sum(entry.outcome == "passed" for entry in entries)
    if passed <= _MOST_PASSED_ROWS:
        return table(slice(None))
    rest = [table(slice(-passed))] if rows[:-passed] else []
    return in_document(lambda: [*rest, Section(f"{passed:,} passed", [table(slice(-passed, None))])], [whole])


def _outcome(entry: Entry, change: Change | None) -> str:
    """It names what failed where the row's own figures did not."""
    if not change or (entry.gate and entry.gate.outcome == "regressed"):
        return entry.outcome
    broken = [budget.label for budget in change.budgets or () if budget.outcome == "regressed"]
    return f"{entry.outcome} ({', '.join(broken)})" if broken else entry.outcome


def causes(suite: Suite, entries: Sequence[Entry]) -> Iterator[Block]:
    """One cause, such as a broken build, is told once."""
    groups: dict[object, list[Entry]] = {}
    for entry in entries:
        groups.setdefault((entry.reason, entry.worker) if entry.reason else entry.name, []).append(entry)
    for group in groups.values():
        entry = group[0]
        change = _change(_result(suite, entry))
        yield from (GAP, Paragraph(_title(group), tone_of(entry.outcome)), *_judgement(entry, change))
        if isinstance(result := _result(suite, entry), Measurement):
            yield from budget_lines(result.summary.budgets or ())
        if entry.outcome == "regressed" and change:
            yield from evidence(_without_outlook(change))


def _section(suite: Suite, entry: Entry) -> Section:
    result = _result(suite, entry)
    blocks = _judgement(entry, _change(result))
    if isinstance(result, Comparison):
        blocks += measured_details(_without_outlook(result.summary.comparisons[0]), result.sides[0])
    elif result:
        blocks += [Paragraph(latency_headline(result).text, role="lead"), *latency_details(result)]
    return Section(_title([entry]), blocks, folded=entry.outcome not in ("failed", "regressed"))


def _judgement(entry: Entry, change: Change | None) -> list[Block]:
    """The gate's figures, and the verdict only where that is about another figure."""
    gate, lines = entry.gate, []
    if gate:
        figures = gate_figures(gate)
        lines.append(figures[0].upper() + figures[1:])
    others = (
        [line for line in gate_lines(change) if not (gate and gate_figures(gate) in line.text)]
        if change
        else []
    )
    if change and not (
        gate and (gate.ratio == change.leading.ratio or change.leading_verdict == "undecided")
    ):
        lines.append(verdict(change).text)
    return [*_reason(entry), *(Paragraph(line, role="lead") for line in lines), *others]


def _without_outlook(change: Change) -> Change:
    """In a check, only the gate's advice bears on the outcome."""
    return structs.replace(change, outlook=None) if change.gate else change


def _title(group: Sequence[Entry]) -> str:
    where = f" (worker {group[0].worker})" if group[0].worker else ""
    # The table has said "undecided", and the lines below the title say why.
    outcome = "" if group[0].outcome == "undecided" else f": {group[0].outcome}"
    return f"{_some([entry.name for entry in group])}{outcome}{where}"


def _reason(entry: Entry) -> list[Block]:
    return [Paragraph(line, indented=True, role="lead") for line in (entry.reason or "").splitlines()]


def _result(suite: Suite, entry: Entry) -> Measurement | Comparison | None:
    return None if entry.result is None else suite.results[entry.result]


def _change(result: Measurement | Comparison | None) -> Change | None:
    return result.summary.comparisons[0] if isinstance(result, Comparison) else None


def _medians(result: Measurement | Comparison | None) -> tuple[list[float | None], Unit]:
    """Before and after."""
    if isinstance(result, Comparison):
        change = result.summary.comparisons[0]
        return [change.baseline_median, change.candidate_median], change.unit
    return ([None, result.summary.median], result.summary.unit) if result else ([None, None], "ns")


def _findings_once(findings: Sequence[Finding]) -> list[Finding]:
    """One of each code, naming its entries: a busy machine would otherwise fill the page."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.code, finding.severity), []).append(finding)
    merged = []
    for first, *rest in groups.values():
        others = dict.fromkeys(f.about for f in rest if f.about and f.about != first.about)
        message = f"{first.about}: {first.message}" if first.about else first.message
        likewise = f" The same applies to {_some(list(others))}." if others else ""
        merged.append(Finding(first.code, first.severity, message + likewise))
    return merged
