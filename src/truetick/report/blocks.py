"""What a report is made of. A view makes blocks, and a renderer draws them. All text is plain text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from truetick.report.numbers import Cell
from truetick.results.document import Finding

#: `bad`, `good` and `doubt` are verdicts. `answer` is strong, and continues the headline.
Tone = Literal["plain", "faint", "strong", "answer", "bad", "good", "doubt", "error", "warning"]
#: The order of a document. A terminal is read from the bottom too, so it keeps the view's order.
Role = Literal["headline", "lead", "body", "appendix"]
Medium = Literal["terminal", "markdown", "html"]


@dataclass(frozen=True, kw_only=True)
class Block:
    role: Role = "body"


@dataclass(frozen=True)
class Paragraph(Block):
    text: str
    tone: Tone = "plain"
    #: It belongs to the paragraph before it.
    indented: bool = False
    #: The end of `text` that only qualifies the rest.
    aside: str = ""


@dataclass(frozen=True)
class Code(Block):
    """To be pasted, so its lines are never broken."""

    lines: Sequence[str]


class Bar(NamedTuple):
    """A bar in a table's row. Places run from 0 to 1."""

    start: float
    end: float
    #: What it stands for, in the style sheet's words.
    look: str = ""
    point: float | None = None
    #: A shaded stretch behind it, and a line across it.
    band: tuple[float, float] | None = None
    rule: float | None = None


@dataclass(frozen=True)
class Table(Block):
    headings: Sequence[str]
    #: A row that is part of the one above begins with two more spaces.
    rows: Sequence[Sequence[Cell]]
    #: l or r for each column.
    align: str
    #: Rows from here on are sums and remainders, which stay last however it is sorted.
    dim_from: int | None = None
    #: The headings of columns that a narrow terminal leaves out, in this order, before it cuts a name.
    optional: Sequence[str] = field(default=(), kw_only=True)
    # Only a page shows the rest.
    title: str = ""
    caption: str = ""
    marks: Sequence[Bar | None] = ()
    searchable: bool = False
    #: It may be too long to put in the page whole. Its marks are then plain bars from zero.
    paged: bool = False

    @cached_property
    def texts(self) -> list[list[str]]:
        return [[str(cell) for cell in row] for row in self.rows]

    def without_empty_columns(self) -> "Table":
        used = [column for column in range(len(self.align)) if any(row[column] for row in self.rows)]
        rows = [[row[column] for column in used] for row in self.rows]
        align = "".join(self.align[column] for column in used)
        return replace(self, headings=[self.headings[column] for column in used], rows=rows, align=align)


@dataclass(frozen=True)
class Findings(Block):
    """A terminal has them in place. A document has `Report.findings` at its top instead."""

    items: Sequence[Finding]
    title: str = ""


@dataclass(frozen=True)
class Section(Block):
    title: str
    blocks: Sequence[Block]
    folded: bool = True


@dataclass(frozen=True)
class Only(Block):
    """Blocks for some media. They are not made for the others, so a page's data costs a terminal nothing."""

    media: tuple[Medium, ...]
    make: Callable[[], Iterable[Block]]
    otherwise: Sequence[Block] = ()


@dataclass(frozen=True)
class Report:
    #: One of them is the headline.
    blocks: Sequence[Block]
    findings: Sequence[Finding]
    #: Of the whole, where it is not the headline's.
    tone: Tone | None = None
    #: What it is a report of, where that is not the result's kind.
    name: str = ""
    #: What limits all the rest.
    caveats: Sequence[Paragraph] = ()
    #: False where its times are another tool's, so that its date and release are not those of a run.
    measured: bool = True
