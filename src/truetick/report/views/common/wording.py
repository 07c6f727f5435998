"""The sentences that several views share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sized

from truetick.catalog.settings import given
from truetick.quantities import counted, first_few, format_shape
from truetick.report.blocks import Block, Paragraph
from truetick.report.views.common.shorthand import GAP
from truetick.results.document import Failure
from truetick.results.subject import Subject

_MOST_VALUES = 2


def listed(*parts: object) -> str:
    """Those that are there, with commas between."""
    return ", ".join(str(part) for part in parts if part)


def context_line(*subjects: Subject) -> str:
    """What they ran on. A fact that has many values among them is left out."""
    facts = [dict.fromkeys(filter(None, values)) for values in zip(*map(_context, subjects), strict=True)]
    return listed(*(" and ".join(values) for values in facts if len(values) <= _MOST_VALUES))


def _context(subject: Subject) -> tuple[str | None, ...]:
    chosen = sorted(given(subject.settings), key=lambda entry: entry[0].order)
    python = subject.environment.python if subject.workload.kind != "command" else None
    threads = subject.threads or subject.settings.threads
    shapes = list(dict.fromkeys(format_shape(tensor.shape) for tensor in subject.inputs))
    return (
        subject.runtime or (python and f"Python {python}"),
        counted(threads, "thread") if threads else None,
        listed(*(s.describe(value) for s, value in chosen if s.describe and s.name != "threads")),
        subject.environment.machine.cpu,
        f"input {first_few(shapes, _MOST_VALUES)}" if shapes else None,
    )


def input_lines(subject: Subject) -> list[str]:
    lines = [f"Input {i.name}: {i.dtype} {format_shape(i.shape)}, {i.origin}." for i in subject.inputs[:4]]
    if len(subject.inputs) > len(lines):
        lines.append(f"Use --json to see {counted(len(subject.inputs) - len(lines), 'more input')}.")
    return lines + defaulted_sizes(subject)


def defaulted_sizes(subject: Subject) -> list[str]:
    sizes = {
        f"{tensor.name} {name}" if name.startswith("axis ") else name: size
        for tensor in subject.inputs
        for name, size in tensor.defaulted.items()
    }
    chosen = ", ".join(f"{name}={size}" for name, size in sizes.items())
    return (
        [f"Use --dim or --shape to set the dynamic dimensions, which defaulted to {chosen}."] if sizes else []
    )


def tally(outcomes: Iterable[str], words: Mapping[str, str], failures: int = 0) -> str:
    """As in "2 slower, 1 not measured", in the order of `words`."""
    counts = Counter(outcomes)
    parts = [f"{counts[outcome]:,} {word}" for outcome, word in words.items() if counts[outcome]]
    return listed(*parts, failures and f"{failures:,} not measured")


def more_in_json(rest: Sized) -> list[Paragraph]:
    return [Paragraph(f"Use --json to see {len(rest):,} more.", "faint", indented=True)] if rest else []


def not_measured(failures: Iterable[Failure]) -> Iterator[Block]:
    for failure in failures:
        yield from (GAP, Paragraph(f"{failure.workload} was not measured.", "error"))
        for line in failure.message.splitlines():
            yield Paragraph(line, indented=True) if line.strip() else GAP
