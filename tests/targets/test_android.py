"""`adb:SERIAL`, against a stand-in adb whose device is a folder, and runners that report scripted times."""

import os
import signal
import threading
from pathlib import Path

import pytest

import truetick
from support.commands import eventually, is_running, write
from support.recordings import LITERT_LOG, LITERT_SUMMARY, LOADING, delegated_run, etdump, rows

# As the real one does, it hands the script to a shell that lives on when adb itself is ended.
ADB = """\
    #!/bin/sh
    [ "$2" = locked ] && { echo "adb: device unauthorized." >&2; exit 1; }
    [ "$2" = phone ] || { echo "adb: device '$2' not found" >&2; exit 1; }
    on_device() { printf %s "$1" | sed "s|/data/local/tmp|$DEVICE|g"; }
    echo $$ > "$DEVICE/adb.pid"
    case $3 in
    push)
        grep -q HUGE "$4" && { echo "adb: error: remote write failed: No space left on device"; exit 1; }
        echo "$4" >> "$DEVICE/pushed"; cp "$4" "$(on_device "$5")";;
    shell)
        exec 3<&0
        cat <&3 2>/dev/null > "$DEVICE/input" & echo $! >> "$DEVICE/adb.pid"
        setsid sh -c "$(on_device "$4")" < "$DEVICE/input" > "$DEVICE/output" 2>&1 &
        wait $!; kill $(tail -n 1 "$DEVICE/adb.pid") 2>/dev/null; cat "$DEVICE/output";;
    esac
"""
BENCHMARK_MODEL = """\
    #!/bin/sh
    printf '%s\\n' "$TEXT" "$@" > "$DEVICE/arguments"
    log=summary scale=s/-/-/
    for flag; do case $flag in
        --enable_op_profiling=true) log=profile;;
        --graph=*) grep -q slow "${flag#*=}" && scale=s/4200/8400/g;;
        --hang=*) echo $$ > "$DEVICE/runner.pid"; exec sleep 600;;
        --crash=*) echo "ERROR: Failed to apply GPU delegate"; exit 1;;
        --typo=*) echo "WARNING: Unconsumed cmdline flags: $flag";;
    esac; done
    sed $scale "$DEVICE/$log"
"""
EXECUTOR_RUNNER = """\
    #!/bin/sh
    for flag; do case $flag in
        --num_executions=*) count=${flag#*=};;
        --etdump_path=*) to=${flag#*=};;
    esac; done
    cp "$DEVICE/$count.etdump" "$to"
"""
ON_PHONE = {"on": "adb:phone", "runner": "benchmark_model"}
FLAGS = ["--on", "adb:phone", "--runner", "benchmark_model"]


@pytest.fixture
def device(folder, monkeypatch):
    device = folder / "device"
    (folder / "bin").mkdir()
    device.mkdir()
    os.mkfifo(device / "input")
    os.chmod(write("bin/adb", ADB), 0o755)
    write("benchmark_model", BENCHMARK_MODEL)
    write("executor_runner", EXECUTOR_RUNNER)
    (device / "summary").write_text(LITERT_SUMMARY)
    (device / "profile").write_text(LITERT_LOG)
    for name in ("model", "slow"):
        Path(f"{name}.tflite").write_text(f"....TFL3 {name}")
    Path("model.pte").write_text("....ET12")
    monkeypatch.setenv("PATH", f"{folder / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("DEVICE", str(device))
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
    for _ in range(2):
        result = truetick.bench(model, runs=1, **ON_PHONE, **settings)
    assert (result.summary.median, result.processes[0].load_ns) == (4_200_000, 3_100_000)
    assert result.processes[0].first_run.ends == [9_000_000]
    text, *flags = (device / "arguments").read_text().splitlines()
    given = dict(flag.split("=", 1) for flag in flags)
    assert (text, given["--name"], given["--num_threads"]) == (awkward, awkward, "3")
    assert Path(device, "truetick", given["--delegate"]).read_text() == "code"
    assert len((device / "pushed").read_text().splitlines()) == 3
    assert not list(device.parent.rglob("planted"))


def test_litert_is_profiled(device):
    result = truetick.profile("model.tflite", runs=2, **ON_PHONE)
    assert rows(result) == {"[stem/conv]:0": 3_000_000, "[head, sum]:1": 1_000_000}
    assert (result.summary.total, result.summary.runs) == (4_200_000, 100)


@pytest.mark.slow
def test_two_models_are_compared(device):
    (change,) = truetick.compare("model.tflite", "slow.tflite", runs=6, **ON_PHONE).summary.comparisons
    assert (change.verdict, change.ratio) == ("slower", pytest.approx(2))


def test_executorch_is_timed_and_profiled_without_its_cold_runs(device):
    for count in (2, 251):
        runs = [delegated_run(10**5 * n, setup=9000 if n < 3 else 100) for n in range(1, count + 1)]
        (device / f"{count}.etdump").write_bytes(etdump([LOADING, *runs]))
    result = truetick.profile("model.pte", on="adb:phone", runner="executor_runner", runs=1)
    assert (result.summary.latency, result.summary.total, result.summary.runs) == (9400, 9400, 200)
    assert result.summary.operators[0].time == 6000
    assert not list(device.glob("truetick/scratch-*"))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--on", "adb:other"], 3, "`adb devices` lists it"),
        (["--on", "adb:locked"], 3, "allow USB debugging"),
        (["--on", "adb:"], 2, "names no device"),
        (["--on", "local"], 2, "--runner is for an Android device"),
        (["--runner", "absent"], 2, "Check the path"),
        (["--runner", "huge"], 3, "Its disk has no room"),
        (["--runner", "foreign"], 2, "Build it for the device's processor"),
        (["--runner", "silent"], 3, "printed no times"),
        (["--option", "crash=1"], 3, "status 1. Check the model and --option.\n  | ERROR: Failed to apply"),
        (["--option", "typo=1"], 2, "does not know --typo=1"),
        (["--option", "num_runs=1"], 2, "sets num_runs itself"),
        (["--cold"], 2, "--cold does not apply on adb:phone"),
    ],
)
def test_a_fault_is_a_message(cli, device, arguments, status, message):
    write("huge", "HUGE")
    write("foreign", "#!/no/such/loader\n")
    write("silent", "#!/bin/sh\n")
    outcome = cli("bench", "model.tflite", *FLAGS, *arguments)
    assert outcome.status == status
    assert message in outcome.err


@pytest.mark.slow
def test_a_runner_that_hangs_is_ended(cli, device):
    outcome = cli("bench", "model.tflite", *FLAGS, "--option", "hang=1", "--timeout", "3s")
    assert outcome.status == 3
    assert "no answer in 3 s" in outcome.err
    assert runner_has_ended(device)


def test_a_pulled_cable_ends_the_runner(cli, device):
    def pull():
        eventually((device / "runner.pid").exists)
        for pid in (device / "adb.pid").read_text().split():
            os.kill(int(pid), signal.SIGKILL)

    threading.Thread(target=pull, daemon=True).start()
    outcome = cli("bench", "model.tflite", *FLAGS, "--option", "hang=1")
    assert outcome.status == 3
    assert "The link dropped" in outcome.err
    assert runner_has_ended(device)


@pytest.mark.slow
def test_doctor_needs_a_model(cli, device):
    assert "Give a small model" in cli("doctor", *FLAGS).err
    assert cli("doctor", "model.tflite", *FLAGS, "--max-time", "0.1s", "--json").json["kind"] == "checkup"
