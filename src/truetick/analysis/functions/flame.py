"""Sampled stacks as a tree, for a flame graph of one side or of the difference between two."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from truetick.analysis.functions.attribution import PairedStacks
from truetick.analysis.functions.times import KeyPath, StackTimes
from truetick.results.functions import FlameBox, FunctionChange, Samples
from truetick.results.values import Array

#: A box with less of the whole than this could not be seen, and stays in its parent.
_NARROWEST = 0.002
_DEEPEST = 100


def flame_of(samples: Samples) -> list[FlameBox]:
    side = StackTimes(samples)
    return _boxes(side, side, lambda _, time: FunctionChange(name="", delta=0, candidate=float(time.mean())))


def differential_flame(baseline: Samples, candidate: Samples) -> list[FlameBox]:
    paired = PairedStacks(baseline, candidate)
    return _boxes(paired.old, paired.new, lambda before, after: paired.change("", before, after))


def _boxes(
    old: StackTimes, new: StackTimes, figures: Callable[[Array, Array], FunctionChange]
) -> list[FlameBox]:
    widths: defaultdict[KeyPath, float] = defaultdict(float)
    sums: list[defaultdict[KeyPath, Array]] = [defaultdict(old.zeros), defaultdict(new.zeros)]
    for path in [*old.stacks | new.stacks]:
        times = old.stacks[path], new.stacks[path]
        width = float(max(each.mean() for each in times))
        for start in _starts(path):
            widths[start] += width
            for side, each in zip(sums, times, strict=True):
                side[start] += each
    children = defaultdict(list)
    for path in sorted(widths, key=lambda path: -widths[path]):
        if path and widths[path] >= _NARROWEST * widths[()] > 0:
            children[path[:-1]].append(path)

    def below(parent: KeyPath) -> list[FlameBox]:
        return [
            FlameBox(*p[-1], figures(sums[0][p], sums[1][p]), widths[p], below(p)) for p in children[parent]
        ]

    return below(())


def _starts(path: KeyPath) -> Iterator[KeyPath]:
    return (path[:depth] for depth in range(min(len(path), _DEEPEST) + 1))
