"""Puts what the terminal says of a result in a report's order: the answer, the findings, the evidence."""

from collections.abc import Callable
from dataclasses import replace as changed
from itertools import takewhile

from msgspec.structs import replace

from truetick.report.blocks import Block, Findings, Outline, Paragraph, Section, Table, Tone
from truetick.report.render.terminal import print_result
from truetick.report.render.transcript import transcript
from truetick.report.views.comparison import draw_overview
from truetick.report.views.gate_wording import findings_once, worst_first
from truetick.report.views.measurement import draw_failures
from truetick.report.views.wording import comparisons_sentence, measurements_sentence, searches_sentence
from truetick.results.bisection import Bisection
from truetick.results.comparison import Comparison, ComparisonSummary
from truetick.results.document import Document, Finding
from truetick.results.measurement import Measurement
from truetick.results.quantities import counted, first_few
from truetick.results.suite import Check, Entry, Suite

#: Takes a result, or a part of one, and the blocks that tell of it. Returns them with pictures.
Illustrate = Callable[[Document, list[Block]], list[Block]]

_MOST_FINDINGS = 4
_MOST_UNFOLDED = 3
_MOST_NAMED = 3
_MOST_PASSED_ROWS = 8
_FINE = ("passed", "measured")
_SEVERITIES = ("error", "warning", "info")
_BISECTION_TONES: dict[str, Tone] = {"found": "bad", "gradual": "bad", "undecided": "doubt", "none": "strong"}


def outline(result: Document, illustrate: Illustrate = lambda _, blocks: blocks) -> Outline:
    headline, blocks, parts = _told(result, illustrate)
    context, rest = _split_context(blocks)
    cut_short = _said(result)[-1:] if result.interrupted else []
    return Outline(headline, [*context, *cut_short, *_findings(result), *illustrate(result, rest), *parts])


def _split_context(blocks: list[Block]) -> tuple[list[Block], list[Block]]:
    """The faint lines under the headline stay with it, and so does the rest of its answer."""
    context = list(
        takewhile(lambda b: isinstance(b, Paragraph) and b.tone not in ("plain", "strong"), blocks)
    )
    return context, blocks[len(context) :]


def _said(result: Document) -> list[Block]:
    return transcript(lambda screen: print_result(result, screen))


def _told(result: Document, illustrate: Illustrate) -> tuple[Paragraph, list[Block], list[Section]]:
    """The headline, the rest without the findings, and a section for each part."""
    said = _said(result)[: -1 if result.interrupted else None]
    blocks: list[Block] = [
        block
        for block, following in zip(said, [*said[1:], None], strict=False)
        # A suite puts a workload's name over its findings.
        if not isinstance(block, Findings)
        and not (isinstance(result, Suite) and _has_tone(block, "strong") and isinstance(following, Findings))
    ]
    if isinstance(result, Bisection):
        return *_bisection(result, blocks), []
    if isinstance(result, Suite) and result.summary.check:
        return _check(result, result.summary.check, blocks, illustrate)
    if isinstance(result, Suite):
        return _suite(result, blocks, illustrate)
    if isinstance(result, Comparison) and (len(result.summary.comparisons) != 1 or result.failures):
        return _comparisons(result, blocks, illustrate)
    headline, *rest = blocks
    assert isinstance(headline, Paragraph)
    if isinstance(result, Comparison) and result.summary.comparisons[0].gate:
        rest.insert(0, rest.pop())
    return headline, rest, []


def _bisection(result: Bisection, blocks: list[Block]) -> tuple[Paragraph, list[Block]]:
    """The terminal has the answer last: in bold for one workload, and as a table for several."""
    tone = _BISECTION_TONES[result.summary.outcome]
    answer = list(takewhile(lambda block: _has_tone(block, "strong"), reversed(blocks)))[::-1]
    lines = [block.text for block in answer if isinstance(block, Paragraph)]
    if len(result.searches) == 1 and lines:
        main = next((line for line in lines if line.startswith("Found")), lines[0])
        others = [Paragraph(line, "answer") for line in lines if line is not main]
        return Paragraph(main, tone), [blocks[0], *others, *blocks[1 : -len(answer)]]
    sentence = Paragraph(searches_sentence(result), "strong")
    context, *rest = (block for block in blocks if block != sentence)
    return changed(sentence, tone=tone), [context, *rest[-1:], *rest[:-1]]


def _comparisons(
    result: Comparison, blocks: list[Block], illustrate: Illustrate
) -> tuple[Paragraph, list[Block], list[Section]]:
    changes = result.summary.comparisons
    headline = Paragraph(comparisons_sentence(changes, len(result.failures)), "strong")
    overview = [block for block in transcript(draw_overview, result) if block != headline]
    answers = [block for block in overview if isinstance(block, Paragraph) and block.tone == "strong"]
    if len(answers) == 1:  # A ranking's own.
        headline = answers[0]
        overview.remove(headline)
    elif any(change.verdict == "slower" for change in changes):
        headline = changed(headline, tone="bad")
    gates = blocks[len(blocks) - sum(bool(change.gate) for change in changes) :]
    parts = [
        Comparison(summary=ComparisonSummary([change]), sides=[sides])
        for change, sides in zip(changes, result.sides, strict=True)
    ]
    moved = [part for part in parts if part.summary.comparisons[0].verdict in ("slower", "faster")]
    unfolded = {id(part) for part in (parts if len(parts) == 1 else moved[:_MOST_UNFOLDED])}
    return (
        headline,
        [
            *(line for line in gates if not _has_tone(line, "good")),
            *overview,
            *transcript(draw_failures, result.failures),
        ],
        [_section(part, illustrate, id(part) not in unfolded) for part in parts],
    )


def _suite(
    suite: Suite, blocks: list[Block], illustrate: Illustrate
) -> tuple[Paragraph, list[Block], list[Section]]:
    measurements = [result for result in suite.results if isinstance(result, Measurement)]
    headline = Paragraph(measurements_sentence(measurements, len(suite.failures)), "strong")
    blocks = [block for block in blocks if block != headline]
    return headline, blocks, [_section(result, illustrate, True) for result in measurements]


def _check(
    suite: Suite, check: Check, blocks: list[Block], illustrate: Illustrate
) -> tuple[Paragraph, list[Block], list[Section]]:
    """The terminal's opening and table. What it says of each entry is told in sections instead."""
    at, table = next((at, block) for at, block in enumerate(blocks) if isinstance(block, Table))
    headline, *opening = blocks[:at]
    assert isinstance(headline, Paragraph)
    entries = worst_first(check)
    passed = sum(entry.outcome == "passed" for entry in entries)
    tables: list[Block] = [table]
    if passed > _MOST_PASSED_ROWS:
        rest = [changed(table, rows=table.rows[:-passed])] if table.rows[:-passed] else []
        tables = [*rest, Section(f"{passed:,} passed", [changed(table, rows=table.rows[-passed:])])]
    return headline, [*opening, *tables], [_entry(suite, entry, illustrate) for entry in entries]


def _entry(suite: Suite, entry: Entry, illustrate: Illustrate) -> Section:
    blocks: list[Block] = [Paragraph(line, indented=True) for line in (entry.reason or "").splitlines()]
    if entry.result is not None:
        told = _section(suite.results[entry.result], illustrate, False)
        blocks += [Paragraph(told.title), *told.blocks]
    title = f"{entry.name}: {entry.outcome}" + (f" (worker {entry.worker})" if entry.worker else "")
    return Section(title, blocks, entry.outcome not in ("failed", "regressed"), entry.outcome in _FINE)


def _section(part: Document, illustrate: Illustrate, folded: bool) -> Section:
    headline, blocks, _ = _told(part, illustrate)
    if isinstance(part, Comparison):  # The whole has the ranking.
        ranking = transcript(draw_overview, part)
        blocks = [block for block in blocks if block not in ranking]
    context, rest = _split_context(blocks)
    return Section(headline.text, [*context, *illustrate(part, rest)], folded)


def _findings(result: Document) -> list[Block]:
    """Worst first. One that several workloads share is given once."""
    findings = list(result.findings)
    if isinstance(result, Suite) and result.summary.check:
        findings = findings_once(findings)
    elif isinstance(result, Suite):
        measured = (part for part in result.results if isinstance(part, Measurement))
        findings += [replace(f, about=part.subject.label) for part in measured for f in part.findings]
    alone = isinstance(result, Comparison) and len(result.summary.comparisons) == 1
    subjects: dict[Finding, list[str]] = {}
    for finding in dict.fromkeys(findings):
        names = subjects.setdefault(replace(finding, about=None), [])
        names += [finding.about] if finding.about and not alone else []
    merged = [
        replace(finding, about=first_few(names, _MOST_NAMED) or None) for finding, names in subjects.items()
    ]
    merged.sort(key=lambda finding: _SEVERITIES.index(finding.severity))
    if len(merged) <= _MOST_FINDINGS + 1:
        return [Findings(merged)] if merged else []
    rest = merged[_MOST_FINDINGS:]
    codes = ", ".join(dict.fromkeys(finding.code for finding in rest))
    more = Section(f"{counted(len(rest), 'more finding')}: {codes}", [Findings(rest)])
    return [Findings(merged[:_MOST_FINDINGS]), more]


def _has_tone(block: Block, tone: Tone) -> bool:
    return isinstance(block, Paragraph) and block.tone == tone
