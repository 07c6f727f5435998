"""Picks a medium's blocks, and orders a document's: the answer, the findings, the evidence."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import get_args

from msgspec import structs

from truetick.quantities import counted, first_few
from truetick.report.blocks import Block, Findings, Medium, Only, Paragraph, Report, Role, Section
from truetick.report.charts import Charts
from truetick.results.document import Finding

_MOST_FINDINGS = 4
_MOST_NAMED = 3
_SEVERITIES = ("error", "warning", "info")


def blocks_for(medium: Medium, blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Only):
            yield from blocks_for(medium, block.make() if medium in block.media else block.otherwise)
        else:
            yield block


def as_document(report: Report, medium: Medium) -> tuple[Paragraph, list[Block]]:
    """The headline, and what follows it."""
    (headline, *opening), rest = _ordered(report.blocks, medium)
    assert isinstance(headline, Paragraph)
    blocks = [*opening, *report.caveats, *_findings(report.findings), *rest]
    return replace(headline, tone=report.tone or headline.tone), blocks


def _ordered(blocks: Sequence[Block], medium: Medium) -> tuple[list[Block], list[Block]]:
    """The opening paragraphs, which neither findings nor charts may part from the headline, and the rest."""
    ordered: list[Block] = []
    for block in blocks_for(medium, blocks):
        if isinstance(block, Section):
            opening, rest = _ordered(block.blocks, medium)
            ordered.append(replace(block, blocks=[*opening, *rest]))
        elif not isinstance(block, Findings):
            ordered.append(block)
    ordered.sort(key=lambda block: get_args(Role).index(block.role))
    top = list(takewhile(lambda block: isinstance(block, Charts) or _opens(block), ordered))
    return list(filter(_opens, top)), [*(b for b in top if not _opens(b)), *ordered[len(top) :]]


def _opens(block: Block) -> bool:
    return isinstance(block, Paragraph) and (block.role != "body" or block.tone not in ("plain", "strong"))


def _findings(findings: Sequence[Finding]) -> list[Block]:
    """Worst first. One that several workloads share is given once."""
    subjects: dict[Finding, list[str]] = {}
    for finding in dict.fromkeys(findings):
        subjects.setdefault(structs.replace(finding, about=None), []).extend(filter(None, [finding.about]))
    merged = [structs.replace(f, about=first_few(who, _MOST_NAMED) or None) for f, who in subjects.items()]
    merged.sort(key=lambda finding: _SEVERITIES.index(finding.severity))
    if len(merged) <= _MOST_FINDINGS + 1:
        return [Findings(merged)] if merged else []
    rest = merged[_MOST_FINDINGS:]
    codes = ", ".join(dict.fromkeys(finding.code for finding in rest))
    more = Section(f"{counted(len(rest), 'more finding')}: {codes}", [Findings(rest)])
    return [Findings(merged[:_MOST_FINDINGS]), more]
