"""Which settings are best, how to use them, and how the others fared."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from truetick.catalog.metrics import LATENCY, metric_named
from truetick.catalog.settings import SETTINGS
from truetick.quantities import counted, first_few
from truetick.report.blocks import Block, Code, Findings, Paragraph, Report, Table
from truetick.report.numbers import Cell, Number, amount, format_change, interval_text
from truetick.report.parts import sides_of
from truetick.report.views.common.change import headline_cells
from truetick.report.views.common.metrics import accuracy_table, budget_lines, metric_cells
from truetick.report.views.common.shorthand import GAP, headline, in_terminal, notes
from truetick.report.views.common.wording import context_line, defaulted_sizes
from truetick.report.views.comparison import measured_details
from truetick.results.comparison import Change
from truetick.results.searches.tuning import Candidate, Tuned, Tuning

_MOST_NAMED = 4
#: In the table's order.
_STATUSES = {
    "best": "best",
    "tied": "tied",
    "undecided": "undecided",
    "behind": "behind",
    "other-precision": "other precision",
    "over-budget": "over budget",
    "outputs-differ": "outputs differ",
    "failed": "failed",
    "untried": "not tried",
}


def view(result: Tuning) -> Report:
    summary, winner = result.summary, result.winner
    subjects = [side.subject for _, side in sides_of(result)]
    context = context_line(*(subject for subject in subjects if winner and subject.label == winner.label))
    blocks = [*_answer(result), *budget_lines(summary.budgets), in_terminal(*notes([context]))]
    if winner and winner.comparison is not None:
        comparison = result.comparisons[winner.comparison]
        blocks += measured_details(comparison.summary.comparisons[0], comparison.sides[0])
    else:
        blocks += notes(defaulted_sizes(subjects[0]) if subjects else [])
    if summary.best:
        blocks += _usage(summary.best, summary.api)
    blocks += [*_offer(result), GAP, *_candidates(result), *notes(summary.notes), *_reasons(result)]
    return Report([*blocks, Findings(result.findings)], result.findings)


def _fresh(result: Tuning, candidate: Candidate) -> Change | None:
    place = candidate.comparison
    return None if place is None else result.comparisons[place].summary.comparisons[0]


def _sized(change: Change) -> tuple[str, str]:
    """The change, and its interval."""
    size, interval = metric_cells(change.headline) if change.headline else headline_cells(change)
    what = change.headline.label if change.headline else "mean latency" if change.basis == "mean" else LATENCY
    return (
        f"{what} {size}",
        f"({'exact' if interval == 'exact' else interval_text(interval, change.confidence)}).",
    )


def _answer(result: Tuning) -> Iterator[Block]:
    summary, winner = result.summary, result.winner
    name, first = summary.workload, summary.candidates[0]
    defaults, goal = first.label if first.settings else "the defaults", metric_named(summary.metric).label
    if winner is None:
        yield headline(f"No settings that were tried keep {name} within its budget.", "bad")
    elif summary.outcome == "unconfirmed":
        yield headline(f"The best so far for {name} is {winner.label}, but it is not confirmed.", "doubt")
        if change := _fresh(result, winner):
            yield Paragraph(
                f"A fresh comparison with {defaults} gave {' '.join(_sized(change))}", role="lead"
            )
        else:
            yield Paragraph(
                f"The race put its {goal} at {format_change(summary.ratio)} against {defaults}, which "
                "flatters a leader. Measure the gain with truetick compare.",
                role="lead",
            )
    elif change := _fresh(result, winner):
        size, sure = _sized(change)
        if summary.outcome == "improved":
            yield headline(f"Use {winner.label} for {name}: {size} against {defaults}", "good", sure)
        else:
            yield headline(f"Use {winner.label} to keep {name} within its budget: {size}", "strong", sure)
    else:
        contenders = [each for each in summary.candidates if each.status in ("tied", "undecided", "behind")]
        leaders = [(each, change) for each in contenders if (change := _fresh(result, each))]
        if result.interrupted or any(change.leading_verdict == "undecided" for _, change in leaders):
            yield headline(
                f"Undecided whether other settings improve {name}. Keep {defaults} for now.", "doubt"
            )
        else:
            yield headline(f"Keep {defaults} for {name}: no other settings were shown to improve its {goal}.")
        yield from (Paragraph(_not_kept(*leader), role="lead") for leader in leaders)
    if untried := sum(candidate.status == "untried" for candidate in summary.candidates):
        advice = "" if result.interrupted else " Raise --max-time."
        yield Paragraph(
            f"There was no time to try {counted(untried, 'candidate')}.{advice}", "doubt", role="lead"
        )


def _not_kept(candidate: Candidate, change: Change) -> str:
    found = {"same": "found a tie", "slower": "found it worse"}.get(change.leading_verdict, "was undecided")
    advice = " To be surer, raise --max-time." if change.leading_verdict == "undecided" else ""
    return (
        f"{candidate.label} led the race, but a fresh comparison {found}: {' '.join(_sized(change))}{advice}"
    )


def _usage(best: Tuned, api: list[str]) -> Iterator[Block]:
    ways = {"As flags:": [as_flags(best)], "In truetick.toml:": as_toml(best), "In Python:": api}
    for title, lines in ways.items():
        if any(lines):
            yield from (GAP, Paragraph(title, "strong"), Code(lines))


def as_flags(settings: Tuned) -> str:
    words = []
    for key, value in settings.items():
        table, _, name = key.partition(".")
        setting = SETTINGS.get(table)
        flag = setting.flag if setting else f"--{table}"
        if setting and setting.default is False:
            words += [flag] if value else []
        else:
            words += [flag, f"{name}={value}" if name not in ("", "*") and table != "with" else str(value)]
    return shlex.join(words)


def as_toml(settings: Tuned) -> list[str]:
    # TOML reads JSON's numbers, strings and lists.
    def written(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    lines, packages = [], []
    for key, value in settings.items():
        table, _, name = key.removesuffix(".*").partition(".")
        if table == "with":
            packages.append(value)
        else:
            entry = name if re.fullmatch(r"[\w-]*", name, re.ASCII) else written(name)
            lines.append(f"{table}{name and '.'}{entry} = {written(value)}")
    return lines + ([f"with = {written(packages)}"] if packages else [])


def _offer(result: Tuning) -> Iterator[Block]:
    if result.summary.offer is None:
        return
    candidate = result.summary.candidates[result.summary.offer]
    if change := _fresh(result, candidate):
        yield GAP
        yield Paragraph(
            f"If you can accept another precision, {candidate.label} gives {' '.join(_sized(change))}",
            "strong",
        )
        if change.outputs:
            yield Paragraph(
                f"{change.outputs.text} Check its accuracy on real inputs, with --input and --score."
            )
            yield from accuracy_table(change.outputs)
        yield from (GAP, Code([as_flags(candidate.settings)]))


def _candidates(result: Tuning) -> Iterator[Block]:
    summary = result.summary
    shown = {metric.name: metric for candidate in summary.candidates for metric in candidate.metrics}
    order = list(_STATUSES)
    rows = []
    for candidate in sorted(summary.candidates, key=lambda each: order.index(each.status)):
        own = {metric.name: amount(metric.value, metric.shown_unit) for metric in candidate.metrics}
        is_sized = candidate.ratio and candidate is not summary.candidates[0]
        row: list[Cell] = [candidate.label, _STATUSES[candidate.status]]
        row.append(Number(candidate.ratio or 1, format_change) if is_sized else "")
        rows.append([*row, *(own.get(name, "") for name in shown), Number(candidate.pairs)])
    labels = [metric.label for metric in shown.values()]
    optional = [
        shown[name].label for name in ("cpu", "throughput") if name in shown and name != summary.metric
    ]
    table = Table(["settings", "result", "change", *labels, "pairs"], rows, "ll" + "r" * (len(labels) + 2))
    yield replace(table, title="Candidates", optional=["pairs", *optional])
    tried = sum(candidate.status != "untried" for candidate in summary.candidates)
    yield from notes(
        [
            f"{counted(tried, 'candidate')} raced, and the search took {summary.seconds:.0f} s. The table "
            "has the race's rough figures, which flatter the leader."
        ]
    )


def _reasons(result: Tuning) -> Iterator[Block]:
    """Each once, with all the candidates that share it."""
    labels: dict[tuple[str, str], list[str]] = {}
    for place, candidate in enumerate(result.summary.candidates):
        outputs = candidate.outputs
        if candidate.reason:
            labels.setdefault(("Ruled out", candidate.reason), []).append(candidate.label)
        elif outputs and candidate.status == "other-precision" and place != result.summary.offer:
            labels.setdefault(("Set apart for its precision", outputs.text), []).append(candidate.label)
        elif outputs and outputs.status == "not-compared":
            labels.setdefault(("Not checked", outputs.text), []).append(candidate.label)
    for (what, reason), named in labels.items():
        yield from (GAP, Paragraph(f"{what}: {first_few(named, _MOST_NAMED)}."))
        yield from (Paragraph(line, "faint", indented=True) for line in reason.splitlines() if line.strip())
