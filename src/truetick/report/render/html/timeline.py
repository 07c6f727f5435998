"""A profile's runs, in the form that the page's script draws."""

from truetick.quantities import counted
from truetick.report.charts import Timeline
from truetick.report.nesting import placed_events
from truetick.report.render.text import printable
from truetick.results.trace import TracedRun

#: Beyond these, later runs are left to `--trace`.
_MOST_EVENTS, _MOST_RUNS = 200_000, 500
_HUES = 6


def timeline(chart: Timeline) -> dict[str, object]:
    """The script draws `data` at once, and `other_runs` only when asked."""
    trace = chart.trace
    used = [number for number, run in enumerate(trace.runs) if not run.warmup] or [0]
    typical = sorted(used, key=lambda n: trace.runs[n].end - trace.runs[n].start)[(len(used) - 1) // 2]
    kept, room = {typical}, _MOST_EVENTS - len(trace.runs[typical].events)
    for number, run in enumerate(trace.runs):
        room -= 0 if number == typical else len(run.events) + 1
        if room < 0 or len(kept) == _MOST_RUNS:
            break
        kept.add(number)
    hues = {kind: hue for hue, kind in enumerate(chart.types[:_HUES])}
    count, seconds = trace.clock.rate or (10**9, 1)

    def name(number: int) -> str:
        if trace.mean_of:
            return f"mean of {counted(trace.mean_of, 'run')}"
        warmup, median = trace.runs[number].warmup, number == typical and len(used) > 1
        return f"run {number + 1:,}" + (" (warm-up)" if warmup else " (median)" if median else "")

    runs = {number: trace.runs[number] for number in sorted(kept)}
    kinds: dict[tuple[str, int, bool], int] = {}
    kind_of = [
        kinds.setdefault(("" if o.type == o.name else o.type, hues.get(o.type, _HUES), o.wrapper), len(kinds))
        for o in trace.operators
    ]
    shown = _laid_out(runs[typical])
    data: dict[str, object] = {
        "unit": chart.unit,
        "tick": seconds * 10**9 / count,
        "operators": {
            "names": [printable(operator.name) for operator in trace.operators],
            "kindOf": kind_of,
            "kinds": [[printable(kind), hue, wrapper] for kind, hue, wrapper in kinds],
        },
        "runs": [
            {"name": name(number), "length": run.end - run.start} | (shown if number == typical else {})
            for number, run in runs.items()
        ],
        "first": list(runs).index(typical),
    }
    others = [None if number == typical else _laid_out(run) for number, run in runs.items()]
    legend = [(f"hue{hue}", kind) for kind, hue in hues.items()]
    legend += [(f"hue{_HUES}", "other")] if any(o.type not in hues for o in trace.operators) else []
    notes = [
        "" if trace.timeline else "The file has no start times, so the operators are laid end to end.",
        f"This page has {len(kept):,} of {len(trace.runs):,} runs; use --trace to get them all."
        * (len(kept) < len(trace.runs)),
    ]
    legend.append(("idle", "outside operators"))
    return {"data": data, "other_runs": others, "legend": legend, "caption": " ".join(notes).strip()}


def _laid_out(run: TracedRun) -> dict[str, object]:
    """Four numbers an event: its operator, its row, ticks since the last one's start, and its length."""
    placed = list(placed_events(run.events))
    rows = sorted({(event.lane, track, depth) for event, track, depth in placed})
    row_numbers = {row: number for number, row in enumerate(rows)}
    events: list[int] = []
    last = run.start
    for event, track, depth in placed:
        events += event.operator, row_numbers[event.lane, track, depth], event.start - last
        events.append(max(0, event.end - event.start))
        last = event.start
    return {"depths": [depth for *_, depth in rows], "events": events}
