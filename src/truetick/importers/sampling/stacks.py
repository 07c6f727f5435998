"""Divides the time of a process's sampled turns among stacks, so that nothing is left over."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise, takewhile

import numpy as np

from truetick.importers.sampling.symbols import FrameTable
from truetick.results.functions import FrameKind, RawSamples, SampledProcess, Stack
from truetick.results.trace import Trace

_Path = tuple[int, ...]
#: The system's account of kernel time moves in ticks of up to this many ns.
_TICK = 1e7
#: CPU time that has no samples, and is not the kernel's either, gets a row from this share on.
_MISSED = 0.15


def sampled_process(
    turns: Sequence[RawSamples], table: FrameTable, trace: Trace | None = None
) -> SampledProcess:
    """`trace` has the operators of the same runs."""
    operator_at = _operators(turns, trace, table)
    times: defaultdict[_Path, float] = defaultdict(float)
    #: By Python stack: the calling thread's wall and CPU time, and the user time of its samples.
    walls, cpus, users = (defaultdict[_Path, float](float) for _ in range(3))
    for turn in turns:
        functions = [table.number("python", *function) for function in turn.functions]
        stacks = [tuple(functions[index] for index in stack) for stack in turn.stacks]
        interpreters = set(turn.interpreters)
        for moment, program, stack, places in turn.samples:
            python = () if stack is None else stacks[stack]
            process = () if program is None else (table.number("process", program),)
            path = operator_at(moment) + process + python
            users[path] += turn.period
            native = places
            if python or not process:
                # The Python stack says what the interpreter was doing.
                native = list(takewhile(lambda place: place[0] not in interpreters, places))  # noqa: B023
            if native or not places:
                path += tuple(table.native([(turn.files[file], offset) for file, offset in native]))
            elif not python:
                path += (table.number("python", "unnamed code", "Python", is_library=True),)
            times[path] += turn.period
        for moment, stack, wall, cpu in turn.ticks:
            path = operator_at(moment) + stacks[stack]
            walls[path] += wall
            cpus[path] += cpu
    table.describe()

    def spread(kind: FrameKind, total: float, weights: Mapping[_Path, float]) -> None:
        """Under the stacks that have a claim to it. What they cannot claim stays at the top."""
        claims = {path: weight for path, weight in weights.items() if weight > 0}
        scale = min(1, total / (sum(claims.values()) or 1))
        for path, weight in claims.items():
            times[(*path, table.number(kind, kind))] += weight * scale
        times[table.number(kind, kind),] += max(0, total - sum(claims.values()))

    wall, cpu, kernel, queued = (
        sum(getattr(turn, name) for turn in turns) for name in ("wall", "cpu", "system", "queued")
    )
    kernel = min(kernel, cpu)
    if any(turn.refusal for turn in turns):
        # Native calls then count as the Python function's own time.
        own = {path: time for path, time in cpus.items() if path and table.frames[path[-1]].kind == "python"}
        times.update({path: time * (1 - kernel / (cpu or 1)) for path, time in own.items()})
    # A virtual machine's lost time is sampled too, though it is no CPU time.
    scale = min(1, cpu / (sum(times.values()) or 1))
    times.update({path: time * scale for path, time in times.items()})
    rest = max(0, cpu - sum(times.values()))
    is_missed = rest - kernel > _MISSED * cpu + 2 * math.sqrt(_TICK * (kernel + _TICK))
    # What complete samples leave over is a finer measure of the kernel's time than its ticks are.
    system = min(kernel, rest) if is_missed or any(turn.refusal for turn in turns) else rest
    spread("unsampled", max(0, rest - system), {})
    # Threads that run at once could hide a wait from the first figure, and the second misses short ones.
    waiting = max(0, wall - cpu - queued, sum(map(_silence, turns)) - rest - queued)
    # A wait that is shorter than a tick leaks into other stacks by the first figure. The second is noisy.
    asleep = {path: min(2 * (walls[path] - cpus[path]), walls[path] - users[path]) for path in walls}
    spread("waiting", waiting, asleep)
    spread("system", system, {path: min(cpus[path], walls[path]) - users[path] for path in walls})
    runs = sum(turn.runs for turn in turns)
    return SampledProcess(
        runs=runs,
        samples=sum(len(turn.samples) or len(turn.ticks) for turn in turns),
        wall=round(min(wall, sum(times.values())) / runs, 3),
        stacks=[Stack(list(path), round(time / runs, 3)) for path, time in times.items() if time > 0],
    )


def _silence(turn: RawSamples) -> float:
    """The stretches in which no thread had a sample, though one that ran would have."""
    moments = np.array([sample[0] for sample in turn.samples], np.int64)
    gaps = [
        later - earlier
        for start, end in (() if turn.refusal else turn.windows)
        for earlier, later in pairwise([start, *moments[(start <= moments) & (moments <= end)].tolist(), end])
    ]
    return sum(gap - 2 * turn.period for gap in gaps if gap > 2 * turn.period)


def _operators(turns: Sequence[RawSamples], trace: Trace | None, table: FrameTable) -> Callable[[int], _Path]:
    """The innermost operator at each moment that was sampled, where that is certain."""
    readings = [reading for turn in turns for reading in turn.readings]
    if not (trace and trace.timeline and not trace.truncated and 0 < len(readings) <= len(trace.runs)):
        return lambda _: ()
    runs, to_ns = trace.runs[-len(readings) :], trace.clock.to_unit
    # The profiler has a clock of its own. Each of its runs lies within the call that made it.
    earliest = max(start - to_ns(run.start) for (start, _), run in zip(readings, runs, strict=True))
    latest = min(end - to_ns(run.end) for (_, end), run in zip(readings, runs, strict=True))
    if earliest - latest > 0.02 * min(end - start for start, end in readings):
        return lambda _: ()
    seen = sorted(each[0] for turn in turns for each in (*turn.samples, *turn.ticks))
    moments = np.array(seen, np.int64) - (earliest + latest) // 2
    events = sorted((event for run in runs for event in run.events), key=lambda e: (e.start, -e.end))
    spans = np.searchsorted(moments, [(to_ns(event.start), to_ns(event.end)) for event in events])
    found: dict[int, tuple[int | None, _Path]] = {}
    for event, (first, last) in zip(events, spans.tolist(), strict=True):
        for moment in seen[first:last]:
            # Of operators that run at once, either could be the one.
            is_alone = moment not in found or found[moment][0] == event.lane
            frame = table.number("operator", trace.operators[event.operator].type)
            found[moment] = (event.lane, (frame,)) if is_alone else (None, ())
    return lambda moment: found.get(moment, (None, ()))[1]
