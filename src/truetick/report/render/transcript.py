"""Takes down what a terminal view says, so that every report says it in the same words."""

from collections.abc import Callable, Sequence
from typing import Any

from truetick.report.blocks import Block, Findings, Paragraph, Table, Tone
from truetick.report.render.screen import Screen
from truetick.results.document import Finding

_TONES: dict[str, Tone] = {"red": "bad", "green": "good", "yellow": "doubt", "bold": "strong", "dim": "faint"}


class _Transcript(Screen):
    def __init__(self) -> None:
        super().__init__()
        self.unicode = True
        self.blocks: list[Block] = []

    def line(self, text: str = "", style: str = "", indent: int = 0) -> None:
        if text.strip():
            tone: Tone = next((tone for word, tone in _TONES.items() if word in style.split()), "plain")
            self.blocks.append(Paragraph(text, tone, indent > 0))

    def table(
        self, headings: Sequence[str], rows: Sequence[Sequence[str]], align: str, dim_from: int | None = None
    ) -> None:
        self.blocks.append(Table(headings, rows, align, dim_from))

    def findings(self, findings: Sequence[Finding]) -> None:
        if findings:
            self.blocks.append(Findings(findings))


def transcript(view: Callable[..., None], *records: Any) -> list[Block]:
    """`view` takes a screen, then `records`."""
    screen = _Transcript()
    view(screen, *records)
    return screen.blocks
