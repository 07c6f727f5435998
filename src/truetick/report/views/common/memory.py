"""What made memory change, by operator."""

from collections.abc import Iterator

from truetick.quantities import format_bytes
from truetick.report.blocks import Block, Paragraph, Table
from truetick.report.numbers import Cell, Number, amount
from truetick.report.views.common.shorthand import GAP, notes
from truetick.report.views.common.wording import more_in_json
from truetick.results.comparison import Allocation, Change

_METRICS = ("memory", "model-memory", "device-memory")
_MOST_ROWS = 5


def memory_by_operator(change: Change) -> Iterator[Block]:
    """Where memory changed, or is the headline."""
    moved = any(
        m.name in ("memory", "device-memory") and m.verdict in ("worse", "better")
        for m in change.metrics or ()
    )
    if not (memory := change.memory) or not (moved or change.metric in _METRICS):
        return
    yield GAP
    if not (memory.operators or memory.peak.delta):
        most = format_bytes(memory.peak.candidate)
        yield Paragraph(
            f"No operator allocates more or less than before, and tensors peak at {most} on both sides."
        )
        return
    text = f"The most held in tensors at once {_move(memory.peak)}, and now comes at {memory.peak.name}."
    if memory.at_start.delta:
        text += f" What is held before the first operator, which is mostly weights, {_move(memory.at_start)}."
    yield Paragraph(text)
    rows: list[list[Cell]] = [
        [
            row.name,
            row.type,
            amount(row.baseline, "bytes"),
            amount(row.candidate, "bytes"),
            Number(row.delta, _signed),
        ]
        for row in memory.operators[:_MOST_ROWS]
    ]
    if rows:
        headings = ["operator", "type", "allocated before", "after", "change"]
        yield Table(headings, rows, "llrrr", title="Memory by operator")
        yield from more_in_json(memory.operators[_MOST_ROWS:])
        yield from notes(
            ["These are the first run's allocations. Buffers are reused, so rows do not add up."]
        )


def _move(held: Allocation) -> str:
    old, new = format_bytes(held.baseline), format_bytes(held.candidate)
    return f"stayed at {new}" if old == new else f"went from {old} to {new}"


def _signed(count: float) -> str:
    return f"{'+' if count > 0 else '-'}{format_bytes(int(abs(count)))}"
