"""Finds the same function on two sides, whose files may be other builds and have other names."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from truetick.results.functions import FrameKind, Routine, Samples, StackFrame

#: Cosines between counts of instructions. Builds of one function reach 0.98, but so can unrelated code.
_TWIN, _ALIKE, _MARGIN = 0.98, 0.8, 0.01
_SIZE_FACTOR = 1.25
POOL = "other unnamed code"


class FunctionKey(NamedTuple):
    kind: FrameKind
    name: str
    module: str


def keys_of(samples: Samples) -> list[FunctionKey]:
    return [FunctionKey(frame.kind, frame.name, frame.module) for frame in samples.frames]


def match_frames(baseline: Samples, candidate: Samples) -> tuple[list[FunctionKey], list[FunctionKey]]:
    """A key for each frame of each side. The same function has the same, in the candidate's words."""
    renamed = _renamed_modules(baseline.frames, candidate.frames)
    old = [
        FunctionKey(kind, renamed.get(name, name) if kind == "process" else name, renamed.get(module, module))
        for kind, name, module in keys_of(baseline)
    ]
    new = keys_of(candidate)
    sides = (old, baseline.frames), (new, candidate.frames)
    modules: defaultdict[str, tuple[dict[int, Routine], ...]] = defaultdict(lambda: ({}, {}))
    for side, (keys, frames) in enumerate(sides):
        for number, (key, frame) in enumerate(zip(keys, frames, strict=True)):
            if frame.routine:
                modules[key.module][side][number] = frame.routine
    shared = set(old) & set(new)
    for module, (before, after) in modules.items():
        # In one build, or with one side only, an address is as good as a name.
        if not (before and after) or len({r.build for side in (before, after) for r in side.values()}) == 1:
            continue
        before = {n: r for n, r in before.items() if r.stripped or old[n] not in shared}
        after = {n: r for n, r in after.items() if r.stripped or new[n] not in shared}
        for first, second in _twins(before, after):
            old[first] = new[second]
            del before[first], after[second]
        for keys, own, others in ((old, before, after), (new, after, before)):
            for number, routine in own.items():
                if _is_ambiguous(routine, list(others.values())):
                    keys[number] = FunctionKey("native", POOL, module)
    return old, new


def likeness(first: Routine, second: Routine) -> float:
    dot = sum(count * second.mnemonics.get(mnemonic, 0) for mnemonic, count in first.mnemonics.items())
    return dot and dot / math.hypot(*first.mnemonics.values()) / math.hypot(*second.mnemonics.values())


def _twins(before: dict[int, Routine], after: dict[int, Routine]) -> list[tuple[int, int]]:
    """Stripped routines that are much alike, and clearly more so than either is like any other."""
    scores = {
        # Code that is the same to the last instruction is ahead of all that is merely close.
        (first, second): likeness(a, b) + 2 * _MARGIN * (a.mnemonics == b.mnemonics)
        for first, a in before.items()
        for second, b in after.items()
        if a.stripped and b.stripped and a.mnemonics and b.mnemonics
        if max(a.size, b.size) <= _SIZE_FACTOR * min(a.size, b.size)
    }
    return [
        pair
        for pair, score in scores.items()
        if score >= _TWIN
        and all(
            score - rival >= _MARGIN
            for other, rival in scores.items()
            if other != pair and (other[0] == pair[0] or other[1] == pair[1])
        )
    ]


def _is_ambiguous(routine: Routine, others: Sequence[Routine]) -> bool:
    """Otherwise nothing on the other side could be the same function, and it keeps a row of its own."""
    if not routine.mnemonics:
        return routine.stripped
    return any(
        (routine.stripped or other.stripped)
        and likeness(routine, other) >= _ALIKE
        # Another width is the news, even if it is the same function.
        and routine.executes == other.executes
        for other in others
    )


def _renamed_modules(old: Sequence[StackFrame], new: Sequence[StackFrame]) -> dict[str, str]:
    """As in old.py against new.py: files that only one side has, and that hold the same functions."""
    before, after = ({frame.module for frame in frames} for frames in (old, new))
    gone = [frame for frame in old if frame.module not in after]
    come = [frame for frame in new if frame.module not in before]
    votes = Counter((a.module, b.module) for a in gone for b in come if _could_be(a, b))
    renamed: dict[str, str] = {}
    for (first, second), _ in votes.most_common():
        if first not in renamed and second not in renamed.values():
            renamed[first] = second
    return renamed


def _could_be(a: StackFrame, b: StackFrame) -> bool:
    if a.routine and b.routine and (a.routine.stripped or b.routine.stripped):
        return a.routine.build == b.routine.build or likeness(a.routine, b.routine) >= _TWIN
    return (a.kind, a.name, a.is_library) == (b.kind, b.name, b.is_library) and not a.is_library
