"""Firmware of a user's own, with the agent linked in, on an emulated board."""

import os
import shutil
import signal
import subprocess

import pytest

import truetick
from support.boards import INSTRUCTION_NS, QEMU, SOURCES, TICK_NS, all_series, build, emulators, loops
from support.commands import COMMAND, codes, eventually, is_running
from truetick.builds.compilers.firmware import agent_files
from truetick.errors import WorkloadError
from truetick.results.readings import samples

#: Calling `run`, and what lies between the two reads of the counter.
MOST_OVERHEAD = 70 * INSTRUCTION_NS
SYSTICK_PERIOD_NS = 2**24 * TICK_NS


@pytest.fixture(autouse=True)
def _no_emulator_is_left():
    yield
    assert emulators() == []


def spin_ns(turns):
    return 2 * turns * INSTRUCTION_NS


def durations(result):
    return [time for series in all_series(result) for time in samples(series, result.subject.clocks)]


def problems(result):
    """On a host that stalls, a turn may rightly be set aside with `counter-wrap`."""
    return set(codes(result)) - {"emulated", "counter-wrap"}


def wrapped(result):
    sign = 1 if result.subject.clocks[0].direction == "up" else -1
    spans = [end - start for s in all_series(result) for start, end in zip(s.starts, s.ends, strict=True)]
    return sum(sign * span < 0 for span in spans)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("counter", "bits"),
    [
        ("FPGA_UP", 32),
        ("TIMER_DOWN", 32),
        ("FPGA_UP", 24),
        ("SYSTICK_DOWN", 24),
        ("FPGA_UP", 16),
        ("DUAL_TIMER_DOWN", 16),
    ],
)
def test_2000_runs_across_forced_wraps_are_right_to_two_ticks(counter, bits):
    image = loops(COUNTER=counter, TOP=f"{2**bits - 1}u", FORCE_WRAPS=1)
    result = truetick.bench(image, on=QEMU, runs=2000)
    times = durations(result)
    assert (len(times), result.summary.batch, result.subject.clocks[0].modulus) == (2000, 1, 2**bits)
    assert wrapped(result) >= 100
    assert max(times) - min(times) <= 2 * TICK_NS
    assert 0 <= min(times) - spin_ns(4000) <= MOST_OVERHEAD
    assert problems(result) == set()


@pytest.mark.slow
def test_the_systick_port_is_right_wherever_its_interrupt_falls():
    # Of so many roll-overs, some land inside the agent's own reading of the counter.
    result = truetick.bench(loops(FORCE_WRAPS=1, LOOPS=7000, CAPACITY=8), on=QEMU, runs=2000)
    assert wrapped(result) >= 400
    assert result.summary.min >= spin_ns(7000)
    assert result.summary.max <= spin_ns(7000) + 2 * MOST_OVERHEAD
    assert problems(result) == set()


@pytest.mark.slow
def test_runs_of_several_periods_are_counted_or_refused():
    turns = 25_000_000
    assert spin_ns(turns) > 2 * SYSTICK_PERIOD_NS
    result = truetick.bench(loops(LOOPS=turns), on=QEMU, runs=1)
    assert 0 <= result.summary.median - spin_ns(turns) <= 2 * MOST_OVERHEAD
    for macros in ({"COUNTER": "SYSTICK_DOWN", "TOP": 2**24 - 1}, {"MASKED": 1}):
        with pytest.raises(WorkloadError, match="counter-wrap"):
            truetick.bench(loops(LOOPS=turns, **macros), on=QEMU, runs=1)


def test_an_elf_is_measured_with_its_footprint_and_labelled(cli):
    image = loops()
    result = cli("bench", image, "--on", QEMU, "--runs", 1, "--json").json
    text, data, bss = map(int, subprocess.check_output(["arm-none-eabi-size", image]).split()[6:9])
    assert result["subject"]["footprint"] == {
        "flash": text + data,
        "ram": data + bss,
        "arena": data + bss - 32 * 16,
    }
    assert [finding["code"] for finding in result["findings"]] == ["emulated"]
    assert 0 <= result["summary"]["median"] - spin_ns(4000) <= MOST_OVERHEAD


@pytest.mark.slow
def test_bisect_names_the_commit_and_the_operator(cli, folder):
    def git(*arguments):
        command = ["git", "-c", "user.name=Tester", "-c", "user.email=tester@example.com", *arguments]
        return subprocess.check_output(command, text=True).strip()

    git("init", "--quiet")
    commits = []
    for turns in (4000, 6000, 6000):
        shutil.copy(loops(OPERATORS=1, LOOPS=turns), "source")
        git("add", "source")
        git("commit", "--quiet", "--allow-empty", "--message", "Change")
        commits.append(git("rev-parse", "HEAD"))
    build = ["--build", "cp source app.elf", "--artifact", "app.elf"]
    outcome = cli("bisect", *build, "--on", QEMU, "--good", commits[0], "--bad", "HEAD", "--json")
    (culprit,) = outcome.json["summary"]["culprits"]
    assert (culprit["bad"], culprit["ratio"]) == (commits[1], pytest.approx(1.25, abs=0.01))
    changed = culprit["operators"][0]
    assert (changed["name"], round(changed["delta"], -3)) == ("varied", spin_ns(2000))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "counter", "bits"),
    [
        ("", "k_cycle_get", 32),
        ("TIMER_HAS_64BIT_CYCLE_COUNTER", "k_cycle_get", 32),
        ("TIMING_FUNCTIONS UART_INTERRUPT_DRIVEN", "timing_counter_get", 24),
    ],
)
def test_the_zephyr_and_tflite_micro_ports_run_against_stand_ins(config, counter, bits):
    flags = [f"-DCONFIG_{name}" for name in config.split()]
    stand_ins = SOURCES / "stand_ins"
    files = agent_files(["zephyr", "tflm"])
    files |= {path.relative_to(stand_ins).as_posix(): path.read_bytes() for path in stand_ins.rglob("*.h")}
    files |= {
        "main.c": (SOURCES / "zephyr_main.c").read_bytes(),
        "invoke.cc": (SOURCES / "tflm_invoke.cc").read_bytes(),
    }
    image = build(
        files, *flags, "-I.", "-Werror=all", "-Werror=extra", "-fno-exceptions", "-fno-rtti", "invoke.cc"
    )
    result = truetick.profile(image, on=QEMU, runs=3)
    expected = {"CONV_2D_1": 8000, "CONV_2D_2": 4000, "SOFTMAX_1": 2000, "DECOMPRESS_1": 1000}
    assert {operator.name: operator.time for operator in result.summary.operators} == pytest.approx(
        {name: spin_ns(turns) for name, turns in expected.items()}, abs=3 * MOST_OVERHEAD
    )
    assert (all_series(result)[0].wraps is not None) == ("64BIT" in config)
    assert (result.subject.clocks[0].name, result.subject.clocks[0].modulus) == (counter, 2**bits)


def test_firmware_in_cpp_has_its_constructors_run_and_a_heap_that_spares_the_stack():
    files = {"main.c": b"", "main.cc": (SOURCES / "objects.cc").read_bytes()}
    result = truetick.bench(build(files, "-fno-exceptions", "main.cc"), on=QEMU, runs=1)
    assert 0 <= result.summary.median - spin_ns(4000) <= MOST_OVERHEAD


def test_qemu_s_dwt_is_a_dead_clock(cli):
    outcome = cli("bench", loops(COUNTER="DWT_PORT"), "--on", QEMU)
    assert (outcome.status, outcome.out) == (3, "")
    assert "dead-clock: the counter 'DWT' stayed at 0" in outcome.err


def test_a_wrong_rate_is_found_by_the_emulator_s_own_clock():
    result = truetick.bench(loops(HZ=12_500_000), on=QEMU, runs=1)
    assert set(codes(result)) == {"emulated", "clock-mismatch"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("macros", "said"),
    [({"SILENT": 1}, "agent in the firmware did not answer"), ({"FAULTS": 1}, "The processor faulted.")],
)
def test_broken_firmware_is_named(cli, macros, said):
    outcome = cli("bench", loops(**macros), "--on", QEMU, "--option", "boot=2s")
    assert outcome.status == 3
    assert said in outcome.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["IMAGE", "--on", "qemu:an385"], "Did you mean 'mps2-an385'"),
        (["IMAGE", "--on", QEMU, "--threads", "2"], "--threads does not apply"),
        (["IMAGE", "--on", QEMU, "--option", "counter=dwt"], "Unknown option"),
        (["IMAGE", "--on", QEMU, "--flash", "x {image}"], "QEMU loads the image itself"),
        (["text.elf", "--on", QEMU], "is not an ELF file"),
        (["cut.elf", "--on", QEMU], "is truncated"),
        (["host.elf", "--on", QEMU], "is not built for Arm"),
        (["--cmd", "true", "--on", QEMU], "runs neither Python nor commands"),
    ],
)
def test_bad_usage(cli, folder, arguments, said):
    image = loops()
    (folder / "text.elf").write_text("not an image")
    (folder / "cut.elf").write_bytes((folder / image).read_bytes()[:200])
    (folder / "host.elf").write_bytes(b"\x7fELF\2\1".ljust(18, b"\0") + b"\x3e".ljust(46, b"\0"))
    outcome = cli("bench", *(image if argument == "IMAGE" else argument for argument in arguments))
    assert outcome.status == 2
    assert said in " ".join(outcome.err.split())


def test_a_missing_emulator_or_compiler_comes_with_its_package(cli, lrn_cnn, folder, monkeypatch):
    loops()
    qemu = shutil.which("qemu-system-arm")
    monkeypatch.setenv("PATH", str(folder))
    for package in ("qemu-system-arm", "gcc-arm-none-eabi"):
        outcome = cli("bench", lrn_cnn, "--on", QEMU)
        assert outcome.status == 2
        assert f"apt-get install {package}" in " ".join(outcome.err.split())
        (folder / package).symlink_to(qemu)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_emulator_outlives_truetick(number):
    command = [*COMMAND, "bench", loops(SILENT=1), "--on", QEMU, "--option", "boot=100s"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            (emulator,) = eventually(lambda: emulators(process.pid))
        finally:
            os.kill(process.pid, number)
    assert eventually(lambda: not is_running(emulator))
