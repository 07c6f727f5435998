"""The sentences that several views share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sized

from truetick.catalog.settings import given
from truetick.quantities import counted, format_shape
from truetick.report.blocks import Block, Paragraph
from truetick.report.views.common.shorthand import GAP
from truetick.results.document import Failure
from truetick.results.subject import Subject


def listed(*parts: object) -> str:
    """Those that are there, with commas between."""
    return ", ".join(str(part) for part in parts if part)


def context_line(subject: Subject) -> str:
    """What it ran on."""
    chosen = sorted(given(subject.settings), key=lambda entry: entry[0].order)
    python = subject.workload.kind != "command" and subject.environment.python
    return listed(
        subject.runtime or (python and f"Python {python}"),
        *(setting.describe and setting.describe(value) for setting, value in chosen),
        subject.environment.machine.cpu,
    )


def input_lines(subject: Subject) -> list[str]:
    lines = [f"Input {i.name}: {i.dtype} {format_shape(i.shape)}, {i.origin}." for i in subject.inputs[:4]]
    if len(subject.inputs) > len(lines):
        lines.append(f"And {counted(len(subject.inputs) - len(lines), 'more input')}.")
    return lines + defaulted_sizes(subject)


def defaulted_sizes(subject: Subject) -> list[str]:
    sizes = {
        f"{tensor.name} {name}" if name.startswith("axis ") else name: size
        for tensor in subject.inputs
        for name, size in tensor.defaulted.items()
    }
    chosen = ", ".join(f"{name}={size}" for name, size in sizes.items())
    return [f"Sizes chosen by default: {chosen}. Set them with --dim or --shape."] if sizes else []


def tally(outcomes: Iterable[str], words: Mapping[str, str], failures: int = 0) -> str:
    """As in "2 slower, 1 not measured", in the order of `words`."""
    counts = Counter(outcomes)
    parts = [f"{counts[outcome]:,} {word}" for outcome, word in words.items() if counts[outcome]]
    return listed(*parts, failures and f"{failures:,} not measured")


def more_in_json(rest: Sized) -> list[Paragraph]:
    return [Paragraph(f"and {len(rest)} more, listed by --json", "faint", indented=True)] if rest else []


def not_measured(failures: Iterable[Failure]) -> Iterator[Block]:
    for failure in failures:
        yield from (GAP, Paragraph(f"{failure.workload} was not measured.", "error"))
        for line in failure.message.splitlines():
            yield Paragraph(line, indented=True) if line.strip() else GAP
