"""Short ways to make the usual blocks."""

from collections.abc import Callable, Iterable, Sequence

from truetick.report.blocks import Block, Only, Paragraph, Tone


def headline(text: str, tone: Tone = "strong", aside: str = "") -> Paragraph:
    return Paragraph(f"{text} {aside}" if aside else text, tone, aside=aside, role="headline")


def notes(texts: Iterable[str]) -> list[Paragraph]:
    return [Paragraph(text, "faint") for text in texts if text]


def on_page(make: Callable[[], Iterable[Block]], otherwise: Sequence[Block] = ()) -> Only:
    return Only(("html",), make, otherwise)


def next_step(text: str) -> Only:
    """A page is often read by someone who did not run the command."""
    return on_page(lambda: [Paragraph(f"Next step: {text}", "strong")])


def in_document(make: Callable[[], Iterable[Block]], otherwise: Sequence[Block] = ()) -> Only:
    return Only(("markdown", "html"), make, otherwise)


def in_terminal(*blocks: Block) -> Only:
    return Only(("terminal",), lambda: blocks)


#: A document spaces its blocks itself.
GAP = in_terminal(Paragraph(""))
