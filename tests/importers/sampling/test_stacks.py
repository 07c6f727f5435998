"""From a worker's raw samples to stacks that add up."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetick.importers.sampling.stacks import sampled_process
from truetick.importers.sampling.symbols import FrameTable
from truetick.results.clock import Clock
from truetick.results.functions import CodeFile, RawSamples
from truetick.results.trace import Event, Operator, Trace, TracedRun

MS = 10**6


def in_ms(moments, trace=None, **fields):
    """`moments` are those of the samples, a millisecond each, in the first Python stack."""
    usual = {"runs": 1, "system": 0, "queued": 0, "period": MS, "windows": [(0, fields["wall"])]}
    raw = RawSamples(
        **usual | fields,
        samples=[(int(moment * MS), None, 0, [(0, 0)]) for moment in moments],
        files=[CodeFile("/python3", 0, 0)],
        interpreters=[0],
        functions=[("work", "a.py", False), ("fetch", "a.py", False)],
        stacks=[[0], [1]],
    )
    process = sampled_process([raw], table := FrameTable(), trace)
    times = {"/".join(table.frames[frame].name for frame in s.frames): s.time / MS for s in process.stacks}
    return times, process.wall / MS


def test_waiting_and_system_time_go_under_the_functions_that_had_them():
    ticks = [(0, 0, 12 * MS, 12 * MS), (0, 1, 8 * MS, 0)]
    times, wall = in_ms(range(10), wall=20 * MS, cpu=12 * MS, ticks=ticks)
    assert (times, wall) == ({"work": 10, "work/system": 2, "fetch/waiting": 8}, 20)


def test_waits_for_a_core_are_left_out():
    assert in_ms(range(10), wall=30 * MS, cpu=10 * MS, queued=20 * MS) == ({"work": 10}, 10)


def test_threads_that_run_at_once_do_not_hide_a_sleep():
    times, wall = in_ms([n / 2 for n in range(100)], wall=100 * MS, cpu=100 * MS)
    assert (times["work"], wall) == (100, 100)
    assert times["waiting"] == pytest.approx(50, abs=2)


def test_user_time_without_samples_is_not_called_the_kernels():
    assert in_ms(range(100), wall=400 * MS, cpu=400 * MS)[0] == {"work": 100, "unsampled": 300}


@given(st.integers(0, 50), st.lists(st.integers(0, 99 * MS), min_size=5, max_size=5), st.booleans())
def test_the_stacks_hold_all_the_cpu_time_and_no_more(count, figures, refused):
    wall, cpu, system, queued, tick = figures
    fields = {
        "wall": wall,
        "cpu": cpu,
        "system": system,
        "queued": queued,
        "ticks": [(0, 1, tick, tick // 2)],
    }
    times, total = in_ms(range(0 if refused else count), refusal="No." if refused else None, **fields)
    assert sum(time for path, time in times.items() if "waiting" not in path) == pytest.approx(
        cpu / MS, abs=1e-6
    )
    assert total <= min(wall / MS, sum(times.values())) + 1e-6


@pytest.mark.parametrize(("lane", "inner"), [(0, "Inner/work"), (1, "work")])
def test_samples_fall_in_the_innermost_operator_of_another_clock_unless_two_run_at_once(lane, inner):
    events = [Event(0, 7_000_000, 7_008_000), Event(1, 7_002_000, 7_005_000, lane)]
    trace = Trace(
        clock=Clock(name="us", rate=(10**6, 1)),
        operators=[Operator(name=name, type=name) for name in ("Outer", "Inner")],
        runs=[TracedRun(start=0, end=9, events=[]), TracedRun(start=7_000_000, end=7_008_000, events=events)],
    )
    times, _ = in_ms([n + 0.5 for n in range(8)], trace, wall=8 * MS, cpu=8 * MS, readings=[(0, 8 * MS)])
    assert times == {"Outer/work": 5, inner: 3}
