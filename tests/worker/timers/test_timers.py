"""`truetick.timer`: CUDA and HIP against the stand-in driver, and OpenCL for real."""

# ruff: noqa: F811

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick
from support.gpus import LAUNCH_NS, driver, opencl, stand_in_folder  # noqa: F401
from truetick.worker.system.linux import Linux
from truetick.worker.timers import hip, host, open_device
from truetick.worker.timers.library import Library
from truetick.worker.timers.opencl import signed_difference
from truetick.worker.timers.stopwatch import refusal

both_vendors = pytest.mark.parametrize("kind", ["cuda", "rocm"])


def time_each(timer, *steps):
    for step in steps:
        timer.start()
        step()
        timer.stop()
    return timer.read()


@both_vendors
def test_start_and_stop_neither_wait_nor_make_events_and_read_waits_once(driver, kind):
    driver.use_device(0)
    with truetick.timer(f"{kind}:0", spans=3) as timer:
        assert driver["events_made"] == 6
        for round_ in (1, 2):
            for ns in (250_000, 1_000_000, 1500):
                timer.start()
                driver.launch(None, ns)
                timer.stop()
            assert driver["waits"] == round_ - 1
            times = timer.read()
            assert (times, driver["waits"]) == ([250_000 + LAUNCH_NS, 1_000_000, 1500], round_)
        assert {type(ns) for ns in times} == {int}
        assert (timer.read(), timer.fallback, driver["events_made"]) == ([], None, 6)
    assert (driver["events_alive"], driver["references"]) == (0, 0)


@both_vendors
def test_another_device_is_timed_without_changing_the_callers(driver, kind):
    driver.use_device(1)
    stream = driver.make_stream()
    driver.use_device(0)
    with truetick.timer(f"{kind}:1", stream=SimpleNamespace(cuda_stream=stream)) as timer:
        assert time_each(timer, lambda: driver.launch(stream, 2000)) == [2000 + LAUNCH_NS]
    with (
        truetick.timer(f"{kind}:0", stream=stream) as timer,
        pytest.raises(ValueError, match="does not belong to"),
    ):
        timer.start()
    current = np.zeros(1, np.intc)
    (driver.cuCtxGetDevice if kind == "cuda" else driver.hipGetDevice)(np.ctypeslib.as_ctypes(current))
    assert (current[0], driver.context_depth(), driver["references"]) == (0, 1, 0)


@both_vendors
def test_a_device_without_a_number_is_the_current_one(driver, kind):
    driver.use_device(1)
    with truetick.timer(kind) as timer:
        assert time_each(timer, lambda: driver.launch(None, 2000)) == [2000 + LAUNCH_NS]


def test_a_thread_without_a_context_can_use_the_default_stream(driver):
    driver.use_device(0)
    with truetick.timer("cuda") as timer, ThreadPoolExecutor(1) as other:
        other.submit(timer.start).result()
        driver.launch(None, 5000)
        other.submit(timer.stop).result()
        assert other.submit(timer.read).result() == [5000 + LAUNCH_NS]
        assert other.submit(driver.context_depth).result() == 0


def test_the_default_is_pytorchs_current_stream(driver, monkeypatch):
    driver.use_device(0)
    stream = SimpleNamespace(cuda_stream=driver.make_stream())
    cuda = SimpleNamespace(is_initialized=lambda: True, current_stream={0: stream}.get)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    with truetick.timer("cuda") as timer:
        assert time_each(timer, lambda: driver.launch(stream.cuda_stream, 5000)) == [5000 + LAUNCH_NS]


@both_vendors
def test_a_stream_made_for_a_runtime_can_be_timed(driver, kind):
    stream = open_device(f"{kind}:1").new_stream()
    with truetick.timer(f"{kind}:1", stream=stream) as timer:
        assert time_each(timer, lambda: driver.launch(stream, 5000)) == [5000 + LAUNCH_NS]


def test_an_hour_is_within_float32s_step_and_does_not_blur_the_next_span(driver, monkeypatch):
    monkeypatch.setenv("STAND_IN_NO_SLEEP", "1")
    hour = 3600 * 10**9 + 12_345
    readings = iter([0, hour, 2 * hour])
    monkeypatch.setattr("truetick.worker.timers.stopwatch.perf_counter_ns", lambda: next(readings))
    driver.use_device(0)
    with truetick.timer("cuda", spans=2) as timer:
        long, short = time_each(timer, lambda: driver.launch(None, hour), lambda: driver.launch(None, 1500))
    assert (0 < abs(long - hour) <= 250_000, short) == (True, 1500)


@both_vendors
@pytest.mark.parametrize(
    ("skew", "reason"), [(0.0, "zero"), (-1.0, "reversed"), (1e9, "longer than the wall"), (np.nan, "zero")]
)
def test_impossible_readings_are_refused_and_the_timer_goes_on(driver, kind, skew, reason):
    driver.use_device(0)
    driver["skew_every"], driver["skew"] = 2, skew
    with truetick.timer(kind, spans=2) as timer:
        with pytest.raises(RuntimeError, match=f"span 1 is {reason}"):
            time_each(timer, *[lambda: driver.launch(None, 10_000)] * 2)
        assert time_each(timer, lambda: driver.launch(None, 10_000)) == [10_000 + LAUNCH_NS]


@given(st.integers(1, 10**13), st.integers(-(10**13), 10**14), st.integers(1, 1000))
def test_only_readings_within_the_wall_time_pass(wall, reading, resolution):
    if 0 < reading <= wall:
        assert refusal(reading, wall, resolution) is None
    elif reading <= 0 or reading > 1.002 * wall + resolution:
        assert refusal(reading, wall, resolution)


@given(st.integers(0, 2**64 - 1), st.integers(-(2**62), 2**62))
def test_an_opencl_difference_survives_a_wrap_and_keeps_its_sign(began, span):
    assert signed_difference(began, (began + span) % 2**64) == span


@pytest.mark.parametrize(
    ("kind", "name"), [("cuda", "CUDA_ERROR_ILLEGAL_ADDRESS"), ("rocm", "hipErrorIllegal")]
)
def test_a_kernel_that_failed_gives_no_time(driver, kind, name):
    driver.use_device(0)
    driver["failure"] = 700
    with (
        truetick.timer(kind) as timer,
        pytest.raises(RuntimeError, match=f"failed while running queued work: {name}"),
    ):
        time_each(timer, lambda: driver.launch(None, 1000))


@both_vendors
def test_missing_devices_and_broken_drivers_are_named(driver, kind, monkeypatch):
    with pytest.raises(ValueError, match=rf"no {kind}:2. Choose from {kind}:0 \(Stand-in 0\), {kind}:1"):
        truetick.timer(f"{kind}:2")
    with pytest.raises(RuntimeError, match="failed to create an event"):
        truetick.timer(kind, spans=5000)
    assert (driver["events_alive"], driver["references"]) == (0, 0)
    monkeypatch.setenv("STAND_IN_DEVICES", "0")
    with pytest.raises(ValueError, match=r"sees no GPU.*VISIBLE_DEVICES"):
        truetick.timer(kind)
    monkeypatch.setenv("STAND_IN_INIT", "34")
    with pytest.raises(RuntimeError, match=r"does not start: \w+ \(34\)"):
        truetick.timer(kind)


def test_a_driver_that_is_absent_or_old_is_named(driver, monkeypatch):
    with pytest.raises(RuntimeError, match="too old: it has no cuNothing"):
        Library("CUDA", ["libcuda.so.1"], "").function("cuNothing_v2 cuNothing")
    monkeypatch.undo()
    with pytest.raises(RuntimeError, match=r"no CUDA driver \(libabsent.so.1.*Install it"):
        Library("CUDA", ["libabsent.so.1"], "Install it.")


def test_amds_sensors_are_read_from_the_kernel(driver, tmp_path, monkeypatch):
    sensors = tmp_path / "sys/bus/pci/devices" / "0000:1a:00.0" / "hwmon" / "hwmon3"
    sensors.mkdir(parents=True)
    (sensors / "freq1_input").write_text("2100000000\n")
    (sensors / "temp1_input").write_text("61000\n")
    monkeypatch.setattr(hip, "system", Linux(str(tmp_path)))
    assert open_device("rocm:1").state() == {"mhz": 2100, "celsius": 61}
    assert open_device("rocm:0").state() is None
    assert open_device("rocm:0").facts() == {"name": "Stand-in 0", "driver": "HIP 6.2", "max_mhz": 1980}


def test_the_host_timer_and_the_fallback_which_says_so(monkeypatch):
    now = SimpleNamespace(ns=0, queued=0)
    monkeypatch.setattr(host, "perf_counter_ns", lambda: now.ns)

    def work():
        now.ns += 10
        now.queued += 500

    def synchronize():
        now.ns, now.queued = now.ns + now.queued, 0

    plain, waiting = truetick.timer(spans=2), truetick.timer("mps", synchronize=synchronize)
    assert (time_each(plain, work, lambda: None), plain.fallback) == ([10, 0], None)
    assert time_each(waiting, work) == [510]
    assert "host's clock, after waiting" in waiting.fallback


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        ("stop", "not running"),
        ("start start", "is running"),
        ("start read", "is running"),
        ("start stop start", "full, with spans=1"),
        ("close start", "closed"),
        ("start close close stop", "closed"),
        ("start stop close read", "closed"),
    ],
)
def test_calls_out_of_order_are_refused(calls, message):
    timer = truetick.timer()
    *before, last = calls.split()
    for call in before:
        getattr(timer, call)()
    with pytest.raises(RuntimeError, match=message):
        getattr(timer, last)()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"spans": 0}, "at least 1"),
        ({"spans": 2.5}, "whole number"),
        ({"device": "mps"}, "synchronize=FUNCTION"),
        ({"device": "cuda:-1"}, "no timer for"),
        ({"device": "mps", "synchronize": True}, "takes a function"),
        ({"stream": 0}, "cannot be used with the host's clock"),
        ({"device": "cuda", "stream": "main"}, "The stream 'main' is not"),
    ],
)
def test_bad_arguments(driver, arguments, message):
    with pytest.raises(ValueError, match=message):
        truetick.timer(**arguments)


@pytest.fixture
def filling(opencl):
    """A queue, and work for it that needs no compiler."""
    context = opencl.Context(opencl.get_platforms()[0].get_devices()[:1])
    buffer = opencl.Buffer(context, opencl.mem_flags.READ_WRITE, 2**22)

    def make(properties=opencl.command_queue_properties.PROFILING_ENABLE):
        queue = opencl.CommandQueue(context, properties=properties)
        return queue, lambda **options: opencl.enqueue_fill_buffer(
            queue, buffer, np.uint32(7), 0, buffer.size, **options
        )

    return make


def test_opencl_spans_hold_their_commands_and_do_not_wait_for_them(opencl, filling):
    queue, fill = filling()
    gate = opencl.UserEvent(queue.context)
    began = time.perf_counter_ns()
    with truetick.timer("opencl:0", spans=3, stream=queue) as timer:
        commands = []
        for _ in range(3):
            timer.start()
            commands.append(fill(wait_for=[gate]))
            timer.stop()
        # Nothing can have run yet, so a start or stop that waited would never have returned.
        gate.set_status(opencl.command_execution_status.COMPLETE)
        times = timer.read()
        wall = time.perf_counter_ns() - began
        assert len(time_each(timer, fill, fill)) == 2
    assert all(ns >= c.profile.end - c.profile.start > 0 for ns, c in zip(times, commands, strict=True))
    assert sum(times) <= wall


def test_a_held_opencl_queue_cannot_deadlock_work_that_waits_with_the_gil(opencl):
    script = """if True:
        import numpy as np, pyopencl as cl
        from truetick.worker.timers import open_device

        context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        marks = open_device("opencl").marks(queue)
        marks.reserve(2)
        marks.hold(1000)
        marks.mark(0)
        marks.hold(20_000)
        marks.mark(1)
        # The event that this drops waits for the copy, without releasing the GIL.
        cl.enqueue_copy(queue, cl.Buffer(context, 1, 64), np.zeros(64, np.uint8), is_blocking=False)
        print(marks.between(0, 1))
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, timeout=120)
    assert int(done.stdout) > 0


def test_hip_is_left_no_error_by_a_timer_of_another_device(driver):
    driver.use_device(0)
    with truetick.timer("rocm:1") as timer:
        timer.start()
        assert driver.hipGetLastError() == 0


@pytest.mark.parametrize(("properties", "reason"), [(0, "PROFILING_ENABLE"), (3, "out of order")])
def test_an_opencl_queue_that_cannot_be_timed_falls_back(opencl, filling, properties, reason):
    queue, fill = filling(properties)
    with pytest.warns(RuntimeWarning, match=reason):
        timer = truetick.timer("opencl", stream=queue)
    timer.start()
    command = fill()
    timer.stop()
    assert command.command_execution_status == opencl.command_execution_status.COMPLETE
    assert reason in timer.fallback


def test_opencl_needs_a_device_and_one_queue(opencl, filling):
    queues = filling(), filling()
    with pytest.raises(ValueError, match=r"no opencl:99\. Choose from opencl:0"):
        truetick.timer("opencl:99", stream=queues[0][0])
    with pytest.raises(ValueError, match="not a command queue"):
        truetick.timer("opencl", stream=0)
    with pytest.raises(ValueError, match=r"has \d+ pyopencl queues"):
        truetick.timer("opencl")
