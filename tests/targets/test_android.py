"""`adb:SERIAL`, through the real adb and adbd. The runners are scripts that report set times."""

# ruff: noqa: F811

import os
import threading
from pathlib import Path

import pytest

import truetick
from support.commands import codes, eventually, is_running, write
from support.isolated import adbd  # noqa: F401
from support.recordings import LITERT_LOG, LITERT_SUMMARY, LOADING, delegated_run, etdump, rows
from truetick.targets.android import adb

# A runner starts in truetick's folder on the device, so `..` is the device's own.
BENCHMARK_MODEL = """\
    #!/bin/sh
    printf '%s\\n' "$TEXT" "$@" > ../arguments
    log=summary scale=s/-/-/
    for flag; do case $flag in
        --enable_op_profiling=true) log=profile;;
        --graph=*) grep -q slow "${flag#*=}" && scale=s/4200/8400/g;;
        --hang=*) echo $$ > ../runner.pid; exec sleep 600;;
        --crash=*) echo "ERROR: Failed to apply GPU delegate"; exit 1;;
        --say=*) echo "INFO: ${flag#*=}";;
        --typo=*|--use_profiler=*) echo "WARNING: Unconsumed cmdline flags: $flag";;
    esac; done
    sed $scale ../$log
"""
# LiteRT's newer tool. It looks for its GPU library whether or not it is asked to use it.
NEWER_BENCHMARK_MODEL = """\
    #!/bin/sh
    for folder in $(echo $LD_LIBRARY_PATH | tr : ' '); do
        test -f $folder/libLiteRtGpuAccelerator.so && gpu=found
    done
    [ $gpu ] || echo "WARNING: [gpu_registry.cc:173] GPU accelerator could not be loaded and registered."
    for flag; do case $flag in
        --use_profiler=true) table=../table;;
        --enable_op_profiling=*) echo "WARNING: Unconsumed cmdline flags: $flag";;
    esac; done
    cat ../results $table
"""
NEWER_RESULTS = (
    LITERT_SUMMARY.partition("INFO: Inference timings")[0]
    + """INFO: [benchmark_litert_model.h:90]
========== BENCHMARK RESULTS ==========
INFO: [benchmark_litert_model.h:94] Model initialization: 48.21 ms
INFO: [benchmark_litert_model.h:96] Warmup (first):       9.00 ms
INFO: [benchmark_litert_model.h:98] Warmup (avg):         4.80 ms (90 runs)
INFO: [benchmark_litert_model.h:100] Inference (avg):      4.20 ms (50 runs)
"""
)
# As LiteRT 2.4 lays it out: calls are counted over all 140 runs, and the last line counts rows, not runs.
NEWER_TABLE = """========== Run Order ==========
[node type]  [start]  [first]  [avg ms]  [%]  [cdf%]  [mem KB]  [times called]  [Name]
Delegate/Convolution (NHWC, F32) IGEMM  0.000  3.344  3.000  75.000%  75.000%  0.000  140  [Delegate]:0
CUMSUM  0.000  0.603  0.500  25.000%  100.000%  0.000  280  [Builtin]:5

========== Top by Computation Time ==========
Timings (microseconds): count=2 curr=560000
"""
EXECUTOR_RUNNER = """\
    #!/bin/sh
    for flag; do case $flag in
        --num_executions=*) count=${flag#*=};;
        --etdump_path=*) to=${flag#*=};;
    esac; done
    cp ../$count.etdump "$to"
"""
PHONE = "127.0.0.1:5555"
ON_PHONE = {"on": f"adb:{PHONE}", "runner": "benchmark_model"}
FLAGS = ["--on", f"adb:{PHONE}", "--runner", "benchmark_model"]


@pytest.fixture
def device(adbd, folder, monkeypatch):
    device = folder / "device"
    device.mkdir()
    monkeypatch.setattr(adb, "FOLDER", str(device / "truetick"))
    adbd.wait_until(lambda: adbd.ask("adb", "connect", PHONE) and adbd.ask("adb", "get-state") == "device")
    write("newer/benchmark_model", NEWER_BENCHMARK_MODEL)
    (device / "results").write_text(NEWER_RESULTS)
    (device / "table").write_text(NEWER_TABLE)
    write("benchmark_model", BENCHMARK_MODEL)
    write("executor_runner", EXECUTOR_RUNNER)
    (device / "summary").write_text(LITERT_SUMMARY)
    (device / "profile").write_text(LITERT_LOG)
    for name in ("model", "slow"):
        Path(f"{name}.tflite").write_text(f"....TFL3 {name}")
    Path("model.pte").write_text("....ET12")
    monkeypatch.setenv("PATH", f"{adbd.bin}:{os.environ['PATH']}")
    return device


def runner_has_ended(device):
    return eventually(lambda: not is_running((device / "runner.pid").read_text().strip()))


def test_the_times_are_those_that_the_runner_reports_and_files_are_pushed_once(device):
    awkward = 'it\'s "$(touch planted)" `x`'
    os.rename("model.tflite", model := f"{awkward}.tflite")
    write("delegate.so", "code")
    settings = {
        "option": {"name": awkward, "delegate": "delegate.so"},
        "env": {"TEXT": awkward},
        "threads": 3,
    }
    pushed = []
    for _ in range(2):
        result = truetick.bench(model, runs=1, **ON_PHONE, **settings)
        pushed.append({path.name: path.stat().st_ctime_ns for path in device.glob("truetick/*/*")})
    assert (result.summary.median, result.processes[0].load_ns) == (4_200_000, 3_100_000)
    assert result.processes[0].first_run.ends == [9_000_000]
    text, *flags = (device / "arguments").read_text().splitlines()
    given = dict(flag.split("=", 1) for flag in flags)
    assert (text, given["--name"], given["--num_threads"]) == (awkward, awkward, "3")
    assert Path(device, "truetick", given["--delegate"]).read_text() == "code"
    assert (len(pushed[0]), pushed[0]) == (3, pushed[1])
    assert not list(device.parent.rglob("planted"))


def test_litert_is_profiled(device):
    result = truetick.profile("model.tflite", runs=2, **ON_PHONE)
    assert rows(result) == {"[stem/conv]:0": 3_000_000, "[head, sum]:1": 1_000_000}
    assert (result.summary.total, result.summary.runs) == (4_200_000, 100)


def test_the_newer_benchmark_model_is_timed_and_profiled(device):
    newer = ON_PHONE | {"runner": "newer/benchmark_model", "runs": 1}
    result = truetick.bench("model.tflite", **newer)
    assert (result.summary.median, result.processes[0].load_ns) == (4_200_000, 48_210_000)
    assert (result.processes[0].first_run.ends, codes(result)) == ([9_000_000], [])
    profile = truetick.profile("model.tflite", **newer)
    assert {row.type: row.time for row in profile.summary.operators} == {
        "Convolution (NHWC, F32) IGEMM": 3_000_000,
        "CUMSUM": 1_000_000,
    }
    assert profile.summary.total == pytest.approx((90 * 4_800_000 + 50 * 4_200_000) / 140)


def test_the_gpu_s_library_is_pushed_and_without_it_the_cpu_is_not_timed_in_its_place(device):
    settings = ON_PHONE | {"runner": "newer/benchmark_model", "option": {"use_gpu": "true"}, "runs": 1}
    with pytest.raises(truetick.WorkloadError, match="could not use the GPU and ran on the CPU"):
        truetick.bench("model.tflite", **settings)
    write("newer/libLiteRtGpuAccelerator.so", "code")
    assert (
        truetick.bench("model.tflite", env={"LD_LIBRARY_PATH": "/vendor"}, **settings).summary.median == 4.2e6
    )


def test_a_delegate_that_takes_nothing_is_an_error_and_one_that_takes_a_part_is_a_warning(device):
    nothing = (
        "Though NNAPI delegate is explicitly applied, the model graph will not be executed by the delegate."
    )
    with pytest.raises(truetick.WorkloadError, match="The NNAPI delegate accepted none"):
        truetick.bench("model.tflite", option={"say": nothing}, **ON_PHONE)
    part = "Explicitly applied GPU delegate, and the model graph will be partially executed by the delegate"
    assert codes(truetick.bench("model.tflite", option={"say": part}, runs=2, **ON_PHONE)) == [
        "provider-fallback"
    ]


@pytest.mark.slow
def test_two_models_are_compared(device):
    (change,) = truetick.compare("model.tflite", "slow.tflite", runs=6, **ON_PHONE).summary.comparisons
    assert (change.verdict, change.ratio) == ("slower", pytest.approx(2))


def test_executorch_is_timed_and_profiled_without_its_cold_runs(device):
    for count in (2, 251):
        runs = [delegated_run(10**5 * n, setup=9000 if n < 3 else 100) for n in range(1, count + 1)]
        (device / f"{count}.etdump").write_bytes(etdump([LOADING, *runs]))
    result = truetick.profile("model.pte", on=ON_PHONE["on"], runner="executor_runner", runs=1)
    assert (result.summary.latency, result.summary.total, result.summary.runs) == (9400, 9400, 200)
    assert result.summary.operators[0].time == 6000
    assert not list(device.glob("truetick/scratch-*"))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--on", "adb:other"], 3, "`adb devices` shows the state"),
        (["--on", "adb:"], 2, "names no device"),
        (["--on", "local"], 2, "--runner is for an Android device"),
        (["--runner", "absent"], 2, "Check the path"),
        (["--runner", "foreign"], 2, "Build the runner for the device's processor"),
        (["--runner", "silent"], 3, "printed no times"),
        (["--option", "crash=1"], 3, "status 1. Check the model and --option.\n  | ERROR: Failed to apply"),
        (["--option", "typo=1"], 2, "does not know --typo=1"),
        (["--option", "num_runs=1"], 2, "sets num_runs itself"),
        (["--cold"], 2, "--cold does not apply on adb:"),
    ],
)
def test_a_fault_is_a_message(cli, device, arguments, status, message):
    write("foreign", "#!/no/such/loader\n")
    write("silent", "#!/bin/sh\n")
    outcome = cli("bench", "model.tflite", *FLAGS, *arguments)
    assert outcome.status == status
    assert message in outcome.err


@pytest.mark.parametrize(
    ("printed", "advice"),
    [
        ("adb: device unauthorized.", "allow USB debugging"),
        ("adb: error: remote write failed: No space left on device", "storage is full"),
    ],
)
def test_a_fault_that_takes_a_phone_has_its_advice(cli, device, folder, monkeypatch, printed, advice):
    os.chmod(write("failing/adb", f"#!/bin/sh\necho '{printed}' >&2; exit 1"), 0o755)
    monkeypatch.setenv("PATH", str(folder / "failing"))
    outcome = cli("bench", "model.tflite", *FLAGS)
    assert (outcome.status, advice in outcome.err) == (3, True)


@pytest.mark.slow
def test_a_runner_that_hangs_is_ended(cli, device):
    outcome = cli("bench", "model.tflite", *FLAGS, "--option", "hang=1", "--timeout", "3s")
    assert outcome.status == 3
    assert "no answer in 3 s" in outcome.err
    assert runner_has_ended(device)


def test_a_pulled_cable_ends_the_runner(cli, device, adbd):
    def pull():
        eventually((device / "runner.pid").exists)
        adbd.ask("adb", "disconnect", PHONE)

    threading.Thread(target=pull, daemon=True).start()
    outcome = cli("bench", "model.tflite", *FLAGS, "--option", "hang=1")
    assert outcome.status == 3
    assert "The connection dropped" in outcome.err
    assert runner_has_ended(device)


@pytest.mark.slow
def test_doctor_needs_a_model(cli, device):
    assert "Give a small model" in cli("doctor", *FLAGS).err
    assert cli("doctor", "model.tflite", *FLAGS, "--max-time", "0.1s", "--json").json["kind"] == "checkup"
