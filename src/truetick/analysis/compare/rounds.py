"""Which times of a pair of processes are compared. A round is one turn of each side."""

import math
from collections.abc import Sequence

from truetick.results.clock import Clock
from truetick.results.readings import Series, samples

Round = tuple[Series, Series]

#: A turn whose threads waited for a core for less than this share of it was not disturbed.
_QUIET = 0.05
_FEWEST_QUIET_ROUNDS = 5
#: A side that is disturbed this many times as often as the other may be disturbing itself.
_ONE_SIDED = 2


def compared_rounds(
    baseline: Sequence[Series], candidate: Sequence[Series], clocks: Sequence[list[Clock]]
) -> list[Round]:
    """Several threads' waits cannot be taken off their samples, so the rounds without any are preferred."""
    rounds = list(zip(baseline, candidate, strict=False))
    disturbed = [[_is_disturbed(*each) for each in zip(turns, clocks, strict=True)] for turns in rounds]
    quiet = [turns for turns, sides in zip(rounds, disturbed, strict=True) if not any(sides)]
    counts = [sum(side) for side in zip(*disturbed, strict=True)]
    if len(quiet) < _FEWEST_QUIET_ROUNDS or max(counts) > _ONE_SIDED * min(counts):
        return rounds
    return quiet


def _is_disturbed(turn: Series, clocks: list[Clock]) -> bool:
    return bool(turn.queued_ns) and (turn.queued_ns or 0) > _QUIET * duration(turn, clocks)


def duration(turn: Series, clocks: list[Clock]) -> float:
    """Of its samples together."""
    return math.fsum(samples(turn, clocks)) * turn.batch


def neighbours_times(turns: Round, clocks: Sequence[list[Clock]]) -> list[list[float]]:
    # Taking the wait off one side alone would favour it.
    read = samples if any(turn.waited_ns is None for turn in turns) else own_times
    return [read(*each) for each in zip(turns, clocks, strict=True)]


def own_times(turn: Series, clocks: list[Clock]) -> list[float]:
    """A turn's samples without its wait for a core that other programs held.

    Only the turn's whole wait is known. It is taken off the slowest samples, which it most likely made so.
    """
    times = samples(turn, clocks)
    slowest = sorted(times, reverse=True)
    remaining = -(turn.waited_ns or 0) / turn.batch
    for count, time in enumerate(slowest, 1):
        remaining += time
        level = remaining / count
        if level >= (slowest[count] if count < len(times) else 1):
            return [min(each, level) for each in times]
    return times
