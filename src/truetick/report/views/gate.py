"""Gates and checks, in a terminal."""

from truetick.report.render.screen import Screen, without_empty_columns
from truetick.report.views.comparison import draw_change, draw_comparison
from truetick.report.views.gate_wording import (
    CHECK_HEADINGS,
    check_headline,
    check_notes,
    entry_rows,
    findings_once,
    gate_sentence,
    worst_first,
)
from truetick.results.comparison import Comparison
from truetick.results.suite import Check, Entry, Suite

_STYLES = {"failed": "bold red", "regressed": "bold red", "passed": "bold green", "measured": "bold"}
_IN_BETWEEN = "bold yellow"


def draw_gated_comparison(screen: Screen, result: Comparison) -> None:
    draw_comparison(screen, result)
    changes = result.summary.comparisons
    if any(change.gate for change in changes):
        screen.line()
    for change in changes:
        if change.gate:
            named = f"{change.title}: " if changes[1:] else ""
            screen.line(named + gate_sentence(change.gate), _STYLES.get(change.gate.outcome, _IN_BETWEEN))


def draw_check(screen: Screen, suite: Suite, check: Check) -> None:
    screen.line(check_headline(check), _STYLES.get(check.outcome, _IN_BETWEEN))
    screen.lines(check_notes(check), "dim")
    screen.line()
    entries = worst_first(check)
    rows = entry_rows(suite, entries)
    headings = [name if check.against or name != "after" else "median" for name in CHECK_HEADINGS]
    screen.table(*without_empty_columns(headings, rows, "lrrrrrr"))
    # One cause, such as a broken build, is told once.
    groups: dict[object, list[Entry]] = {}
    for entry in entries:
        if entry.outcome not in ("passed", "measured"):
            groups.setdefault((entry.reason, entry.worker) if entry.reason else entry.name, []).append(entry)
    for group in groups.values():
        _draw_details(screen, suite, group)
    screen.findings(findings_once(suite.findings))


def _draw_details(screen: Screen, suite: Suite, group: list[Entry]) -> None:
    entry, names = group[0], ", ".join(entry.name for entry in group)
    screen.line()
    where = f" (worker {entry.worker})" if entry.worker else ""
    screen.line(f"{names}: {entry.outcome}{where}", _STYLES.get(entry.outcome, _IN_BETWEEN))
    for line in (entry.reason or "").splitlines():
        screen.line(line, indent=2)
    if entry.gate:
        screen.line(gate_sentence(entry.gate))
    result = None if entry.result is None else suite.results[entry.result]
    if entry.outcome == "regressed" and isinstance(result, Comparison):
        draw_change(screen, result.summary.comparisons[0])
