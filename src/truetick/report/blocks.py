"""What a report is made of, before it becomes Markdown or HTML. All text in it is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from truetick.results.document import Finding

#: `answer` is as strong, and continues the headline.
Tone = Literal["plain", "faint", "strong", "answer", "bad", "good", "doubt"]


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Tone = "plain"
    #: It belongs to the paragraph before it.
    indented: bool = False


@dataclass(frozen=True)
class Bar:
    """A bar in a table's row. Places run from 0 to 1."""

    start: float
    end: float
    #: Its classes in the style sheet.
    look: str = ""
    point: float | None = None
    #: A shaded stretch behind it, and a line across it.
    band: tuple[float, float] | None = None
    rule: float | None = None


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    #: l or r for each column.
    align: str
    #: Rows from here on are sums and remainders, which stay last however it is sorted.
    dim_from: int | None = None
    title: str = ""
    caption: str = ""
    marks: Sequence[Bar | None] = ()
    searchable: bool = False
    #: It may be too long to put in the page whole. Its marks are then plain bars from zero.
    paged: bool = False


@dataclass(frozen=True)
class Findings:
    items: Sequence[Finding]


@dataclass(frozen=True)
class Chart:
    title: str
    svg: str
    #: The class of each swatch, and what it stands for.
    legend: Sequence[tuple[str, str]] = ()
    caption: str = ""


@dataclass(frozen=True)
class Charts:
    items: Sequence[Chart]


@dataclass(frozen=True)
class Timeline:
    title: str
    #: What the page's script draws.
    data: dict[str, object]
    #: What it draws only when asked, in the places of `data["runs"]`.
    other_runs: Sequence[object]
    legend: Sequence[tuple[str, str]]
    caption: str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    folded: bool = True
    #: Worth having on a page, but not in a comment.
    minor: bool = False


Block = Paragraph | Table | Findings | Charts | Timeline | Section


@dataclass(frozen=True)
class Outline:
    #: The answer, in a sentence.
    headline: Paragraph
    blocks: list[Block] = field(default_factory=list)
