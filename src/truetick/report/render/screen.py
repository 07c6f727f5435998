"""Lines and tables that fit a terminal. Nothing passes through rich's markup."""

import os
from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from truetick.quantities import joined
from truetick.report.render.text import printable, shortened

_WIDEST_SENTENCE = 120
_NARROWEST_TEXT = 20
#: Text up to this long, which every fixed label is, may be wrapped but is never cut.
_LONGEST_LABEL = 32
#: Other columns give way to a name up to this long, and a pipe pads no column beyond it.
_LONG_NAME = 72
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
        self.width = self._console.width
        self.unicode = self._console.encoding.lower().startswith("utf")

    def line(self, text: str = "", style: str = "", indent: int = 0) -> None:
        """A pipe gets it unbroken, so that a sentence can be found with grep."""
        text, room = self._safe(text), min(self.width, _WIDEST_SENTENCE) - indent
        for part in self._wrapped(text, room) if self._console.is_terminal else [text]:
            self._print(" " * indent + part, style)

    def verbatim(self, lines: Sequence[str]) -> None:
        """Neither indented nor broken, so that they still work when they are pasted."""
        for line in lines:
            self._print(self._safe(line), "cyan")

    def table(
        self,
        headings: Sequence[str],
        rows: Sequence[Sequence[str]],
        align: str,
        dim_from: int | None = None,
        optional: Sequence[str] = (),
    ) -> None:
        """`align` has l or r for each column. A pipe gets every cell whole, and a number is never cut.

        To fit a terminal, `optional` columns go first. Then long names lose their middles. Columns that
        still do not fit follow in a table of their own, each row under its name again.
        """
        headed = any(headings)
        table = [*([headings] if headed else []), *rows]
        columns = {c: [self._safe(row[c]) for row in table] for c in range(len(align))}
        widths = {c: max(map(cell_len, cells), default=0) for c, cells in columns.items()}
        wanted = {c: min(width, _LONG_NAME) for c, width in widths.items() if width or not c}
        styles = ["dim"] * headed + [
            "" if dim_from is None or n < dim_from else "dim" for n in range(len(rows))
        ]
        if not self._console.is_terminal:
            self._rows({c: [[cell] for cell in columns[c]] for c in wanted}, wanted, align, styles)
            return
        left_out = []
        for heading in optional:
            if heading in headings and _needed(wanted) > self.width:
                del wanted[headings.index(heading)]
                left_out.append(heading)
        least = {c: min(widths[c], _NARROWEST_TEXT, self.width // 3) for c in wanted}
        least |= {c: max(least[c], *map(cell_len, columns[c][headed:]), 0) for c in wanted if align[c] == "r"}
        for part, group in enumerate(_groups(least, self.width)):
            if part:
                self.line()
            fitted = _fitted({c: widths[c] for c in group}, least, self.width)
            # A table without headings lists facts, which are prose.
            texts = {c: _told_apart(columns[c], w) if headed else columns[c] for c, w in fitted.items()}
            lines = {c: [self._wrapped(text, w) for text in texts[c]] for c, w in fitted.items()}
            self._rows(lines, fitted, align, styles)
        if left_out:
            self.line(f"Widen the terminal, or use a pipe, to see: {joined(left_out[::-1])}.", "dim", _GAP)

    def _rows(
        self, columns: dict[int, list[list[str]]], widths: dict[int, int], align: str, styles: list[str]
    ) -> None:
        """Each cell of a column is a list of lines."""
        for style, *cells in zip(styles, *columns.values(), strict=True):
            for parts in zip_longest(*cells, fillvalue=""):
                text = ""
                for (column, width), part in zip(widths.items(), parts, strict=True):
                    padding = " " * (width - cell_len(part))
                    text += " " * _GAP + (part + padding if align[column] == "l" else padding + part)
                self._print(text, style)

    def _wrapped(self, text: str, width: int) -> list[str]:
        return [line.plain for line in Text(text).wrap(self._console, max(width, 1))]

    def _print(self, text: str, style: str) -> None:
        self._console.print(Text(text.rstrip(), style), soft_wrap=True)

    def _safe(self, text: str) -> str:
        encoding = self._console.encoding
        return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def _told_apart(cells: list[str], width: int) -> list[str]:
    """Long names cut in the middle, at a place that leaves them all different. Whole, if there is none."""
    for head in sorted(range(width - 3), key=lambda head: abs(head - 0.72 * width)):
        cut = [shortened(cell, width, head) if cell_len(cell) > _LONGEST_LABEL else cell for cell in cells]
        if len(set(cut)) == len(set(cells)):
            return cut
    return cells


def _needed(widths: dict[int, int]) -> int:
    return sum(widths.values()) + _GAP * len(widths)


def _groups(least: dict[int, int], room: int) -> list[list[int]]:
    """The columns that are drawn together. Each group begins with the first column."""
    groups = [[0]]
    for column in list(least)[1:]:
        if len(groups[-1]) > 1 and _needed({c: least[c] for c in (*groups[-1], column)}) > room:
            groups.append([0])
        groups[-1].append(column)
    return groups


def _fitted(widths: dict[int, int], least: dict[int, int], room: int) -> dict[int, int]:
    """The widest column that can give way does so first."""
    widths = {column: max(least[column], min(width, room)) for column, width in widths.items()}
    while _needed(widths) > room:
        yielding = [column for column, width in widths.items() if width > least[column]]
        if not yielding:
            break
        widths[max(yielding, key=widths.__getitem__)] -= 1
    return widths
