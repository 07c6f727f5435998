"""Whether it changed, and why."""

from collections.abc import Iterator
from statistics import median

from msgspec.structs import replace

from truetick.analysis.compare.ranking import crosses_runtimes, rankings
from truetick.analysis.compare.scaling import scalings
from truetick.quantities import counted
from truetick.report.blocks import Block, Findings, Paragraph, Report, Section, Table
from truetick.report.numbers import Cell, Scale, interval_name
from truetick.report.parts import samples_of
from truetick.report.views.common.bars import with_intervals
from truetick.report.views.common.change import evidence, gate_lines, headline_cells, verdict
from truetick.report.views.common.generation import phase_metrics, setup_line, speeds_table
from truetick.report.views.common.metrics import metric_cells
from truetick.report.views.common.reach import method_notes
from truetick.report.views.common.scaling import scaling_blocks
from truetick.report.views.common.shorthand import GAP, headline, in_document, in_terminal, next_step, notes
from truetick.report.views.common.wording import defaulted_sizes, not_measured, tally
from truetick.report.views.ranking import ranking
from truetick.results.comparison import VERDICT_OF, Change, Comparison, Sides

_WORDS = {
    "slower": "slower",
    "worse": "worse",
    "faster": "faster",
    "better": "better",
    "same": "the same",
    "undecided": "undecided",
}
_MOST_UNFOLDED = 3
_NOTICEABLE = 1.05


def view(result: Comparison) -> Report:
    changes, ranked = result.summary.comparisons, rankings(result)
    several = len(changes) != 1 or bool(result.failures)
    # Where all the changes make one ranking, that has the answer.
    ranking_answers = several and len(ranked) == 1 and not any(change.metric for change in changes)
    blocks: list[Block] = []
    if changes[1:] and all(change.phases and not change.metric for change in changes):
        blocks += [_phases_summary(changes), GAP, speeds_table(changes), GAP]
    elif several and not ranking_answers:
        blocks += [
            _summary(result),
            *([GAP, _overview(changes)] if changes[1:] and (changes[0].metric or not ranked) else []),
            GAP,
        ]
    for entrants in ranked:
        blocks += [*ranking(entrants, "headline" if ranking_answers else "body"), GAP]
    for scaling in scalings(result):
        blocks += [*scaling_blocks(scaling), GAP]
    if not several:
        # The one verdict is the answer, and its ranking or scaling only adds to it.
        blocks = [*_changes(result, several), *blocks[-1:], *blocks[:-1]]
    else:
        blocks += _changes(result, several)
    blocks += [*not_measured(result.failures), *_gates(changes, several), *_next_steps(changes)]
    findings = [replace(f, about=None) for f in result.findings] if len(changes) == 1 else result.findings
    slower = several and not ranking_answers and any(change.leading_verdict == "slower" for change in changes)
    return Report(blocks, findings, "bad" if slower else None)


def change_details(change: Change, sides: Sides) -> Iterator[Block]:
    yield in_document(lambda: gate_lines(change))
    yield from measured_details(change, sides)


def measured_details(change: Change, sides: Sides) -> Iterator[Block]:
    yield from evidence(change, sides, with_operators=not crosses_runtimes(sides))
    subjects = sides.baseline.subject, sides.candidate.subject
    setups = [
        f"{s.subject.label}: {setup_line(s)}." for s in (sides.baseline, sides.candidate) if change.phases
    ]
    own = setups + [note for subject in subjects for note in (*defaulted_sizes(subject), *subject.notes)]
    if closing := notes(dict.fromkeys([*_waiting_notes(change, sides), *method_notes(change), *own])):
        yield from (GAP, *closing)


def _changes(result: Comparison, several: bool) -> list[Block]:
    """In a document, each of several is a section after the overview."""
    changes = result.summary.comparisons
    moved = [
        number for number, change in enumerate(changes) if change.leading_verdict in ("slower", "faster")
    ]
    unfolded = moved[:_MOST_UNFOLDED] if changes[1:] else [0]
    blocks: list[Block] = []
    sections = []
    for number, (change, sides) in enumerate(zip(changes, result.sides, strict=True)):
        title, details = verdict(change), list(change_details(change, sides))
        # What concerns all of them is said once, after the last.
        concerned = (change.title, None) if change is changes[-1] else (change.title,)
        findings = Findings([f for f in result.findings if f.about in concerned])
        blocks += [*([GAP] if number else []), title, *details, findings]
        sections.append(Section(title.text, details, number not in unfolded, role="appendix"))
    return [in_document(lambda: sections, otherwise=blocks)] if several else blocks


def _waiting_notes(change: Change, sides: Sides) -> list[str]:
    """Where the medians that were compared are not the times that a stopwatch would have read."""
    times = samples_of(sides.baseline), samples_of(sides.candidate)
    compared = change.baseline_median, change.candidate_median
    if not change.pairs or not all(times):
        return []
    read = [median(each) for each in times]
    if all(own is None or whole <= own * _NOTICEABLE for whole, own in zip(read, compared, strict=True)):
        return []
    old, new = map(Scale(compared[0] or 0, change.unit).alone, read)
    return [f"The medians above exclude waits for a busy CPU. Medians including those waits: {old} -> {new}."]


def _overview(changes: list[Change]) -> Table:
    rows = [
        (
            change.title,
            change.leading.verdict,
            *_leading_cells(change),
            ", ".join(metric.label for metric in change.metrics or () if metric.notable),
        )
        for change in changes
    ]
    headings = [
        "candidate",
        "verdict",
        _label(changes[0]),
        interval_name(changes[0].confidence),
        "also worse",
    ]
    return with_intervals(Table(headings, rows, "lrrrl", searchable=True).without_empty_columns(), changes)


def _leading_cells(change: Change) -> tuple[Cell, Cell]:
    return metric_cells(change.headline) if change.headline else headline_cells(change)


def _label(change: Change) -> str:
    return change.headline.label if change.headline else "latency"


def _phases_summary(changes: list[Change]) -> Paragraph:
    verdicts: dict[str, list[str]] = {}
    for phase, metric in (each for change in changes for each in phase_metrics(change)):
        verdicts.setdefault(phase.phase, []).append(VERDICT_OF[metric.verdict])
    tallies = " ".join(f"{phase.capitalize()}: {tally(own, _WORDS, 0)}." for phase, own in verdicts.items())
    return headline(f"{counted(len(changes), 'comparison')}. {tallies}")


def _summary(result: Comparison) -> Paragraph:
    changes, failures = result.summary.comparisons, len(result.failures)
    verdicts = tally((change.leading.verdict for change in changes), _WORDS, failures)
    sentence = f"{counted(len(changes) + failures, 'comparison')}: {verdicts or 'none finished'}."
    if slower := [change for change in changes if change.leading_verdict == "slower"]:
        worst = max(slower, key=lambda change: abs(change.leading.ratio - 1))
        sentence += f" The worst is {worst.title}: {_label(worst)} {_leading_cells(worst)[0]}."
    if also := sum(any(metric.notable for metric in change.metrics or ()) for change in changes):
        sentence += f" In {also:,}, another metric got worse."
    return headline(sentence)


def _next_steps(changes: list[Change]) -> Iterator[Block]:
    verdicts = {change.leading_verdict for change in changes}
    if any(change.outputs and change.outputs.status == "differ" for change in changes):
        yield next_step("check the accuracy on your own data, because the outputs differ.")
    elif "slower" in verdicts:
        yield next_step(
            "if commits or releases lie between the two sides, find the cause with truetick bisect."
        )
    elif "undecided" in verdicts:
        yield next_step("measure again for longer (--max-time), or on a quieter machine.")
    elif changes:
        yield next_step("guard against later slowdowns with --fail-above, or with truetick check in CI.")


def _gates(changes: list[Change], several: bool) -> Iterator[Block]:
    """A document has each gate with its change, and repeats at its top only those that did not pass."""
    if any(change.outcome for change in changes):
        yield GAP
    for change in changes:
        for line in gate_lines(change, f"{change.title}: " if changes[1:] else ""):
            yield line if several and line.tone != "good" else in_terminal(line)
