"""Lines and tables that fit a terminal. Nothing passes through rich's markup."""

import os
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from truetick.report.render.text import printable, shortened

_WIDEST = 120
_NARROWEST_TEXT = 12
_GAP = 2


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # Left to rich, this would end in status 1, which means a regression.
        raise BrokenPipeError


class Screen:
    def __init__(self, console: Console | None = None) -> None:
        # Left to itself, rich keeps bold and dim under NO_COLOR.
        self._console = console or _Console(
            highlight=False,
            markup=False,
            emoji=False,
            force_jupyter=False,
            color_system=None if os.environ.get("NO_COLOR") else "auto",
        )
        self.width = min(self._console.width, _WIDEST)
        self.unicode = self._console.encoding.lower().startswith("utf")

    def line(self, text: str = "", style: str = "", indent: int = 0) -> None:
        """A pipe gets it unbroken, so that a sentence can be found with grep."""
        text = self._safe(text)
        for part in self._wrapped(text, self.width - indent) if self._console.is_terminal else [text]:
            self._print(" " * indent + part, style)

    def table(
        self, headings: Sequence[str], rows: Sequence[Sequence[str]], align: str, dim_from: int | None = None
    ) -> None:
        """`align` has l or r for each column. Only l columns and headings are shortened, never a number.

        Columns that still do not fit follow in a table of their own, each row under its name again.
        """
        headed = any(headings)
        cells = [[self._safe(cell) for cell in row] for row in [*([headings] if headed else []), *rows]]
        widths = [max((cell_len(row[c]) for row in cells), default=0) for c in range(len(align))]
        numbers = [max((cell_len(row[c]) for row in cells[headed:]), default=0) for c in range(len(align))]
        least = [
            max(min(width, _NARROWEST_TEXT), number if side == "r" else 0)
            for width, number, side in zip(widths, numbers, align, strict=True)
        ]
        for part, columns in enumerate(_groups(least, self.width)):
            if part:
                self.line()
            fitted = _fitted({column: widths[column] for column in columns}, least, self.width)
            for number, row in enumerate(cells, -headed):
                faint = number < 0 or (dim_from is not None and number >= dim_from)
                # A table without headings lists facts, and the last column is prose.
                self._row(row, fitted, align, "dim" if faint else "", prose=not headed)

    def _row(self, row: list[str], widths: dict[int, int], align: str, style: str, prose: bool) -> None:
        text = ""
        more: list[str] = []
        for column, width in widths.items():
            cell = row[column]
            if prose and column == len(align) - 1 and cell_len(cell) > width:
                cell, *rest = self._wrapped(cell, width)
                more = [" " * (cell_len(text) + _GAP) + part for part in rest]
            cell = shortened(cell, width)
            padding = " " * (width - cell_len(cell))
            text += " " * _GAP + (cell + padding if align[column] == "l" else padding + cell)
        for line in (text, *more):
            self._print(line, style)

    def _wrapped(self, text: str, width: int) -> list[str]:
        return [line.plain for line in Text(text).wrap(self._console, max(width, 1))]

    def _print(self, text: str, style: str) -> None:
        self._console.print(Text(text.rstrip(), style), soft_wrap=True)

    def _safe(self, text: str) -> str:
        encoding = self._console.encoding
        return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def _groups(least: list[int], room: int) -> list[list[int]]:
    """The columns that are drawn together. Each group begins with the first column."""
    groups = [[0]]
    for column in range(1, len(least)):
        if not least[column]:
            continue
        if len(groups[-1]) > 1 and sum(least[c] + _GAP for c in (*groups[-1], column)) > room:
            groups.append([0])
        groups[-1].append(column)
    return groups


def _fitted(widths: dict[int, int], least: list[int], room: int) -> dict[int, int]:
    """The widest column that can give way does so first."""
    widths = {column: max(least[column], min(width, room)) for column, width in widths.items()}
    while sum(widths.values()) + _GAP * len(widths) > room:
        yielding = [column for column, width in widths.items() if width > least[column]]
        if not yielding:
            break
        widths[max(yielding, key=widths.__getitem__)] -= 1
    return widths
