"""Arena and stack on an emulated board, against allocations of known size."""

import shutil
import subprocess

import pytest

import truetick
from support.boards import QEMU, loops
from truetick.errors import WorkloadError


def image(stack=5000, static=20_000, **macros):
    return loops(STACK_BYTES=stack, STATIC_BYTES=static, **({"STACK_ROOM": 65536} | macros))


def test_memory_is_the_declared_arena_and_the_stack_that_a_run_used():
    result = truetick.bench(image(ARENA_SIZE=12_345), on=QEMU, runs=2)
    parts = result.subject.footprint
    assert parts["arena"] == 12_345
    assert parts["stack"] == pytest.approx(5000, abs=32)
    assert result.summary.peak_memory == 12_345 + parts["stack"]


@pytest.mark.slow
def test_without_an_arena_size_it_is_the_static_ram_less_the_events():
    parts = truetick.bench(image(CAPACITY=2000), on=QEMU, runs=2).subject.footprint
    assert parts["ram"] > 20_000 + 2000 * 16
    assert parts["arena"] == pytest.approx(20_000, abs=400)


@pytest.mark.slow
def test_an_unknown_stack_is_left_out_with_a_note():
    result = truetick.bench(loops(STACK_BYTES=5000, STATIC_BYTES=20_000), on=QEMU, runs=2)
    assert result.summary.peak_memory == pytest.approx(20_000, abs=400)
    assert any("stack was not measured" in note for note in result.subject.notes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("macros", "message"),
    [
        ({"STACK_ROOM": 5000, "stack": 4999}, "overflowed"),
        ({"STACK_GAP": 30_000}, "does not run on the stack"),
    ],
)
def test_a_stack_that_is_too_small_or_is_another_one_gives_no_figure(macros, message):
    with pytest.raises(WorkloadError, match=message):
        truetick.bench(image(FILL_FRAME=1, **macros), on=QEMU, runs=2)


@pytest.mark.slow
def test_a_deeper_stack_fails_a_gate_though_the_latency_is_the_same():
    images = image(ARENA_SIZE=10_000), image(stack=8000, ARENA_SIZE=10_000)
    (change,) = truetick.compare(*images, on=QEMU, fail_above={"memory": "10%"}).summary.comparisons
    assert (change.outcome, change.gate.metric) == ("regressed", "memory")
    assert change.gate.ratio == pytest.approx(18 / 15, abs=0.002)
    assert change.ratio == pytest.approx(1, abs=0.001)


@pytest.mark.slow
def test_bisect_names_the_commit_that_grew_the_arena(cli, folder):
    def git(*arguments):
        command = ["git", "-c", "user.name=Tester", "-c", "user.email=tester@example.com", *arguments]
        return subprocess.check_output(command, text=True).strip()

    git("init", "--quiet")
    commits = []
    for static in (20_000, 20_000, 30_000, 30_000):
        shutil.copy(image(static=static), "source")
        git("add", "source")
        git("commit", "--quiet", "--allow-empty", "--message", "Change")
        commits.append(git("rev-parse", "HEAD"))
    build = ["--build", "cp source app.elf", "--artifact", "app.elf", "--metric", "memory"]
    outcome = cli("bisect", *build, "--on", QEMU, "--good", commits[0], "--bad", "HEAD", "--json")
    (culprit,) = outcome.json["summary"]["culprits"]
    assert (culprit["bad"], culprit["ratio"]) == (commits[2], pytest.approx(1.4, abs=0.01))
