"""A tool's CSV, also once a spreadsheet has saved it with another delimiter, order or spelling."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from truetick.importers.common.records import damaged

_LONGEST_HEADINGS = 10_000


class Layout(NamedTuple):
    delimiter: str
    headings: list[str]
    #: Where each of the columns that were asked for is.
    places: list[int]

    def cells(self, line: str) -> list[str] | None:
        """Those that were asked for, or None if the row is too short.

        Tools write names as they are, so the first of them may hold the delimiter.
        """
        cells = split_cells(line, self.delimiter)
        while len(cells) > len(self.headings) and not cells[-1]:
            cells.pop()
        if len(cells) <= max(self.places):
            return None
        first = self.places[0]
        last = first + max(0, len(cells) - len(self.headings))
        cells[first : last + 1] = [self.delimiter.join(cells[first : last + 1])]
        return [cells[place] for place in self.places]


def layout_of(line: str, wanted: Sequence[str]) -> Layout | None:
    """If `line` has headings that start with each of `wanted`, which are small letters alone."""
    for delimiter in ",;\t" if len(line) < _LONGEST_HEADINGS and wanted[0] in letters(line) else "":
        headings = split_cells(line.rstrip(delimiter), delimiter)
        keys = [letters(heading) for heading in headings]
        places = [
            keys.index(word)
            if word in keys
            else next((i for i, k in enumerate(keys) if k.startswith(word)), -1)
            for word in wanted
        ]
        if -1 not in places:
            return Layout(delimiter, headings, places)
    return None


def find_table(lines: list[str], wanted: Sequence[str], name: str, what: str) -> tuple[Layout, list[str]]:
    """The first with those headings, and the lines below them that are not empty."""
    for index, line in enumerate(lines):
        if layout := layout_of(line, wanted):
            return layout, [row for row in lines[index + 1 :] if row.strip(',;\t "')]
    raise damaged(name, what, "a column is missing")


def whole_rows(layout: Layout, lines: list[str], name: str, what: str) -> Iterator[list[str]]:
    for line in lines:
        cells = layout.cells(line)
        if cells is None:
            raise damaged(name, what, f"the row {line[:40]!r} is incomplete")
        yield cells


def letters(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower())


def split_cells(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    if len(line) > csv.field_size_limit():
        csv.field_size_limit(len(line))
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:
        return [line]
