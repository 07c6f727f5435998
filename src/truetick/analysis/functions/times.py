"""A side's sampled time by stack, and the table of functions that a profile shows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import TypeVar, cast

import numpy as np

from truetick.analysis.functions.matching import POOL, FunctionKey, keys_of
from truetick.results.functions import FunctionKind, FunctionTime, SampledRun, Samples
from truetick.results.values import Array

KeyPath = tuple[FunctionKey, ...]
_Group = TypeVar("_Group", bound=Hashable)

FUNCTION_KINDS = ("python", "native")
#: A function is said to be within a place that has this much of its time, or of its change.
_MOSTLY = 0.6


class StackTimes:
    """Each array has a time for each process, in ns a run."""

    def __init__(self, samples: Samples, keys: list[FunctionKey] | None = None) -> None:
        keys = keys or keys_of(samples)
        self.count = len(samples.processes)
        self.wall = np.array([process.wall for process in samples.processes], float)
        self.stacks: defaultdict[KeyPath, Array] = defaultdict(self.zeros)
        for index, process in enumerate(samples.processes):
            for stack in process.stacks:
                self.stacks[tuple(keys[frame] for frame in stack.frames)][index] += stack.time
        frames = list(zip(keys, samples.frames, strict=True))
        self._own = {key for key, frame in frames if frame.kind == "python" and not frame.is_library}
        widths: defaultdict[FunctionKey, set[str | None]] = defaultdict(set)
        for key, frame in frames:
            widths[key] |= {frame.routine.executes} - {None} if frame.routine else set()
        self.executes = {key: w.pop() for key, w in widths.items() if len(w) == 1 and key.name != POOL}

    def zeros(self) -> Array:
        return np.zeros(self.count)

    def scale(self, factors: Array) -> None:
        for times in (self.wall, *self.stacks.values()):
            times *= factors

    def by(self, group: Callable[[KeyPath], _Group]) -> defaultdict[_Group, Array]:
        sums: defaultdict[_Group, Array] = defaultdict(self.zeros)
        for path, times in self.stacks.items():
            sums[group(path)] += times
        return sums

    def site(self, path: KeyPath) -> FunctionKey | None:
        """What a user would look in: its operator, or else their own innermost function, or its program."""
        operators = (key for key in path if key.kind == "operator")
        own = (key for key in reversed(path) if key in self._own)
        programs = (key for key in path if key.kind == "process")
        return next(operators, None) or next(own, None) or next(programs, None)

    def overlap(self) -> Array:
        return np.asarray(np.maximum(0, sum(self.stacks.values(), self.zeros()) - self.wall))


def main_sites(
    amounts: Mapping[tuple[FunctionKey, FunctionKey | None], float],
) -> dict[FunctionKey, FunctionKey]:
    """`amounts` is by function and site. A function that is spread over several sites is left out."""
    totals: defaultdict[FunctionKey, float] = defaultdict(float)
    for (function, _), amount in amounts.items():
        totals[function] += amount
    ranked = sorted(amounts.items(), key=lambda entry: abs(entry[1]))
    return {
        function: site
        for (function, site), amount in ranked
        if site and totals[function] and amount / totals[function] >= _MOSTLY
    }


def main_width(samples: Samples, operators: Collection[str]) -> str | None:
    """What these types of operator spend the most time executing. None if that is not known, or is Python."""
    times: defaultdict[str | None, float] = defaultdict(float)
    for stack in (stack for process in samples.processes for stack in process.stacks):
        root, routine = samples.frames[stack.frames[0]], samples.frames[stack.frames[-1]].routine
        if root.kind == "operator" and root.name in operators:
            times[routine.executes if routine else None] += stack.time
    return max(times, key=times.__getitem__, default=None)


def site_name(site: FunctionKey | None, function: FunctionKey) -> str | None:
    """None where it would only repeat the function or its module."""
    if site is None or site == function or site.name == function.module:
        return None
    return site.module if site.name == "<module>" else site.name


def function_times(samples: Samples) -> tuple[list[FunctionTime], SampledRun]:
    times = StackTimes(samples)
    placed = times.by(lambda path: (path[-1], times.site(path)))
    sites = main_sites({place: float(each.mean()) for place, each in placed.items()})
    functions = [
        FunctionTime(
            name=key.name,
            module=key.module,
            kind=cast(FunctionKind, key.kind),
            time=float(each.mean()),
            within=site_name(sites.get(key), key),
            executes=times.executes.get(key),
        )
        for key, each in times.by(lambda path: path[-1]).items()
        if key.kind in FUNCTION_KINDS
    ]
    kinds = times.by(lambda path: path[-1].kind)
    run = SampledRun(
        runs=sum(process.runs for process in samples.processes),
        samples=sum(process.samples for process in samples.processes),
        system=float(kinds["system"].mean()),
        waiting=float(kinds["waiting"].mean()),
        unsampled=float(kinds["unsampled"].mean()),
        overlap=float(times.overlap().mean()),
        total=float(times.wall.mean()),
    )
    return sorted(functions, key=lambda function: -function.time), run
