"""--device from end to end: CUDA and HIP against the stand-in driver, and OpenCL for real."""

# ruff: noqa: F811

import json
import subprocess
import sys
from pathlib import Path

import pytest

import truetick
from support.commands import codes, write
from support.gpus import LAUNCH_NS, driver, opencl, stand_in_folder  # noqa: F401
from truetick.analysis.samples.device import audit_device, summarise_device
from truetick.results.clock import Clock
from truetick.results.device import DeviceReadings
from truetick.results.readings import Process, Series
from truetick.results.subject import Settings, Subject, Workload
from truetick.worker import runtimes
from truetick.worker.errors import BadInput
from truetick.worker.runtimes import onnx_providers
from truetick.worker.runtimes.base import Runtime
from truetick.worker.session import Session

both_vendors = pytest.mark.parametrize("kind", ["cuda", "rocm"])
EXAMPLE = Path(__file__).parents[3] / "examples" / "opencl_kernels.py"
ON_THE_STAND_IN = """
    import ctypes
    from truetick import span, timer

    gpu = ctypes.CDLL("libcuda.so.1")
    gpu.launch.argtypes = ctypes.c_void_p, ctypes.c_int64
    gpu.use_device(0)

    with timer("cuda") as own:
        own.start()
        gpu.launch(None, 1000)
        own.stop()
        assert own.read() == [9000]

    def run(conv=100_000):
        with span("conv"):
            gpu.launch(None, conv)
        with span("relu"):
            gpu.launch(None, 20_000)
"""


@pytest.fixture
def kernel(driver):
    driver.use_device(0)
    return lambda: driver.launch(None, 200_000)


@both_vendors
def test_the_headline_is_wall_time_with_device_and_enqueue_beside_it(driver, kernel, kind, tmp_path, capsys):
    result = truetick.bench(kernel, device=f"{kind}:0", runs=10)
    summary = result.summary
    assert summary.median == summary.device.wall > summary.device.enqueue
    assert summary.min > summary.device.device == 200_000 + LAUNCH_NS
    assert (summary.first_run > 200_000, summary.batch) == (True, 1)
    assert result.subject.environment.device.name == "Stand-in 0"
    assert (driver["events_made"], driver["events_alive"], driver["references"]) == (2, 0, 0)
    result.save(tmp_path / "result.json")
    assert truetick.load(tmp_path / "result.json") == result
    truetick.show(result)
    assert "device 208 us, enqueue" in capsys.readouterr().out


@both_vendors
def test_the_device_metric_leaves_launching_out(kernel, kind):
    summary = truetick.bench(kernel, device=kind, metric="device", runs=10).summary
    assert (summary.min, summary.max, summary.device.wall, summary.throughput) == (
        200_000,
        200_000,
        None,
        None,
    )


@both_vendors
def test_cold_empties_the_gpus_cache_outside_the_timed_part(driver, kernel, kind, monkeypatch):
    monkeypatch.setattr("truetick.worker.conditions.eviction_bytes", lambda: 64)
    result = truetick.bench(kernel, device=kind, metric="device", cold=True, runs=3)
    assert (result.summary.median, driver["allocations"]) == (400_000, 0)
    monkeypatch.setenv("STAND_IN_FULL", "1")
    with pytest.raises(
        truetick.WorkloadError, match=r"too little free memory for the .* MiB that --cold writes"
    ):
        truetick.bench(kernel, device=kind, cold=True, runs=3)


@both_vendors
def test_work_on_another_stream_is_noticed_and_can_be_named(driver, kind):
    driver.use_device(0)
    other = driver.make_stream()

    def run():
        driver.launch(None, 10_000)
        driver.launch(other, 2_000_000)

    result = truetick.bench(run, device=kind, runs=5)
    assert (result.summary.min > 2_000_000, "escaped-work" in codes(result)) == (True, True)
    with pytest.raises(truetick.WorkloadError, match="missing from the device time"):
        truetick.bench(run, device=kind, metric="device", runs=5)
    run.device_stream = other
    assert truetick.bench(run, device=kind, runs=5).summary.device.device == 2_000_000 + LAUNCH_NS


@both_vendors
def test_escaped_work_that_is_shorter_than_the_hold_is_noticed(driver, kind):
    driver.use_device(0)
    other = driver.make_stream()

    def run():
        driver.launch(None, 10_000)
        driver.launch(other, 900_000)

    with pytest.raises(truetick.WorkloadError, match="missing from the device time"):
        truetick.bench(run, device=kind, metric="device", runs=5)


@pytest.mark.parametrize("provider", ["CUDAExecutionProvider", "TensorrtExecutionProvider"])
def test_onnx_runtime_is_given_the_timed_stream_and_no_other_option(driver, provider):
    options = {}
    stream = onnx_providers.share_stream(provider, options, "cuda:1")
    assert (options, stream > 0) == ({"user_compute_stream": str(stream)}, True)
    with pytest.raises(BadInput, match=r"Remove --option provider\.user_compute_stream"):
        onnx_providers.share_stream(provider, {"user_compute_stream": "0"}, "cuda")


@pytest.mark.parametrize(
    ("skew", "reason"), [(0.0, "zero"), (-1.0, "reversed"), (1e9, "longer than the wall")]
)
def test_impossible_readings_are_set_aside_and_kept(driver, kernel, skew, reason, tmp_path):
    driver["skew_every"], driver["skew"] = 4, skew
    result = truetick.bench(kernel, device="cuda", metric="device", runs=40)
    assert (result.summary.min, result.summary.max, 0 < result.summary.count < 40) == (200_000, 200_000, True)
    assert reason in next(f.message for f in result.findings if f.code == "impossible-sample")
    assert any(ns != 200_000 for p in result.processes for turn in p.turns for ns in turn.ends)
    result.save(tmp_path / "result.json")
    assert truetick.load(tmp_path / "result.json") == result


def test_a_timer_that_only_gives_zero_gives_no_device_time(driver, kernel):
    driver["skew_every"], driver["skew"] = 1, 0.0
    with pytest.raises(truetick.WorkloadError, match=r"were zero|dead-clock"):
        truetick.bench(kernel, device="cuda", metric="device", runs=5)
    result = truetick.bench(kernel, device="cuda", runs=5)
    assert (result.summary.count, result.summary.device.device) == (5, None)
    assert "impossible-sample" in codes(result)


@pytest.mark.parametrize(("reasons", "named"), [(1, None), (0x44, "(heat and power limit)")])
def test_clocks_and_throttling_are_recorded(kernel, monkeypatch, reasons, named):
    monkeypatch.setenv("STAND_IN_THROTTLE", str(reasons))
    monkeypatch.setattr("truetick.worker.device.runs._STATE_INTERVAL_NS", 0)
    result = truetick.bench(kernel, device="cuda", runs=5)
    assert (result.summary.device.mhz, result.summary.device.celsius) == ((1200, 1200), 83)
    messages = [finding.message for finding in result.findings if finding.code == "gpu-throttled"]
    assert [named in message and "1,200 of 1,980 MHz" in message for message in messages] == [True] * bool(
        named
    )


@both_vendors
def test_spans_are_on_the_devices_timer_and_do_not_wait(driver, kind):
    driver.use_device(0)
    waits, made = [], []

    def run():
        before = driver["waits"]
        with truetick.span("block"):
            for _ in range(20):
                with truetick.span("conv"):
                    driver.launch(None, 5000)
            driver.launch(None, 30_000)
        driver.launch(None, 7000)
        waits.append(driver["waits"] - before)
        made.append(driver["events_made"])

    result = truetick.profile(run, device=kind, metric="device", runs=4)
    summary = result.summary
    assert {row.name: (row.time, row.parent) for row in summary.operators} == {
        "conv": (100_000, "block"),
        "block": (30_000, None),
    }
    assert (summary.total, summary.unattributed, summary.latency) == (137_000, 7000, 137_000)
    assert (set(waits), len(set(made[-4:])), driver["events_alive"]) == ({0}, 1, 0)
    assert result.trace.clock.name == {"cuda": "cuda_event", "rocm": "hip_event"}[kind]


@pytest.mark.slow
def test_a_comparison_names_the_kernel_where_truetick_is_not_installed(folder, bare_python, stand_in_folder):
    result = truetick.compare(
        write("work.py", ON_THE_STAND_IN) + ":run",
        vary="arg.conv=100000,130000",
        device="cuda",
        metric="device",
        python=bare_python,
        env={"LD_LIBRARY_PATH": str(stand_in_folder)},
        runs=10,
    )
    (change,) = result.summary.comparisons
    assert (change.verdict, change.ratio) == ("slower", pytest.approx(1.25))
    assert (change.operators[0].name, change.operators[0].delta) == ("conv", pytest.approx(30_000))


def test_work_that_never_touches_the_gpu_gives_no_result(driver):
    with pytest.raises(truetick.WorkloadError, match="did not use cuda:0"):
        truetick.bench(lambda: None, device="cuda", runs=2)
    driver.use_device(0)
    with pytest.raises(truetick.WorkloadError, match="did not use cuda:1"):
        truetick.bench(lambda: driver.launch(None, 1000), device="cuda:1", runs=2)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--metric device", 2, "--metric device needs a GPU"),
        ("--keep-on-device", 2, "--keep-on-device needs a GPU"),
        ("--device cuda --keep-on-device", 2, "applies only to model files"),
        ("--device cuda:7", 2, "There is no cuda:7. Choose from cuda:0"),
        ("--device rocm --env STAND_IN_DEVICES=0", 2, "sees no GPU"),
        ("--device cuda --env STAND_IN_INIT=34", 3, "the CUDA toolkit's stub"),
    ],
)
def test_bad_input(cli, folder, stand_in_folder, flags, status, message):
    write("work.py", "def run(): pass")
    outcome = cli("bench", "work.py:run", "--env", f"LD_LIBRARY_PATH={stand_in_folder}", *flags.split())
    assert (outcome.status, outcome.out) == (status, "")
    assert message in " ".join(outcome.err.split())


def test_a_runtime_that_hides_its_stream_is_waited_for_and_says_so(monkeypatch):
    log = []

    class Hidden(Runtime):
        def load(self):
            pass

        def bind(self, inputs):
            return lambda: log.append("run")

        def synchronize(self):
            log.append("wait")

        def outputs(self, returned):
            assert log[log.index("run") + 1] == "wait"

    def first_run(**settings):
        session = Session(own_process=False)
        idle = dict.fromkeys(["cpus", "before_each", "pause", "keep_on_device"])
        spec = {**idle, "runtime": "hidden", "device": "opencl", "cold": True, "ballast": [], **settings}
        spec["meters"] = {}
        session.answer({"verb": "load", **spec}, [])
        return session, session.answer({"verb": "first_run", "keep_outputs": False}, [])[0]

    monkeypatch.setattr(runtimes, "create", Hidden)
    monkeypatch.setattr("truetick.worker.conditions.eviction_bytes", lambda: 64)
    session, reply = first_run(metric="wall")
    assert (reply["timer"]["clock"], "does not report" in reply["timer"]["fallback"]) == (None, True)
    turn, _ = session.answer({"verb": "time", "runs": 2, "lead_in": 0, "first_input": 0}, [])
    assert (log[-1], "device" in turn["device"]) == ("wait", False)
    notes = " ".join(session.answer({"verb": "describe"}, [])[0]["notes"])
    assert ("includes copying" in notes, "--cold flushes only" in notes) == (True, True)
    assert "needs the device's timer" in first_run(metric="device")[1]["error"]


def findings_for(kind="function", **readings):
    readings = {"wall": 1010, "device": 1000, "enqueue": 20, "overrun": 3} | readings
    held = 1000 * readings.pop("held", 0)
    idle = 1000 * readings.pop("idle", 2)
    lists = {name: [1000 * microseconds] * 3 for name, microseconds in readings.items()}
    turn = Series(clock="perf_counter_ns", starts=[0] * 3, ends=lists["wall"])
    turn.device = DeviceReadings(**lists, held=held, empty_overrun=idle)
    clocks = [Clock(name="perf_counter_ns"), Clock(name="cuda_event", step=2500)]
    subject = Subject(workload=Workload(kind=kind, name="w"), label="w", settings=Settings(), clocks=clocks)
    return [finding.code for finding in audit_device(subject, [Process(turns=[turn])])], summarise_device(
        [turn]
    )


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ({}, []),
        ({"enqueue": 900}, ["host-bound"]),
        ({"enqueue": 900, "kind": "model"}, []),
        ({"enqueue": 900, "held": 1000, "wall": 2010}, []),
        ({"enqueue": 2000, "held": 1000, "wall": 2010}, ["host-bound"]),
        ({"enqueue": 2000, "held": 1000, "wall": 2010, "kind": "model"}, ["host-bound"]),
        ({"overrun": 80}, ["escaped-work"]),
        ({"overrun": 80, "idle": 30}, []),
        ({"device": 3}, ["empty-stream"]),
        ({"device": 3, "overrun": 990}, ["escaped-work"]),
        ({"device": 100_000, "wall": 100_100, "overrun": 80}, []),
    ],
)
def test_findings_from_the_three_times(readings, expected):
    assert findings_for(**readings)[0] == expected


@pytest.mark.parametrize(("provider", "warned"), [("CUDA", True), ("CPU", False)])
def test_onnx_runtimes_gpu_nodes_are_said_to_be_launches(tmp_path, provider, warned):
    arguments = {"op_name": "Conv", "provider": f"{provider}ExecutionProvider"}
    events = [
        {"cat": "Node", "name": "conv_kernel_time", "ph": "X", "ts": 11, "dur": 8, "args": arguments},
        {"cat": "Session", "name": "model_run", "ph": "X", "ts": 10, "dur": 900},
    ]
    result = truetick.load(write(tmp_path / "profile.json", json.dumps(events)))
    assert ("launch-times" in codes(result)) == warned


def test_times_that_include_the_hold_are_not_reported():
    times = findings_for(enqueue=2000, held=1000, wall=2010)[1]
    assert (times.wall, times.device, times.enqueue) == (None, 10**6, None)


@pytest.mark.slow
def test_opencl_kernels_are_profiled_on_the_device(opencl, cli):
    document = cli(
        "profile", f"{EXAMPLE}:run", "--device", "opencl", "--arg", "side=64", "--runs", 3, "--json"
    ).json
    summary = document["summary"]
    assert (document["trace"]["clock"]["name"], document["trace"].get("skipped", {})) == ("opencl_event", {})
    assert {row["name"] for row in summary["operators"] if row["time"] > 0} == {"matmul", "relu"}
    assert (
        document["subject"]["environment"]["device"]["name"]
        == opencl.get_platforms()[0].get_devices()[0].name
    )


@pytest.mark.parametrize("metric", ["wall", "device"])
def test_opencl_device_time_holds_the_commands_own(opencl, metric, monkeypatch):
    monkeypatch.setattr("truetick.worker.conditions.eviction_bytes", lambda: 64)
    monkeypatch.setattr("truetick.worker.timers.opencl._LEAST_FLUSH_BYTES", 0)
    context = opencl.Context(opencl.get_platforms()[0].get_devices()[:1])
    queue = opencl.CommandQueue(context, properties=opencl.command_queue_properties.PROFILING_ENABLE)
    buffer, commands = opencl.Buffer(context, opencl.mem_flags.READ_WRITE, 2**22), []

    def run():
        commands.append(opencl.enqueue_fill_buffer(queue, buffer, b"abcd", 0, buffer.size))

    run.device_stream = queue
    result = truetick.bench(run, device="opencl:0", metric=metric, cold=metric == "wall", runs=1)
    readings, own = result.processes[-1].turns[-1].device, commands[-1].profile
    assert 0 < own.end - own.start <= readings.device[-1] <= readings.wall[-1]


def test_the_worker_imports_no_timer_without_a_device():
    script = "import sys, truetick.worker.server, truetick.worker.runtimes.function; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert [name for name in modules.split() if "timers" in name or "device" in name] == []


@pytest.mark.parametrize("damage", [{"low": 2, "high": 1}, {"median": 1e15}, {"count": -1}])
def test_a_summary_that_contradicts_itself_is_not_loaded(kernel, tmp_path, damage):
    document = json.loads(truetick.bench(kernel, device="cuda", runs=1).to_json())
    document["summary"] |= damage
    with pytest.raises(truetick.UsageError, match=r"contradict|ends before"):
        truetick.load(write(tmp_path / "result.json", json.dumps(document)))
