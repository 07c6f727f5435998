"""Lays events out in rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from truetick.results.trace import Event


def placed_events(events: Iterable[Event]) -> Iterator[tuple[Event, int, int]]:
    """Each with its track and depth, by start, and each parent before its children.

    An event that overlaps another of its lane, without lying inside it, moves to a further track.
    """
    lanes: defaultdict[int, list[list[int]]] = defaultdict(list)
    for event in sorted(events, key=lambda event: (event.start, -event.end)):
        tracks = lanes[event.lane]
        track = next((n for n, open_ends in enumerate(tracks) if _takes(open_ends, event)), len(tracks))
        if track == len(tracks):
            tracks.append([])
        yield event, track, len(tracks[track])
        tracks[track].append(event.end)


def _takes(open_ends: list[int], event: Event) -> bool:
    while open_ends and open_ends[-1] <= event.start:
        open_ends.pop()
    return not open_ends or event.end <= open_ends[-1]
