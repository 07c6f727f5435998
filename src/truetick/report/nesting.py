"""Lays events out in rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from truetick.results.trace import Event


class Placed(NamedTuple):
    event: Event
    #: An event that overlaps another of its lane, without lying inside it, moves to a further track.
    track: int
    depth: int


def placed_events(events: Iterable[Event]) -> Iterator[Placed]:
    """By start, each parent before its children."""
    lanes: defaultdict[int, list[list[int]]] = defaultdict(list)
    for event in sorted(events, key=lambda event: (event.start, -event.end)):
        tracks = lanes[event.lane]
        track = next((n for n, open_ends in enumerate(tracks) if _takes(open_ends, event)), len(tracks))
        if track == len(tracks):
            tracks.append([])
        yield Placed(event, track, len(tracks[track]))
        tracks[track].append(event.end)


def _takes(open_ends: list[int], event: Event) -> bool:
    while open_ends and open_ends[-1] <= event.start:
        open_ends.pop()
    return not open_ends or event.end <= open_ends[-1]
