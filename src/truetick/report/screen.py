"""The few things that terminal views are made of. Nothing passes through rich's markup."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from truetick.report.text import printable, shortened
from truetick.results.clock import Unit
from truetick.results.document import Finding
from truetick.results.quantities import scale_for

_WIDEST = 120
_SEVERITY_STYLES = {"info": "cyan", "warning": "yellow", "error": "red"}


class Screen:
    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console(highlight=False, markup=False, emoji=False, force_jupyter=False)
        self.width = min(self._console.width, _WIDEST)
        self.unicode = self._console.encoding.lower().startswith("utf")

    def line(self, text: str = "", style: str = "", indent: int = 0) -> None:
        """A pipe gets it unbroken, so that a sentence can be found with grep."""
        content = Text(self._safe(text), style)
        if self._console.is_terminal:
            self._print(Padding(content, (0, 0, 0, indent), expand=False))
        else:
            self._console.print(Text(" " * indent) + content, soft_wrap=True)

    def lines(self, texts: Iterable[str], style: str = "") -> None:
        for text in texts:
            self.line(text, style)

    def table(
        self, headings: Sequence[str], rows: Sequence[Sequence[str]], align: str, dim_from: int | None = None
    ) -> None:
        """`align` has l or r for each column. Text columns give up their starts until the table fits."""
        cells = [
            [self._safe(cell) for cell in row] for row in ([headings] if any(headings) else []) + list(rows)
        ]
        widths = [max(len(row[column]) for row in cells) for column in range(len(align))]
        flexible = [column for column, side in enumerate(align) if side == "l"]
        while (
            sum(widths) + 2 * len(widths) > self.width and max((widths[c] for c in flexible), default=0) > 8
        ):
            widths[max(flexible, key=widths.__getitem__)] -= 1
        table = Table.grid(padding=(0, 2))
        for side in align:
            table.add_column(justify="left" if side == "l" else "right", overflow="fold")
        for number, row in enumerate(cells, -any(headings)):
            faint = number < 0 or (dim_from is not None and number >= dim_from)
            table.add_row(
                *(Text(shortened(c, w)) for c, w in zip(row, widths, strict=True)),
                style="dim" if faint else "",
            )
        self._print(Padding(table, (0, 0, 0, 2), expand=False))

    def findings(self, findings: Sequence[Finding]) -> None:
        if findings:
            self.line()
        for finding in findings:
            self.line(f"{finding.severity}: {finding.code}", _SEVERITY_STYLES[finding.severity])
            self.line(finding.message, indent=2)

    def _print(self, renderable: Padding) -> None:
        options = self._console.options.update(width=self.width)
        for segments in self._console.render_lines(renderable, options, pad=False):
            text = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            text.rstrip()
            self._console.print(text, soft_wrap=True)

    def _safe(self, text: str) -> str:
        encoding = self._console.encoding
        return printable(text).encode(encoding, "backslashreplace").decode(encoding)


class Scale:
    """One unit and one number of decimals for a whole table, suited to its main figure."""

    def __init__(self, main: float, unit: Unit, digits: int = 3) -> None:
        self.name, self._size = scale_for(main, unit)
        self._decimals = max(0, digits - len(str(int(abs(main) / self._size))))

    def number(self, value: float, signed: bool = False) -> str:
        return f"{value / self._size:{'+' if signed else ''}z,.{self._decimals}f}"

    def time(self, value: float) -> str:
        return f"{self.number(value)} {self.name}"
