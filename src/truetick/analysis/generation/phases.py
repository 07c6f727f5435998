"""Takes a trace apart into prefill and decode."""

from msgspec.structs import replace

from truetick.analysis.operators.accounting import break_down
from truetick.results.metrics import PHASES, Phase
from truetick.results.profile import Breakdown
from truetick.results.trace import Event, Trace


def phase_breakdowns(trace: Trace) -> dict[Phase, Breakdown]:
    """Empty for anything but a language model."""
    named = {operator.phase for operator in trace.operators}
    found = {phase: break_down(only_phase(trace, phase)) for phase in PHASES if phase in named}
    return {phase: own for phase, own in found.items() if own.types and own.total}


def only_phase(trace: Trace, phase: Phase) -> Trace:
    """A run is cut where its last prefill operator ends, so the two phases add up to the whole."""
    kept = [index for index, operator in enumerate(trace.operators) if operator.phase == phase]
    places = {index: place for place, index in enumerate(kept)}
    runs = []
    for run in trace.runs:
        ends = (event.end for event in run.events if trace.operators[event.operator].phase == "prefill")
        cut = max(ends, default=run.start)
        start, end = (run.start, cut) if phase == "prefill" else (cut, run.end)
        events = [
            Event(places[e.operator], e.start, e.end, e.lane) for e in run.events if e.operator in places
        ]
        runs.append(replace(run, start=start, end=end, events=events))
    return replace(trace, operators=[trace.operators[index] for index in kept], runs=runs)
