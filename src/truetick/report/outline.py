"""Puts what the terminal says of a result in a report's order: the answer, the findings, the evidence."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from msgspec.structs import replace

from truetick.report.blocks import Block, Findings, Outline, Paragraph, Section, Table, Tone
from truetick.report.measurement import draw_failures
from truetick.report.terminal import print_result
from truetick.report.transcript import transcript
from truetick.report.wording import comparisons_sentence, measurements_sentence, searches_sentence
from truetick.results.bisection import Bisection
from truetick.results.comparison import Comparison, ComparisonSummary
from truetick.results.document import Document, Finding
from truetick.results.measurement import Measurement
from truetick.results.quantities import counted
from truetick.results.suite import Suite

#: Takes a result, or a part of one, and the blocks that tell of it. Returns them with pictures.
Illustrate = Callable[[Document, list[Block]], list[Block]]

_MOST_FINDINGS = 4
_MOST_UNFOLDED = 3
_MOST_NAMED = 3
_SEVERITIES = ("error", "warning", "info")
_BISECTION_TONES: dict[str, Tone] = {"found": "bad", "gradual": "bad", "undecided": "doubt", "none": "strong"}


def outline(result: Document, illustrate: Illustrate = lambda _, blocks: blocks) -> Outline:
    headline, blocks, parts = _told(result, illustrate)
    context = list(takewhile(lambda block: _has_tone(block, "faint"), blocks))
    cut_short = _said(result)[-1:] if result.interrupted else []
    body = illustrate(result, blocks[len(context) :])
    return Outline(headline, [*context, *cut_short, *_findings(result), *body, *parts])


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
    if isinstance(result, Suite):
        return _suite(result, blocks, illustrate)
    if isinstance(result, Comparison) and (len(result.summary.comparisons) != 1 or result.failures):
        return _comparisons(result, blocks, illustrate)
    headline, *rest = blocks
    assert isinstance(headline, Paragraph)
    return headline, rest, []


def _bisection(result: Bisection, blocks: list[Block]) -> tuple[Paragraph, list[Block]]:
    """The terminal has the answer last: in bold for one workload, and as a table for several."""
    tone = _BISECTION_TONES[result.summary.outcome]
    answer = list(takewhile(lambda block: _has_tone(block, "strong"), reversed(blocks)))[::-1]
    lines = [block.text for block in answer if isinstance(block, Paragraph)]
    if len(result.searches) == 1 and lines:
        main = next((line for line in lines if line.startswith("Found")), lines[0])
        others = [Paragraph(line, "strong") for line in lines if line is not main]
        return Paragraph(main, tone), [blocks[0], *others, *blocks[1 : -len(answer)]]
    return Paragraph(searches_sentence(result), tone), [blocks[0], *blocks[1:][-1:], *blocks[1:-1]]


def _comparisons(
    result: Comparison, blocks: list[Block], illustrate: Illustrate
) -> tuple[Paragraph, list[Block], list[Section]]:
    changes = result.summary.comparisons
    overview = [block for block in blocks if isinstance(block, Table)][-1:] if len(changes) > 1 else []
    slower = any(change.verdict == "slower" for change in changes)
    parts = [
        Comparison(summary=ComparisonSummary([change]), sides=[sides])
        for change, sides in zip(changes, result.sides, strict=True)
    ]
    changed = [part for part in parts if part.summary.comparisons[0].verdict in ("slower", "faster")]
    unfolded = {id(part) for part in (parts if len(parts) == 1 else changed[:_MOST_UNFOLDED])}
    return (
        Paragraph(comparisons_sentence(changes, len(result.failures)), "bad" if slower else "strong"),
        [*overview, *transcript(draw_failures, result.failures)],
        [_section("", part, illustrate, id(part) not in unfolded) for part in parts],
    )


def _suite(
    suite: Suite, blocks: list[Block], illustrate: Illustrate
) -> tuple[Paragraph, list[Block], list[Section]]:
    measurements = [result for result in suite.results if isinstance(result, Measurement)]
    headline = Paragraph(measurements_sentence(measurements, len(suite.failures)), "strong")
    return headline, blocks, [_section("", result, illustrate, True) for result in measurements]


def _section(title: str, part: Document, illustrate: Illustrate, folded: bool) -> Section:
    headline, blocks, _ = _told(part, illustrate)
    context = list(takewhile(lambda block: _has_tone(block, "faint"), blocks))
    blocks = [*context, *illustrate(part, blocks[len(context) :])]
    return Section(title or headline.text, blocks, folded)


def _findings(result: Document) -> list[Block]:
    """Worst first. One that several workloads share is given once."""
    findings = list(result.findings)
    if isinstance(result, Suite) and not result.summary.check:
        measured = (part for part in result.results if isinstance(part, Measurement))
        findings += [replace(f, about=part.subject.label) for part in measured for f in part.findings]
    alone = isinstance(result, Comparison) and len(result.summary.comparisons) == 1
    subjects: dict[Finding, list[str]] = {}
    for finding in dict.fromkeys(findings):
        names = subjects.setdefault(replace(finding, about=None), [])
        names += [finding.about] if finding.about and not alone else []
    merged = [replace(finding, about=_listed(names)) for finding, names in subjects.items()]
    merged.sort(key=lambda finding: _SEVERITIES.index(finding.severity))
    if len(merged) <= _MOST_FINDINGS + 1:
        return [Findings(merged)] if merged else []
    rest = merged[_MOST_FINDINGS:]
    codes = ", ".join(dict.fromkeys(finding.code for finding in rest))
    more = Section(f"{counted(len(rest), 'more finding')}: {codes}", [Findings(rest)])
    return [Findings(merged[:_MOST_FINDINGS]), more]


def _listed(names: Sequence[str]) -> str | None:
    more = f" and {len(names) - _MOST_NAMED:,} more" if names[_MOST_NAMED:] else ""
    return ", ".join(names[:_MOST_NAMED]) + more or None


def _has_tone(block: Block, tone: Tone) -> bool:
    return isinstance(block, Paragraph) and block.tone == tone
