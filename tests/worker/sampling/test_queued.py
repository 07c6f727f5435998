"""A command's waits for a core, from the kernel's switches."""

import pytest

from truetick.worker.sampling.core_waits import queued_ns
from truetick.worker.system.base import Started, Switched

WORKER, MAIN, OTHER = 1, 2, 3
TAKING_TURNS = [(0, MAIN, "running"), (10, MAIN, "ready"), (10, OTHER, "running"), (30, OTHER, "idle")]


@pytest.mark.parametrize(
    ("switches", "command_waited", "queued"),
    [
        ([*TAKING_TURNS, (30, MAIN, "running")], 20, 0),
        ([*TAKING_TURNS, (35, MAIN, "running")], 25, 5),
        ([(0, MAIN, "ready"), (0, OTHER, "ready"), (8, MAIN, "running"), (8, OTHER, "running")], 8, 8),
        ([(0, MAIN, "idle"), (50, MAIN, "running")], 4, 4),
    ],
    ids=["behind its own thread", "and behind a stranger", "two at once", "after a sleep"],
)
def test_only_the_time_in_which_none_ran_counts_and_only_once(switches, command_waited, queued):
    events = [
        Started(0, MAIN, WORKER, ""),
        Switched(0, WORKER, WORKER, "idle"),
        *(Switched(time, MAIN, *rest) for time, *rest in switches),
    ]
    assert queued_ns(events, WORKER, WORKER, lambda _: True, command_waited) == queued
