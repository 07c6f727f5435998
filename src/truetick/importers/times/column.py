"""The times that were found in a list, table or log, with all that the file says about them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median, quantiles
from typing import NamedTuple

from truetick.errors import UsageError
from truetick.importers.common.numerals import unit_in, unit_in_title
from truetick.results.document import Finding

_APART = 1.1
_LINES_OF_A_TITLE = 5


class Closing(NamedTuple):
    """A row that is labelled as a total or a statistic of the others."""

    label: str
    cell: str
    #: None of the others follows it.
    below: bool = True


@dataclass
class Column:
    heading: str
    cells: list[str]
    decimal_mark: str | None = None
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    #: What the file calls these times, which may show them to be statistics.
    title: str = ""
    #: It is a field of records, and not a list of its own.
    of_records: bool = False
    #: --pick chose it.
    picked: bool = False
    #: It follows the time on its line, where a program mostly prints what the run gave.
    trailing: bool = False
    #: The other columns of its table, or the parts of its lines that differ.
    beside: "list[Column]" = field(default_factory=list)
    #: The text above each cell, where that differs.
    titles: "Column | None" = None
    closing: list[Closing] = field(default_factory=list)
    #: Where each row has several statistics of one time: their columns, by `statistic_in`.
    figures: "dict[str, Column]" = field(default_factory=dict)


def add_titles(column: Column, lines: Iterable[str | None]) -> None:
    """`lines` has None for each cell, and the text around them, which may name a list or a single time."""
    gaps: list[list[str]] = []
    gap: list[str] = []
    for line in lines:
        if line is None:
            gaps.append(gap[-_LINES_OF_A_TITLE:])
            gap = []
        else:
            gap.append(line)
    filled = [gap for gap in gaps[1:] if gap]
    if not filled:
        return
    # The file's own preamble is no part of the first title.
    gaps[0] = gaps[0][-len(filled[0]) :]
    uses = Counter(line for gap in gaps for line in set(gap))
    titles, title = [], column.heading
    for gap in gaps:
        title = " ".join(line for line in gap if uses[line] <= len(filled)) or title
        titles.append(title)
    if len(set(titles)) > 1:
        column.titles = Column("the text above them", titles)


def require_one_unit(column: Column, name: str) -> None:
    for title in dict.fromkeys(column.titles.cells if column.titles else []):
        if unit_in_title(title) not in (None, unit_in(column.heading)):
            raise UsageError(
                f"{name} goes on under a second heading, {title[:40]!r}, with a unit of its own. Keep one "
                "of its lists."
            )


def contrast(other: Column, times: list[float]) -> str | None:
    """A sentence, if a column such as a temperature sorts the times into groups that are clearly apart."""
    groups: defaultdict[str, list[float]] = defaultdict(list)
    for cell, time in zip(other.cells, times, strict=False):
        groups[cell].append(time)
    if len(other.cells) != len(times) or len(groups) < 2 or min(map(len, groups.values())) < 3:
        return None
    fast, *_, slow = sorted(groups, key=lambda cell: median(groups[cell]))
    if not quantiles(groups[slow])[0] > _APART * quantiles(groups[fast])[2] > 0:
        return None
    return (
        f"Rows where {other.heading[:30]!r} is {slow[:30]!r} take "
        f"{median(groups[slow]) / median(groups[fast]):.1f}x as long as those where it is {fast[:30]!r}"
    )
