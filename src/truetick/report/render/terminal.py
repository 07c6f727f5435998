"""Draws any result in a terminal."""

import io
from collections.abc import Iterable

from rich.console import Console

from truetick.report.blocks import Block, Code, Findings, Paragraph, Section, Table
from truetick.report.charts import Charts
from truetick.report.kinds import report_of
from truetick.report.render.histogram import histograms
from truetick.report.render.layout import blocks_for
from truetick.report.render.screen import Screen
from truetick.results.document import Document

_GAP = Paragraph("")
_STYLES = {
    "faint": "dim",
    "strong": "bold",
    "answer": "bold",
    "bad": "bold red",
    "good": "bold green",
    "doubt": "bold yellow",
    "error": "red",
    "warning": "yellow",
}


def print_result(result: Document, screen: Screen | None = None) -> None:
    report = report_of(result)
    draw(screen or Screen(), [*report.blocks, *([_GAP, *report.caveats] if report.caveats else [])])


def as_text(blocks: Iterable[Block]) -> str:
    """As a pipe would get them."""
    text = io.StringIO()
    draw(Screen(Console(file=text, force_terminal=False, force_jupyter=False, color_system=None)), blocks)
    return text.getvalue().strip("\n")


def draw(screen: Screen, blocks: Iterable[Block]) -> None:
    for block in blocks_for("terminal", blocks):
        if isinstance(block, Paragraph):
            screen.line(block.text, _STYLES.get(block.tone, ""), 2 * block.indented)
        elif isinstance(block, Code):
            screen.verbatim(block.lines)
        elif isinstance(block, Table):
            screen.table(block.headings, block.texts, block.align, block.dim_from, block.optional)
        elif isinstance(block, Section):
            draw(screen, [_GAP, Paragraph(block.title, "strong"), *block.blocks])
        elif isinstance(block, Findings) and block.items:
            draw(screen, [_GAP, Paragraph(block.title, "strong"), _GAP] if block.title else [_GAP])
            for finding in block.items:
                screen.line(f"{finding.severity}: {finding.code}", _STYLES.get(finding.severity, "cyan"))
                screen.line(finding.message, indent=2)
        elif isinstance(block, Charts):
            for table in histograms(block, "█" if screen.unicode else "#"):
                draw(screen, [table, _GAP])
