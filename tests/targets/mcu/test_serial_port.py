"""The serial target, through ptys: QEMU's, and bare ones for bad input."""

import os
import shlex
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

import truetick
from support.boards import PtyBoard, loops
from support.commands import codes
from truetick.targets.mcu.runner import BoardRunner
from truetick.targets.mcu.serial_port import flash_command

#: QEMU looks only once a second for someone on its pty.
PATIENT = {"boot": "30s"}


@pytest.fixture
def board(tmp_path):
    with closing(PtyBoard(tmp_path)) as board:
        yield board


@pytest.fixture
def silent_port():
    ends = os.openpty()
    yield os.ttyname(ends[1])
    for end in ends:
        os.close(end)


def running(**macros):
    """Without -icount, QEMU's timers follow the host's clock."""
    return loops(COUNTER="FPGA_UP", OPERATORS=1, **macros)


@pytest.mark.slow
def test_the_firmware_that_a_board_holds_is_measured_and_profiled(board, cli):
    board.start(running(LOOPS=200_000))
    on = ["--on", f"serial:{board.port}?baud=921600", "--option", "boot=30s", "--json"]
    result = cli("bench", *on, "--runs", 2).json
    assert (result["summary"]["count"], result["subject"]["runtime"]) == (2, "loops")
    operators = cli("profile", *on, "--runs", 5).json["summary"]["operators"]
    assert {operator["name"] for operator in operators} == {"steady", "varied"}


@pytest.mark.slow
def test_the_host_s_clock_finds_a_wrong_rate(board):
    board.start(running(HZ=2_500_000))
    result = truetick.bench(on=f"serial:{board.port}", runs=1, option=PATIENT)
    assert "clock-mismatch" in codes(result)


@pytest.mark.slow
def test_compare_flashes_each_side_for_each_pair(board):
    images = [running(LOOPS=turns) for turns in (100_000, 200_000)]
    flash = board.flash_command()
    result = truetick.compare(*images, on=f"serial:{board.port}", flash=flash, runs=2, option=PATIENT)
    assert sorted(board.flashed) == sorted(2 * images)
    assert result.summary.comparisons[0].ratio > 0
    assert "shared-process" not in codes(result)


@pytest.mark.slow
def test_a_port_that_goes_away_in_a_reset_is_opened_again(board, monkeypatch):
    image, first_run = running(), BoardRunner.first_run
    board.start(image)
    restart = threading.Thread(target=board.start, args=[image])

    def then_reset(runner, keep_outputs):
        series = first_run(runner, keep_outputs)
        board.stop()
        restart.start()
        return series

    monkeypatch.setattr(BoardRunner, "first_run", then_reset)
    result = truetick.bench(on=f"serial:{board.port}", runs=1, option=PATIENT)
    restart.join()
    assert (result.summary.count, "board-reset" in codes(result)) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["--on", "serial:missing"], 2, "There is no serial port missing. Plug the board in."),
        (["--on", "serial:image.hex"], 2, "does not open as a serial port"),
        (["--on", "serial:"], 2, "names no port"),
        (["--on", "PORT?baud=fast"], 2, "names no port"),
        (["--on", "PORT?baud=9600", "--option", "boot=0.1s"], 3, "that it uses 9600 baud"),
        (["image.hex", "--on", "PORT"], 2, "Add --flash"),
        (["--on", "PORT", "--flash", "true {image}"], 2, "needs an image"),
        (["image.hex", "--on", "PORT", "--flash", "true"], 2, "needs a placeholder"),
        (["image.hex", "--on", "PORT", "--flash", "echo no probe; false {image}"], 3, "by itself. no probe"),
        (
            ["image.hex", "--on", "PORT", "--flash", "sleep 99; : {image}", "--timeout", "0.1s"],
            3,
            "took over",
        ),
        (["lrn_cnn.onnx", "--on", "PORT"], 2, "Run `truetick firmware lrn_cnn.onnx"),
    ],
)
def test_bad_input(cli, lrn_cnn, silent_port, arguments, status, said):
    Path("image.hex").write_text(":00000001FF\n")
    outcome = cli("bench", *(argument.replace("PORT", f"serial:{silent_port}") for argument in arguments))
    assert outcome.status == status
    assert said in " ".join(outcome.err.split())


def test_a_port_in_use_is_named(cli, silent_port):
    with serial.Serial(silent_port, exclusive=True):
        outcome = cli("bench", "--on", f"serial:{silent_port}")
    assert outcome.status == 2
    assert "is in use" in outcome.err


@given(st.text("a $`'\"\\;*\n{}", min_size=1), st.sampled_from(["{image}", "'{image}'", '"{image}"']))
def test_an_image_s_name_reaches_the_command_as_text(name, word):
    command = flash_command(f"printf %s {word}", Path(name))
    assert subprocess.check_output(command, shell=True, text=True) == name, shlex.quote(command)
