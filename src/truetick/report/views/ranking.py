"""Runtimes in order of speed, with their time by operator family."""

from collections.abc import Callable, Iterator, Sequence

from truetick.analysis.compare.ranking import RankedRuntime
from truetick.analysis.operators.accounting import LARGE_OVERHEAD
from truetick.analysis.operators.families import OUTSIDE
from truetick.quantities import counted, format_shape, joined
from truetick.report.blocks import Block, Paragraph, Role, Table
from truetick.report.numbers import Cell, Number, Scale, format_change, interval_name
from truetick.report.views.common.bars import lengths
from truetick.report.views.common.change import headline_cells
from truetick.report.views.common.shorthand import GAP, on_page
from truetick.results.subject import Subject

_CONDITIONS: dict[str, Callable[[Subject], str | None]] = {
    "threads": lambda subject: counted(subject.threads, "thread") if subject.threads else None,
    "precision": lambda subject: subject.precision,
    "inputs": lambda subject: ", ".join(
        sorted(f"{i.dtype} {format_shape(i.shape)} ({i.origin})" for i in subject.inputs)
    ),
    "device": lambda subject: subject.settings.option.get("device", subject.settings.device).lower(),
    "target": lambda subject: subject.settings.on,
}


def ranking(entrants: Sequence[RankedRuntime], role: Role) -> Iterator[Block]:
    """`role` is that of the sentence that names the fastest."""
    yield from (Paragraph(_winners(entrants), "strong", role=role), _places(entrants))
    if len(entrants) > 2:
        yield Paragraph(
            "The order follows the changes, as the medians were measured at different times.", "faint"
        )
    yield from map(Paragraph, _conditions([entrant.subject for entrant in entrants]))
    yield from _families(entrants)


def _name(subject: Subject) -> str:
    return subject.label.removeprefix("runtime=")


def _winners(entrants: Sequence[RankedRuntime]) -> str:
    winners = [_name(entrant.subject) for entrant in entrants if entrant.place == 1]
    workloads = {entrant.subject.workload.name for entrant in entrants}
    on = f" on {workloads.pop()}" if len(workloads) == 1 else ""
    if len(winners) == 1:
        return f"{winners[0]} is the fastest{on}."
    if any(entrant.change and entrant.change.low for entrant in entrants):
        return f"{joined(winners)} cannot be told apart{on}."
    return f"Raise --max-time: too few processes were measured to rank {joined(winners)}{on}."


def _places(entrants: Sequence[RankedRuntime]) -> Block:
    places = [entrant.place for entrant in entrants]
    first = next(entrant.change for entrant in entrants if entrant.change)
    scale = Scale(first.baseline_median or 0, first.unit)
    rows: list[list[Cell]] = []
    for entrant in entrants:
        change = entrant.change
        rows.append(
            [
                f"{'=' if places.count(entrant.place) > 1 else ''}{entrant.place}",
                _name(entrant.subject),
                Number(entrant.time, scale.alone) if entrant.time else "",
                *(headline_cells(change) if change else ("baseline", "")),
                change.outputs.status.replace("-", " ") if change and change.outputs else "",
            ]
        )
    confidence = min(entrant.change.confidence for entrant in entrants if entrant.change)
    headings = ["side", "median", "change", interval_name(confidence), "outputs"]
    # A place joins its side's name, to leave the bar beside both.
    joint = [[f"{place}. {name}", *rest] for place, name, *rest in rows]
    barred = Table(headings, joint, "lrrrl", marks=lengths([row[1] for row in joint]))
    return on_page(lambda: [barred], otherwise=[Table(["", *headings], rows, "rlrrrl")])


def _conditions(subjects: Sequence[Subject]) -> list[str]:
    equal, sentences = [], []
    for what, read in _CONDITIONS.items():
        values = [read(subject) for subject in subjects]
        known = set(values) - {None}
        if len(known) > 1:
            each = "; ".join(f"{_name(s)} {v or 'unknown'}" for s, v in zip(subjects, values, strict=True))
            sentences.append(
                f"The comparison is not like for like, because the sides differ in {what}: {each}."
            )
        elif None in values:
            silent = [_name(s) for s, value in zip(subjects, values, strict=True) if value is None]
            sentences.append(f"Not reported by {joined(silent)}: {what}.")
        elif what in ("threads", "precision", "inputs"):
            equal.append("the same inputs" if what == "inputs" else str(values[0]))
    if "float16" in equal and any(subject.settings.device == "cpu" for subject in subjects):
        sentences.append("On a CPU, some runtimes compute a float16 model in float32, and others do not.")
    return ([f"Every side was given {', '.join(equal)}."] if equal else []) + sentences


def _families(entrants: Sequence[RankedRuntime]) -> Iterator[Block]:
    profiled = [entrant for entrant in entrants if entrant.shares]
    if not profiled:
        return
    names = {name for entrant in profiled for name in entrant.shares}
    order = sorted(names, key=lambda n: (n == OUTSIDE, -sum(e.shares.get(n, 0) for e in profiled), n))
    rows: list[list[Cell]] = [
        [name, *(Number(e.shares[name], "{:.1%}".format) if name in e.shares else "" for e in profiled)]
        for name in order
    ]
    yield GAP
    headings = ["family", *(_name(entrant.subject) for entrant in profiled)]
    yield Table(headings, rows, "l" + "r" * len(profiled), len(names - {OUTSIDE}), "By operator family")
    yield Paragraph(
        "Each column shows shares of that side's profiled time. A fused kernel counts as its heaviest step.",
        "faint",
    )
    slowed = [
        f"{_name(entrant.subject)} ({format_change(entrant.overhead)})"
        for entrant in profiled
        if entrant.overhead and entrant.overhead >= LARGE_OVERHEAD
    ]
    if slowed:
        yield Paragraph(
            f"The profiler slowed {joined(slowed)}, so those shares include much profiler overhead. "
            "The medians were measured without the profiler.",
            "warning",
        )
