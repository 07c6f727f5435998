"""The sentences and rows that every view of a gate or a check shares."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from truetick.report.views.scale import shared_scales
from truetick.report.views.wording import confidence_text, size_of_change
from truetick.results.clock import Unit
from truetick.results.comparison import Comparison
from truetick.results.document import Finding
from truetick.results.gate import Gate
from truetick.results.measurement import Measurement
from truetick.results.quantities import format_percent
from truetick.results.suite import Check, Entry, EntryOutcome, Suite

CHECK_HEADINGS = ("entry", "outcome", "before", "after", "change", "interval", "limit")
_ORDER = get_args(EntryOutcome)


def worst_first(check: Check) -> list[Entry]:
    def rank(entry: Entry) -> tuple[int, float]:
        return _ORDER.index(entry.outcome), -entry.gate.ratio if entry.gate else 0

    return sorted(check.entries, key=rank)


def check_headline(check: Check) -> str:
    counts = Counter(entry.outcome for entry in check.entries)
    tally = ", ".join(f"{counts[outcome]} {outcome}" for outcome in _ORDER if counts[outcome])
    if check.against is None:
        return f"{tally}, with no baseline. Add --against REVISION to test for regressions."
    if counts["regressed"]:
        lead = "Slower past the limit"
    elif counts["failed"]:
        lead = "The check failed"
    elif counts["undecided"] or counts["skipped"]:
        lead = "No regression was shown, but not every entry was decided"
    else:
        lead = "No entry is past its limit" if counts["passed"] else "There was nothing to compare"
    return f"{lead}: {tally}."


def check_notes(check: Check) -> list[str]:
    if check.against is None:
        return []
    base = f"{check.baseline}, its merge base with {check.against}"
    notes = [f"{check.candidate} against {base}; {check.seconds:.0f} s."]
    gates = [entry.gate for entry in check.entries if entry.gate]
    if gates and check.false_alarm_rate:
        confidence = confidence_text(gates[0].confidence)
        notes.append(
            f"The intervals are at {confidence}, so that the chance of any false regression in "
            f"the whole suite is under {format_percent(check.false_alarm_rate)}."
        )
    if any(entry.outcome in ("failed", "undecided") for entry in check.entries):
        notes.append(
            "Where advice names a flag such as --max-time, set its key (max_time) in the suite's file."
        )
    return notes


def gate_sentence(gate: Gate) -> str:
    size, interval = _size(gate)
    sure = f"{confidence_text(gate.confidence)} interval {interval}" if interval else "no interval"
    limit = f"the limit of {format_percent(gate.limit)}"
    opening = {"passed": f"Passed: under {limit}", "regressed": f"Regressed: past {limit}"}.get(
        gate.outcome, f"Undecided against {limit}"
    )
    return f"{opening} ({size}; {sure}). {gate.outlook or ''}".rstrip()


def entry_rows(suite: Suite, entries: Sequence[Entry]) -> list[list[str]]:
    """Under `CHECK_HEADINGS`."""
    medians = [_medians(None if e.result is None else suite.results[e.result]) for e in entries]
    scales = shared_scales((time, unit) for times, unit in medians for time in times if time is not None)
    rows = []
    for entry, (times, unit) in zip(entries, medians, strict=True):
        cells = ["" if time is None else scales[unit].for_row(time).time(time) for time in times]
        judged = [*_size(entry.gate), format_percent(entry.gate.limit)] if entry.gate else ["", "", ""]
        rows.append([entry.name, entry.outcome, *cells, *judged])
    return rows


def _medians(result: Measurement | Comparison | None) -> tuple[list[float | None], Unit]:
    """Before and after."""
    if isinstance(result, Comparison):
        change = result.summary.comparisons[0]
        return [change.baseline_median, change.candidate_median], change.unit
    return ([None, result.summary.median], result.summary.unit) if result else ([None, None], "ns")


def findings_once(findings: Sequence[Finding]) -> list[Finding]:
    """One of each code, naming its entries: a busy machine would otherwise fill the page."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.code, finding.severity), []).append(finding)
    merged = []
    for first, *rest in groups.values():
        others = dict.fromkeys(f.about for f in rest if f.about and f.about != first.about)
        message = f"{first.about}: {first.message}" if first.about else first.message
        likewise = f" Also in: {', '.join(others)}." if others else ""
        merged.append(Finding(first.code, first.severity, message + likewise))
    return merged


def _size(gate: Gate) -> tuple[str, str]:
    size, interval = size_of_change(gate.ratio, gate.low, gate.high, signed=True, least_decimals=1)
    return f"mean {size}" if gate.basis == "mean" else size, interval
