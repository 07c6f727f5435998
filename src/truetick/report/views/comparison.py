"""A comparison, in a terminal."""

from statistics import median

from truetick.analysis.compare.ranking import crosses_runtimes
from truetick.analysis.operators.explanation import is_clear
from truetick.report.readings import samples_of
from truetick.report.render.screen import Screen
from truetick.report.views.measurement import draw_failures
from truetick.report.views.operator_rows import figures, operator_rows
from truetick.report.views.ranking import draw_rankings
from truetick.report.views.wording import (
    comparisons_sentence,
    defaulted_sizes,
    difference_text,
    evidence_sentence,
    interval_name,
    operator_differences,
    size_of_change,
    verdict_sentence,
)
from truetick.results.comparison import Change, Comparison, OperatorChange, Sides
from truetick.results.quantities import counted, format_time

_STYLES = {"slower": "bold red", "faster": "bold green", "same": "bold", "undecided": "bold yellow"}
_MOST_DIFFERENCES = 4
_MOST_MESSAGES = 3
_NOTICEABLE = 1.05


def draw_comparison(screen: Screen, result: Comparison) -> None:
    changes = result.summary.comparisons
    for number, (change, sides) in enumerate(zip(changes, result.sides, strict=False)):
        if number:
            screen.line()
        draw_change(screen, change, with_operators=not crosses_runtimes(sides))
        subjects = sides.baseline.subject, sides.candidate.subject
        notes = [note for subject in subjects for note in (*defaulted_sizes(subject), *subject.notes)]
        screen.lines(dict.fromkeys([*_waiting_notes(change, sides), *notes]), "dim")
        screen.findings([f for f in result.findings if f.about in (None, change.title)])
    draw_overview(screen, result)
    draw_failures(screen, result.failures)


def _waiting_notes(change: Change, sides: Sides) -> list[str]:
    """Where the medians that were compared are not the times that a stopwatch would have read."""
    times = samples_of(sides.baseline), samples_of(sides.candidate)
    compared = change.baseline_median, change.candidate_median
    if not change.pairs or not all(times):
        return []
    read = [median(each) for each in times]
    if all(own is None or whole <= own * _NOTICEABLE for whole, own in zip(read, compared, strict=True)):
        return []
    old, new = (format_time(time, change.unit) for time in read)
    return [f"The medians leave out time spent waiting for a core. With it, they were {old} -> {new}."]


def draw_overview(screen: Screen, result: Comparison) -> None:
    """A ranking where the sides are runtimes, or else a row for each of several changes."""
    changes = result.summary.comparisons
    if draw_rankings(screen, result) or len(changes) < 2:
        return
    rows = [
        [change.title, change.verdict, *size_of_change(change.ratio, change.low, change.high, signed=True)]
        for change in changes
    ]
    screen.line()
    headings = ["against its baseline", "verdict", "change", interval_name(changes[0].confidence)]
    screen.table(headings, rows, "lrrr")
    screen.line(comparisons_sentence(changes, len(result.failures)), "bold")


def draw_change(screen: Screen, change: Change, with_operators: bool = True) -> None:
    sentence = verdict_sentence(change)
    screen.line(
        sentence if change.title == change.candidate else f"{change.workload}: {sentence}",
        _STYLES[change.verdict],
    )
    if evidence := evidence_sentence(change):
        screen.line(evidence, "dim")
    if change.outlook:
        screen.line(change.outlook)
    if change.explanation and change.verdict in ("slower", "faster"):
        screen.line()
        screen.line(change.explanation.text)
        if with_operators:
            _draw_operators(screen, change)
        screen.line()
    # A difference in outputs has a finding, which says the same and more.
    if change.outputs and change.outputs.status != "differ":
        screen.line(change.outputs.text)
    labels = f"{change.baseline} {change.candidate}"
    others = [d for d in change.differences if f"{d.what}=={d.candidate}" not in labels]
    if others:
        more = f", and {len(others) - _MOST_DIFFERENCES} more" if others[_MOST_DIFFERENCES:] else ""
        screen.line(
            f"The sides also differ in {', '.join(map(difference_text, others[:_MOST_DIFFERENCES]))}{more}."
        )
    for side, label in (("candidate", change.candidate), ("baseline", change.baseline)):
        messages = [message for message in change.logs if message.side == side]
        if messages:
            screen.line(f"Only {label} printed:")
        for message in messages[:_MOST_MESSAGES]:
            screen.line(message.text + (f" ({message.count:,} times)" if message.count > 1 else ""), "dim", 2)
        if messages[_MOST_MESSAGES:]:
            screen.line(f"and {len(messages) - _MOST_MESSAGES} more, listed by --json", "dim", 2)


def _draw_operators(screen: Screen, change: Change) -> None:
    explanation = change.explanation
    assert explanation
    what, shown, rest, scale = operator_rows(change, explanation)
    total, by_type = explanation.total, what == "type"
    rows = [
        [row.name, _node_count(row) if by_type else row.type, *figures(row, scale)]
        for row in [*shown, *rest, total]
    ]
    headings = [f"{what} ({scale.name})", "" if by_type else "type"]
    screen.table(
        [*headings, "before", "after", "change", "95% interval"], rows, "llrrrr", dim_from=len(shown)
    )
    for row in shown:
        if phrases := operator_differences(row):
            screen.line(f"{row.name}: {'; '.join(phrases)}", indent=2)
    if change.pairs and change.baseline_median and total.baseline:
        actual = change.baseline_median * (change.ratio - 1)
        if abs(total.delta - actual) > abs(actual) / 2 and is_clear(total):
            screen.line(
                f"Without the profiler, the change is {scale.number(actual, True)} {scale.name}.", "dim", 2
            )


def _node_count(row: OperatorChange) -> str:
    count = max(len(row.baseline_nodes), len(row.candidate_nodes))
    return counted(count, "node") if count else ""
