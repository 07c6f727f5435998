"""Divides the difference between two sides among their functions, with an interval over pairs for each."""

import math
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

import numpy as np

from truetick.analysis.functions.matching import FunctionKey, match_frames
from truetick.analysis.functions.times import FUNCTION_KINDS, KeyPath, StackTimes, main_sites, site_name
from truetick.analysis.intervals import mean_and_spread, sequential_half_width
from truetick.results.functions import FunctionChange, FunctionKind, SampledChange, Samples
from truetick.results.values import Array

_Group = TypeVar("_Group", bound=Hashable)


class PairedStacks:
    """Both sides need the same number of processes, and at least one."""

    def __init__(self, baseline: Samples, candidate: Samples) -> None:
        keys = match_frames(baseline, candidate)
        self.old, self.new = StackTimes(baseline, keys[0]), StackTimes(candidate, keys[1])
        # The machine's speed differs from pair to pair, for both sides alike. That is no function's doing.
        speed = np.sqrt(np.maximum(self.old.wall * self.new.wall, 1e-9))
        for side in (self.old, self.new):
            side.scale(np.median(speed) / speed)
        #: What one sample adds to a process's time. Pairs that agree more closely do so by chance.
        self._grain = max(p.wall / max(1, p.samples) for s in (baseline, candidate) for p in s.processes)

    def change(self, name: str, before: Array, after: Array) -> FunctionChange:
        """The interval stays valid however often it is looked at, so sampling may stop once it is clear."""
        delta, spread = mean_and_spread((after - before).tolist())
        half_width = sequential_half_width(len(before), spread, unseen=3 * self._grain)
        low, high = (delta - half_width, delta + half_width) if math.isfinite(half_width) else (None, None)
        baseline, candidate = float(before.mean()), float(after.mean())
        return FunctionChange(
            name=name, delta=delta, low=low, high=high, baseline=baseline, candidate=candidate
        )

    def by(self, group: Callable[[StackTimes, KeyPath], _Group]) -> dict[_Group, FunctionChange]:
        """Largest change first."""
        old, new = (side.by(lambda path, side=side: group(side, path)) for side in (self.old, self.new))  # type: ignore[misc]
        changes = {key: self.change("", old[key], new[key]) for key in [*old | new]}
        return dict(sorted(changes.items(), key=lambda entry: -abs(entry[1].delta)))


class FunctionAttribution:
    def __init__(self, baseline: Samples, candidate: Samples) -> None:
        paired = PairedStacks(baseline, candidate)
        old, new = paired.old, paired.new
        self.samples = baseline, candidate
        #: Of self time, with the rows for system time and waiting among them.
        self.leaves = paired.by(lambda _, path: path[-1])
        self.sites = paired.by(lambda side, path: side.site(path))
        placed = paired.by(lambda side, path: (path[-1], side.site(path)))
        self.site_of = main_sites({place: change.delta for place, change in placed.items()})
        for key, row in self.leaves.items():
            row.name, row.module, row.within = key.name, key.module, site_name(self.site_of.get(key), key)
            row.kind = cast(FunctionKind, key.kind) if key.kind in FUNCTION_KINDS else None
            if not (row.kind or row.is_clear):
                row.within = None  # Waiting and system time are everywhere, so noise would pick the place.
            row.baseline_executes, row.candidate_executes = old.executes.get(key), new.executes.get(key)
        system, waiting, unsampled = (
            self.leaves.get(FunctionKey(kind, kind, "")) or FunctionChange(name=kind, delta=0)
            for kind in ("system", "waiting", "unsampled")
        )
        self.summary = SampledChange(
            pairs=old.count,
            system=system,
            waiting=waiting,
            unsampled=unsampled,
            overlap=paired.change("overlap", old.overlap(), new.overlap()),
            total=paired.change("sampled run", old.wall, new.wall),
        )

    @property
    def functions(self) -> list[FunctionChange]:
        return [row for row in self.leaves.values() if row.kind]
