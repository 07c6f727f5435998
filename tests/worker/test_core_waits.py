"""Which of a thread's waits for a core the worker reports. Comparisons take them out of the samples."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from truetick.worker import activity, loop, session
from truetick.worker.system import posix, system

RUN_NS, READING_NS = 1000, 50


def loaded(run, own_process, before_each=None):
    worker = session.Session(own_process)
    idle = dict.fromkeys(["cpus", "cold", "pause", "keep_on_device", "metric"])
    spec = {"runtime": "function", "source": run, "arg": {}, "device": "cpu", "ballast": []}
    spec |= {"adapter": "function:FunctionRuntime", "meters": {}}
    worker.load({**idle, **spec, "before_each": before_each}, [])
    return worker


@pytest.fixture
def turn_with(monkeypatch):
    """A turn of one lead-in and four runs, on a clock that only runs and readings of the wait move."""

    def take(in_run=0, in_reading=0, children=False, own_process=True, others_seconds=0, before_each=None):
        now = SimpleNamespace(ns=0, waited=0, others=0)

        def spend(work, wait):
            now.ns += work + wait
            now.waited += wait

        def run():
            spend(RUN_NS, in_run)
            now.others += others_seconds

        def waited_ns():
            spend(READING_NS, in_reading)
            return now.waited

        monkeypatch.setattr(system, "run_queue_wait", lambda _: waited_ns)
        worker = loaded(run, own_process, before_each)
        clock = SimpleNamespace(perf_counter_ns=lambda: now.ns)
        monkeypatch.setattr(activity, "time", clock)
        monkeypatch.setattr(loop, "time", clock)
        monkeypatch.setattr(system, "cpu_seconds", lambda: (now.ns / 1e9, now.others, now.others))
        monkeypatch.setattr(system, "descendants", list)
        monkeypatch.setattr(system, "has_children", lambda: children)
        reply, _ = worker.time({"first_input": 0, "lead_in": 1, "runs": 4, "batch": 1}, [])
        worker.close()
        return reply["waited_ns"], reply["single_threaded"]

    return take


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({}, (0, True)),
        ({"in_run": 700}, (4 * 700 - 2 * READING_NS, True)),
        ({"in_reading": 5000}, (0, True)),
        ({"in_run": 700, "in_reading": 100}, (4 * 700 - 100 - 2 * READING_NS, True)),
        ({"in_run": 700, "children": True}, (None, False)),
        ({"in_run": 700, "children": True, "own_process": False}, (4 * 700 - 2 * READING_NS, True)),
        ({"in_run": 700, "others_seconds": 1}, (None, False)),
        ({"in_run": 700, "before_each": lambda: None}, (None, True)),
    ],
)
def test_only_waits_that_must_lie_inside_the_samples_are_reported(turn_with, case, expected):
    assert turn_with(**case) == expected


@pytest.mark.parametrize("late", range(6))
@pytest.mark.parametrize(("others", "alone"), [(0, True), (0.01, False)])
def test_an_interrupt_between_two_clocks_is_not_taken_for_another_thread(monkeypatch, late, others, alone):
    used = SimpleNamespace(own=0.0, others=0.0, readings=0)

    def thread_time():
        used.own += 1e-3 if used.readings == late else 1e-6
        used.readings += 1
        return used.own

    def run():
        used.others += others

    clocks = SimpleNamespace(thread_time=thread_time, process_time=lambda: thread_time() + used.others)
    monkeypatch.setattr(posix, "time", clocks)
    with closing(loaded(run, own_process=False)) as worker:
        reply, _ = worker.time({"first_input": 0, "lead_in": 0, "runs": 1, "batch": 1}, [])
    assert reply["single_threaded"] == alone
    assert reply["background_ns"] == (None if alone else pytest.approx(1e9 * others, rel=0.15))


@pytest.mark.parametrize(
    ("others_ns", "children", "expected"),
    [(0, False, 300), (200, False, 500), (900, False, 1000), (0, True, 1000)],
)
def test_a_load_leaves_out_only_the_waits_that_it_cannot_have_caused(
    monkeypatch, others_ns, children, expected
):
    now = SimpleNamespace(ns=0, waited=0, others=0)
    monkeypatch.setattr(activity, "time", SimpleNamespace(perf_counter_ns=lambda: now.ns))
    monkeypatch.setattr(system, "run_queue_wait", lambda _: lambda: now.waited)
    monkeypatch.setattr(system, "cpu_seconds", lambda: (0, now.others, now.others))
    monkeypatch.setattr(system, "has_children", lambda: children)
    elapsed = activity.start_own_clock(None)
    now.ns, now.waited, now.others = 1000, 700, others_ns / 1e9
    assert elapsed() == expected
