"""The times that were found in a list, table or log, with all that the file says about them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median, quantiles
from typing import NamedTuple

from truetick.errors import UsageError
from truetick.importers.common.numerals import unit_in, unit_in_title
from truetick.results.document import Finding

_APART = 1.1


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
    #: The other columns of its table, or the parts of its lines that differ.
    beside: "list[Column]" = field(default_factory=list)
    #: The title above each cell, where there are several.
    titles: "Column | None" = None
    closing: list[Closing] = field(default_factory=list)
    #: Where each row has several statistics of one time: their columns, by `statistic_in`.
    figures: "dict[str, Column]" = field(default_factory=dict)


def add_titles(column: Column, lines: Iterable[str | None], name: str) -> None:
    """`lines` has None for each cell, and any text that came between them, as a second list has above it."""
    titles, title = [], ""
    for line in lines:
        if line is None:
            titles.append(title)
        else:
            title = line
    unit = unit_in(column.heading)
    for title in dict.fromkeys(titles):
        if unit_in_title(title) not in (None, unit):
            raise UsageError(
                f"{name} goes on under a second heading, {title[:40]!r}, with a unit of its own. Keep one "
                "of its lists."
            )
    column.titles = Column("the title", [title or column.heading for title in titles])


def mixed_conditions(column: Column, times: list[float]) -> list[Finding]:
    """Where another column, such as a temperature, sorts the times into groups that are clearly apart."""
    for other in filter(None, [*column.beside, column.titles]):
        groups: defaultdict[str, list[float]] = defaultdict(list)
        for cell, time in zip(other.cells, times, strict=False):
            groups[cell].append(time)
        if len(other.cells) != len(times) or len(groups) < 2 or min(map(len, groups.values())) < 3:
            continue
        fast, *_, slow = sorted(groups, key=lambda cell: median(groups[cell]))
        if quantiles(groups[slow])[0] > _APART * quantiles(groups[fast])[2] > 0:
            message = (
                f"Rows where {other.heading[:30]!r} is {slow[:30]!r} take "
                f"{median(groups[slow]) / median(groups[fast]):.1f}x as long as those where it is "
                f"{fast[:30]!r}, and these figures mix them. Keep the rows of one."
            )
            return [Finding("mixed-runs", "warning", message)]
    return []
