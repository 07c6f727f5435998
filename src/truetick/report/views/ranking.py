"""Runtimes in order of speed, with their time by operator family."""

from collections.abc import Callable, Sequence

from truetick.analysis.compare.ranking import RankedRuntime, rankings
from truetick.analysis.operators.accounting import LARGE_OVERHEAD
from truetick.analysis.operators.families import OUTSIDE
from truetick.report.render.screen import Screen
from truetick.report.views.scale import Scale, shared_scales
from truetick.report.views.wording import interval_name
from truetick.results.comparison import Comparison
from truetick.results.quantities import counted, format_shape, joined, significant
from truetick.results.subject import Subject

_OUTPUTS = {"agree": "agree", "differ": "differ", "not-compared": "not compared"}
_CONDITIONS: dict[str, Callable[[Subject], str | None]] = {
    "threads": lambda subject: counted(subject.threads, "thread") if subject.threads else None,
    "precision": lambda subject: subject.precision,
    "inputs": lambda subject: ", ".join(
        sorted(f"{i.dtype} {format_shape(i.shape)} ({i.origin})" for i in subject.inputs)
    ),
    "device": lambda subject: subject.settings.option.get("device", subject.settings.device).lower(),
    "target": lambda subject: subject.settings.on,
}


def draw_rankings(screen: Screen, result: Comparison) -> bool:
    """Returns whether there was any to draw."""
    found = rankings(result)
    for entrants in found:
        screen.line()
        _draw_places(screen, entrants)
        screen.lines(_conditions([entrant.subject for entrant in entrants]))
        _draw_families(screen, entrants)
    return bool(found)


def _name(subject: Subject) -> str:
    return subject.label.removeprefix("runtime=")


def _factor(ratio: float) -> str:
    return f"{significant(ratio, 3 if ratio >= 1 else 2)}x"


def _draw_places(screen: Screen, entrants: Sequence[RankedRuntime]) -> None:
    winners = [_name(entrant.subject) for entrant in entrants if entrant.place == 1]
    workloads = {entrant.subject.workload.name for entrant in entrants}
    on = f" on {workloads.pop()}" if len(workloads) == 1 else ""
    if len(winners) == 1:
        headline = f"{winners[0]} is the fastest"
    elif any(entrant.change and entrant.change.low for entrant in entrants):
        headline = f"{joined(winners)} cannot be told apart"
    else:
        headline = f"Too few pairs to rank {joined(winners)}"
    screen.line(f"{headline}{on}.", "bold")
    places = [entrant.place for entrant in entrants]
    unit = next(entrant.change.unit for entrant in entrants if entrant.change)
    scale = shared_scales((entrant.time or 0, unit) for entrant in entrants)[unit]
    rows = []
    for entrant in entrants:
        change = entrant.change
        rows.append(
            [
                f"{'=' if places.count(entrant.place) > 1 else ''}{entrant.place}",
                _name(entrant.subject),
                scale.for_row(entrant.time).time(entrant.time) if entrant.time else "",
                _factor(change.ratio) if change else "baseline",
                f"{_factor(change.low)} to {_factor(change.high)}"
                if change and change.low and change.high
                else "",
                _OUTPUTS[change.outputs.status] if change and change.outputs else "",
            ]
        )
    confidence = min(entrant.change.confidence for entrant in entrants if entrant.change)
    screen.table(["", "side", "time", "ratio", interval_name(confidence), "outputs"], rows, "rlrrrl")


def _conditions(subjects: Sequence[Subject]) -> list[str]:
    equal, sentences = [], []
    for what, read in _CONDITIONS.items():
        values = [read(subject) for subject in subjects]
        known = set(values) - {None}
        if len(known) > 1:
            each = "; ".join(f"{_name(s)} {v or 'unknown'}" for s, v in zip(subjects, values, strict=True))
            sentences.append(f"Not on equal terms, as they differ in {what}: {each}.")
        elif None in values:
            silent = [_name(s) for s, value in zip(subjects, values, strict=True) if value is None]
            sentences.append(f"Not known for {joined(silent)}: {what}.")
        elif what in ("threads", "precision", "inputs"):
            equal.append("the same inputs" if what == "inputs" else str(values[0]))
    if "float16" in equal and any(subject.settings.device == "cpu" for subject in subjects):
        sentences.append("On a CPU, some runtimes compute a float16 model in float32, and others do not.")
    return ([f"Each was given {', '.join(equal)}."] if equal else []) + sentences


def _draw_families(screen: Screen, entrants: Sequence[RankedRuntime]) -> None:
    profiled = [(entrant, entrant.time) for entrant in entrants if entrant.shares and entrant.time]
    if not profiled:
        return
    names = {name for entrant, _ in profiled for name in entrant.shares}
    order = sorted(names, key=lambda n: (n == OUTSIDE, -sum(e.shares.get(n, 0) for e, _ in profiled), n))
    unit = next(entrant.change.unit for entrant in entrants if entrant.change)
    scale = Scale(profiled[0][1], unit)
    rows = [
        [name, *(scale.number(e.shares[name] * time) if name in e.shares else "" for e, time in profiled)]
        for name in order
    ]
    rows.append(["total", *(scale.number(time) for _, time in profiled)])
    screen.line()
    headings = [f"family ({scale.name})", *(_name(entrant.subject) for entrant, _ in profiled)]
    screen.table(headings, rows, "l" + "r" * len(profiled), dim_from=len(names - {OUTSIDE}))
    screen.line(
        "Shares of profiled runs, scaled to each side's time. A fused kernel counts under its heaviest step.",
        "dim",
    )
    slowed = [
        f"{_name(entrant.subject)} took {entrant.overhead:,.1f}x as long"
        for entrant, _ in profiled
        if entrant.overhead and entrant.overhead >= LARGE_OVERHEAD
    ]
    if slowed:
        screen.line(
            f"Under the profiler {joined(slowed)}, so much of that split is the profiler's own cost. "
            "The totals were timed without it.",
            "yellow",
        )
