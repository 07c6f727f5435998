"""Puts the events of LiteRT's profiler on one timeline. XNNPACK's have a duration and no start."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable
from typing import NamedTuple

from ..errors import WorkerError
from ..frames import Message

GRAPH, OPERATOR, DELEGATED, GRAPH_ENDED = 1, 2, 8, 32


class ProfilerEvent(NamedTuple):
    tag: str
    kind: int
    #: In microseconds.
    start: int
    duration: int
    node: int
    subgraph: int


class EventRecording:
    def __init__(self, describe_node: Callable[[int, str], Message]) -> None:
        self._describe_node = describe_node
        self._runs: list[tuple[int, int]] = []
        self._events: list[tuple[int, int, int]] = []
        self._operators: list[Message] = []
        self._indices: dict[Hashable, int] = {}
        self._parents: set[int] = set()
        self._numbers: Counter[str] = Counter()

    def add(self, events: list[ProfilerEvent]) -> None:
        """Whole runs, with their events as they began."""
        # Where the last event ended, and the node before it: each delegate numbers its operators from zero.
        now, after = 0, (-1, -1)
        outer: list[tuple[int, tuple[int, int]]] = []
        for event in events:
            if event.kind == GRAPH and event.tag == "Invoke":
                # The main graph is the run. LiteRT's own event for a run is missing with a SignatureDef.
                if not outer:
                    self._runs.append((event.start, event.start + event.duration))
                    after = (-1, -1)
                elif now > event.start and after in self._indices:
                    # The node before it has not ended: that is an IF or a WHILE.
                    self._parents.add(self._indices[after])
                outer.append((now, after))
                now = event.start
            elif event.kind == GRAPH_ENDED and outer:
                now, after = outer.pop()
            elif event.kind == OPERATOR:
                now, after = event.start + event.duration, (event.subgraph, event.node)
                self._events.append((self._index(after, event), event.start, now))
            elif event.kind == DELEGATED:
                index = self._index((after, event.node, event.tag), event)
                self._events.append((index, now, now + event.duration))
                now += event.duration

    def as_message(self, expected_runs: int) -> Message:
        if len(self._runs) != expected_runs:
            raise WorkerError(
                f"LiteRT's profiler recorded {len(self._runs)} of {expected_runs} runs. Profile fewer runs "
                "with --runs, or time the model with `truetick bench`."
            )
        return {
            "runs": self._runs,
            "operators": self._operators,
            "events": self._events,
            "parents": sorted(self._parents),
            "clock": "LiteRT profiler",
            "ticks_per_second": 10**6,
            "timeline": False,
        }

    def _index(self, key: Hashable, event: ProfilerEvent) -> int:
        if key not in self._indices:
            self._indices[key] = len(self._operators)
            self._operators.append(self._operator(event))
        return self._indices[key]

    def _operator(self, event: ProfilerEvent) -> Message:
        if event.kind == OPERATOR:
            facts = {} if event.subgraph else self._describe_node(event.node, event.tag)
            return {
                "name": f"{event.tag} @{event.node}",
                "type": event.tag,
                "provider": "not delegated",
                **facts,
            }
        kind = re.sub(r" \(.*", "", event.tag)
        self._numbers[kind] += 1
        return {
            "name": f"{kind} #{self._numbers[kind]}",
            "type": kind,
            "kernel": event.tag,
            "provider": "XNNPACK",
        }
