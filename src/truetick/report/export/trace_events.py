"""Any result in the Trace Event Format, which Perfetto opens."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from truetick.errors import UsageError
from truetick.quantities import Unit, format_shape
from truetick.report.nesting import placed_events
from truetick.report.parts import sides_of
from truetick.report.readings import readings_of
from truetick.report.render.text import printable
from truetick.results.comparison import Side
from truetick.results.document import Document
from truetick.results.readings import clock_named
from truetick.results.trace import Event, Operator, Trace

#: The lane of the runs themselves.
_RUNS = -1


class _Slice(NamedTuple):
    track: str
    name: str
    category: str
    #: In whole ns.
    start: int
    end: int
    details: dict[str, str]


def as_trace(result: Document) -> str:
    events: list[dict[str, object]] = []
    threads = 0
    sources = list(sides_of(result))
    for pid, (label, source) in enumerate(sources, 1):
        tids: dict[str, int] = {}
        for piece in (*_operator_slices(source.traces), *_reading_slices(source)):
            if not tids:
                events.append(_naming("process_name", label, pid, 0))
            if piece.track not in tids:
                # Perfetto takes a thread whose id is a process's for that process's main thread.
                threads += 1
                tids[piece.track] = len(sources) + threads
                events.append(_naming("thread_name", piece.track, pid, tids[piece.track]))
            named = {"ph": "X", "name": piece.name, "cat": piece.category}
            times = {"ts": piece.start / 1000, "dur": (piece.end - piece.start) / 1000}
            details = {"args": piece.details} if piece.details else {}
            events.append({**named, **times, "pid": pid, "tid": tids[piece.track], **details})
    if not events:
        raise UsageError("This result holds no single run to put in a trace. Use --html or --csv instead.")
    return msgspec.json.encode({"traceEvents": events, "displayTimeUnit": "ns"}).decode() + "\n"


def _naming(what: str, name: str, pid: int, tid: int) -> dict[str, object]:
    return {"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": printable(name)}}


def _operator_slices(traces: Sequence[Trace]) -> Iterator[_Slice]:
    """Each trace had a process and a clock of its own, so they follow one another."""
    offset = 0
    for trace in traces:
        caveat = ("" if trace.timeline else ", laid end to end") + _in_ticks(trace.clock.unit)
        kinds = [(printable(o.name), printable(o.type), _details(o)) for o in trace.operators]
        # Perfetto drops a slice that overlaps another without nesting, so runs are placed as events are.
        events = [event for run in trace.runs for event in run.events]
        for number, run in enumerate(trace.runs, 1):
            events.append(Event(len(kinds), run.start, run.end, _RUNS))
            name = f"mean of {trace.mean_of:,} runs" if trace.mean_of else f"run {number}"
            kinds.append((name, "warm-up" if run.warmup else "run", {}))
        origin, to_ns = min((event.start for event in events), default=0), trace.clock.to_unit
        for event, track, _ in placed_events(events):
            lane = "profiled runs" if event.lane == _RUNS else f"lane {event.lane + 1}"
            lane += (f", overlap {track}" if track else "") + caveat
            name, kind, details = kinds[event.operator]
            start, end = offset + to_ns(event.start - origin), offset + to_ns(event.end - origin)
            yield _Slice(lane, name, kind, start, max(start, end), details)
        offset += to_ns(max((event.end for event in events), default=0) - origin)


def _details(operator: Operator) -> dict[str, str]:
    details = {
        "type": operator.type,
        "kernel": operator.kernel,
        "provider": operator.provider,
        "dtype": operator.dtype,
        "inputs": ", ".join(map(format_shape, operator.input_shapes)),
        "source": operator.source,
    }
    return {key: printable(value) for key, value in details.items() if value}


def _reading_slices(source: Side) -> Iterator[_Slice]:
    """Counters wrap and files give only durations, so the time between readings is not known."""
    clocks, position = source.subject.clocks, 0
    turn = next((turn for process in source.processes for turn in process.turns), None)
    if turn is None:
        return
    track = "unprofiled runs, laid end to end" + _in_ticks(clock_named(clocks, turn.clock).unit)
    for reading in readings_of(source.processes, clocks):
        length = 0 if reading.phase == "set-aside" else max(0, round(reading.time * reading.batch))
        name = reading.phase + (f" of {reading.batch:,} runs" if reading.batch > 1 else "")
        details = {"process": str(reading.process)}
        if reading.reason:
            details["reason"] = printable(reading.reason)
        yield _Slice(track, name, reading.phase, position, position + length, details)
        position += length


def _in_ticks(unit: Unit) -> str:
    return ", 1 tick drawn as 1 ns" if unit == "ticks" else ""
