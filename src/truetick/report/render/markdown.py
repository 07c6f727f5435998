"""Any result as GitHub's Markdown, short enough for a comment on a pull request."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from truetick.quantities import counted
from truetick.report.blocks import Block, Code, Findings, Paragraph, Section, Table
from truetick.report.charts import Charts
from truetick.report.kinds import report_of
from truetick.report.render.histogram import histograms
from truetick.report.render.layout import as_document
from truetick.report.render.text import printable
from truetick.results.document import Document, Finding

#: GitHub refuses a comment of over 65,536 characters. This leaves room for a few words around it.
_LONGEST = 60_000
_MOST_ROWS = 150
_LONGEST_TEXT = 2_000
# An underscore within a word means nothing, and node names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<|&~$#]|(?<![^\W_])_|_(?![^\W_])")
_OPENS_A_BLOCK = re.compile(r"^(\d*)([-+=>]|(?<=\d)[.)](?!\d))")
# Mentions, issue numbers, emoji and links are found after backslashes are gone. A comment parts them.
_LINKING = re.compile(r"@(?=\S)|#(?=\d)|\bGH(?=-\d)|:(?=//|[\w+-]+:)|\bwww(?=\.)", re.IGNORECASE)


def as_markdown(result: Document) -> str:
    headline, blocks = as_document(report_of(result), "markdown")
    pieces, room, left_out = [], _LONGEST, 0
    for piece in (f"### {_text(headline.text)}", *_pieces(blocks)):
        if (size := len(piece.encode()) + 2) <= room:
            pieces.append(piece)
            room -= size
        else:
            left_out += 1
    if left_out:
        pieces.append(
            f"**Left out, to fit a comment: {counted(left_out, 'part')}.** Use `--html` to see all."
        )
    return "\n\n".join(pieces) + "\n"


def _pieces(blocks: Sequence[Block]) -> Iterator[str]:
    for indented, group in groupby(blocks, lambda block: isinstance(block, Paragraph) and block.indented):
        pieces = map(_piece, group)
        yield from ["\n>\n".join(f"> {piece}" for piece in pieces)] if indented else filter(None, pieces)


def _piece(block: Block) -> str:
    """Empty for what only a page can show."""
    if isinstance(block, Paragraph):
        return _line(block.text) if block.tone in ("plain", "faint") else f"**{_text(block.text)}**"
    if isinstance(block, Code):
        # Indented, since a line could close a fence.
        return "\n".join(f"    {printable(line)}" for line in block.lines)
    if isinstance(block, Table):
        return _table(block)
    if isinstance(block, Findings):
        return "\n".join(map(_finding, block.items))
    if isinstance(block, Charts):
        return "\n\n".join(map(_table, histograms(block)))
    return _section(block) if isinstance(block, Section) else ""


def _finding(finding: Finding) -> str:
    about = f" ({_text(finding.about)})" if finding.about else ""
    return f"- **{finding.severity}: {_text(finding.code)}**{about}: {_text(finding.message)}"


def _section(section: Section) -> str:
    body = "\n\n".join(_pieces(section.blocks))
    if not section.folded:
        return f"#### {_text(section.title)}\n\n{body}".rstrip()
    # Markdown is not read within this line, so it takes HTML's escapes.
    title = _unlinked(html.escape(_brief(section.title)))
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _table(table: Table) -> str:
    rule = [":--" if side == "l" else "--:" for side in table.align]
    rows = [[_cell(cell) for cell in row] for row in (table.headings, *table.texts[:_MOST_ROWS])]
    text = "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))
    more = len(table.rows) - _MOST_ROWS
    return text + (f"\n\nUse `--csv` to see {counted(more, 'more row')}." if more > 0 else "")


def _cell(text: str) -> str:
    """Markdown drops leading spaces, which show that a row is part of the one above."""
    depth = (len(text) - len(text.lstrip(" "))) // 2
    return "&emsp;" * depth + _text(text)


def _line(text: str) -> str:
    return _OPENS_A_BLOCK.sub(r"\1\\\2", _text(text))


def _text(text: str) -> str:
    return _unlinked(_MARKUP.sub(r"\\\g<0>", _brief(text)))


def _unlinked(text: str) -> str:
    return _LINKING.sub(r"\g<0><!---->", text)


def _brief(text: str) -> str:
    text = printable(text).strip()
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "..."
