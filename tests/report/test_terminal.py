"""What a terminal, a pipe and a shell are given."""

import fcntl
import io
import json
import os
import pty
import re
import select
import shlex
import struct
import subprocess
import sys
import termios
from contextlib import contextmanager, suppress

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from rich.cells import cell_len
from rich.console import Console

from support.commands import COMMAND, require_program, run_command, write
from support.results import KINDS, SHOWN, comparison, profile_of, sample
from truetick.cli.main import truetick as commands
from truetick.report.formats import render
from truetick.report.numbers import Scale, change_cells, confidence_text
from truetick.report.render.screen import Screen
from truetick.report.render.terminal import print_result
from truetick.results.comparison import Estimate
from truetick.results.functions import FunctionChange, SampledChange

NAMES = commands.list_commands(None)


def drawn(draw, width=80, terminal=True):
    console = Console(file=io.StringIO(), width=width, force_terminal=terminal, color_system=None)
    draw(Screen(console))
    return console.file.getvalue()


@contextmanager
def in_a_terminal(command, columns=80, **variables):
    """Gives the terminal's own end."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    inherited = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS", "FORCE_COLOR")}
    env = inherited | {"TERM": "xterm"} | variables
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=env, start_new_session=True
    ) as process:
        os.close(theirs)
        try:
            yield ours
        finally:
            process.kill()
            os.close(ours)


def read(terminal, until=None):
    """To its end, or a text that must come. The limit only keeps a failing test from hanging."""
    seen = b""
    with suppress(OSError):
        while not (until and until.encode() in seen) and select.select([terminal], [], [], 60)[0]:
            if not (more := os.read(terminal, 65536)):
                break
            seen += more
    return seen.decode()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [40, 80])
def test_every_kind_fits(kind, width):
    text = drawn(lambda screen: print_result(sample(kind), screen), width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert "\x1b" not in text


@pytest.mark.parametrize("kind", KINDS)
def test_a_pipe_gets_names_whole_and_as_text(kind):
    assert SHOWN in drawn(lambda screen: print_result(sample(kind), screen), terminal=False)


@given(
    st.integers(34, 100),
    st.text("ab漢 /", min_size=1, max_size=150),
    st.lists(st.integers(0, 10**12), max_size=9),
)
def test_a_number_is_never_folded_cut_or_dropped(width, name, numbers):
    cells = [f"{number:,}" for number in numbers]
    headings = ["name", *"abcdefghi"[: len(cells)]]
    text = drawn(lambda screen: screen.table(headings, [[name, *cells]], "l" + "r" * len(cells)), width)
    assert re.findall(r"[\d,]+", text) == cells
    assert max(map(cell_len, text.splitlines())) <= width


def test_columns_line_up_after_wide_letters():
    text = drawn(lambda screen: screen.table(["name", "ms"], [["卷积", "1.0"], ["conv", "10.0"]], "lr"))
    assert len(set(map(cell_len, text.splitlines()))) == 1


def test_a_list_of_facts_wraps_and_loses_nothing():
    fact = "one two three four five six seven eight nine ten"
    assert drawn(lambda screen: screen.table(["", ""], [["cpu", fact]], "ll"), 30).split() == [
        "cpu",
        *fact.split(),
    ]


def test_a_profile_has_one_unit_and_folds_its_small_rows():
    events = [(n, n * 10**7, n * 10**7 + 10 ** (n % 8)) for n in range(100)]
    result = profile_of([f"op{n}" for n in range(100)], [(0, 10**9, events)])
    table = next(
        part for part in drawn(lambda screen: print_result(result, screen)).split("\n\n") if "total" in part
    )
    assert re.findall(r"\b(?:s|ms|us|ns)\b", table) == ["s"]
    assert "88 other operators" in table


def test_the_quicker_side_of_a_huge_change_keeps_its_digits():
    text = drawn(lambda screen: print_result(comparison("slow1", 400), screen))
    assert re.search(r"profiled run +[34]\.\d +\d{3}\.\d ", text)


def test_only_a_bound_keeps_its_minus_sign_when_it_rounds_to_zero():
    scale = Scale(3e6, "ns")
    assert str(scale.cell(-100, signed=True)) == "+0.00"
    assert str(scale.bounds(-100, 5e4, signed=True)) == "-0.00 to +0.05"


def test_digits_far_below_the_doubt_are_left_out():
    assert [Scale(3e6, "ns", 4, doubt).time(1_119_000) for doubt in (None, 5e3, 8e5)] == [
        "1.119 ms",
        "1.119 ms",
        "1.1 ms",
    ]


@pytest.mark.parametrize(
    ("estimate", "words"),
    [
        ((2.31, 2.25, 2.38), ("+131%", "+125% to +138%")),
        ((2, 0.8, 5), ("+100%", "-20% to +400%")),
        ((0.5, 0.2, 1.3), ("-50%", "-80% to +30%")),
        ((0.25, 0.1, 0.996), ("-75%", "-90% to -0.4%")),
        ((0.0025, 0.002, 0.003), ("-99.75%", "-99.80% to -99.70%")),
        ((0.002, 0.0001, 0.2), ("-99.80%", "-99.990% to -80%")),
        ((1.05, 1.0001, 1.1), ("+5%", "+0.01% to +10%")),
        ((0.837, 0.752, 0.932), ("-16%", "-25% to -7%")),
        ((1.052, 1.041, 1.063), ("+5.2%", "+4.1% to +6.3%")),
    ],
)
def test_sizes_of_change(estimate, words):
    assert tuple(map(str, change_cells(Estimate(*estimate)))) == words


@pytest.mark.parametrize(
    ("estimate", "words"),
    [
        ((1.493, 1.49, 1.5), "+49%"),
        ((1.072, 1.07, 1.074), "+7.2%"),
        ((1.072, 1.03, 1.11), "+7%"),
        ((2.31, 2.3, 2.32), "+130%"),
    ],
)
def test_a_culprit_is_sized_to_two_digits_at_most(estimate, words):
    result = sample("bisection")
    (culprit,) = result.summary.culprits
    culprit = replace(culprit, **dict(zip(("ratio", "low", "high"), estimate, strict=True)))
    lines = render(replace(result, summary=replace(result.summary, culprits=[culprit])), "markdown").decode()
    assert f"about {words}" in lines.splitlines()[0].replace("\\", "")


@given(st.lists(st.integers(-50_000, 50_000).filter(bool), min_size=3, max_size=3).map(sorted))
def test_rounding_never_hides_which_side_of_no_change_a_bound_is_on(logs):
    low, ratio, high = (1.0001**log for log in logs)
    interval = str(change_cells(Estimate(ratio, low, high))[1])
    bounds = [float(bound[:-1].replace(",", "")) for bound in interval.split(" to ")]
    assert [bound > 0 for bound in bounds] == [low > 1, high > 1]
    assert all(bound and bound > -100 for bound in bounds)


def test_confidence_is_never_rounded_up():
    assert [confidence_text(level) for level in (0.95, 0.9875, 0.99995)] == ["95%", "98.7%", "99.995%"]


@pytest.mark.parametrize("name", [None, *NAMES])
def test_every_help_fits_and_has_examples_that_parse(cli, name):
    text = cli(*filter(None, [name]), "--help").out
    assert max(map(len, text.splitlines())) <= 80
    examples = re.findall(r"^ +truetick (.*)", text.partition("Example")[2].replace("\\\n", ""), re.MULTILINE)
    assert examples
    for example in examples:
        verb, *arguments = shlex.split(example, comments=True)
        assert name in (None, verb)
        # Click keeps the help option that a command is first given, so it needs its parent's settings.
        parent = click.Context(commands, **commands.context_settings)
        commands.get_command(parent, verb).make_context(verb, arguments, parent)


@pytest.mark.parametrize(("variables", "styled"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_styles_unless_told_not_to(folder, variables, styled):
    sample("profile", "lrn1").save("r.json")
    with in_a_terminal([*COMMAND, "show", "r.json"], **variables) as terminal:
        text = read(terminal)
    assert "per run" in text
    assert ("\x1b" in text) == styled


def test_a_closed_pipe_is_not_taken_for_a_regression(folder):
    sample("profile").save("r.json")
    ours, theirs = os.pipe()
    os.close(ours)
    done = subprocess.run([*COMMAND, "show", "r.json"], stdout=theirs, stderr=subprocess.PIPE)
    os.close(theirs)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.slow
def test_progress_is_live_in_a_terminal_and_absent_from_a_pipe(folder):
    write("work.py", "def run():\n    sum(range(20000))")
    arguments = ["bench", "work.py:run", "--runs", "20"]
    with in_a_terminal([*COMMAND, *arguments], columns=50, NO_COLOR="1") as terminal:
        progress, _, result = read(terminal).partition("work.py:run takes")
    assert len(re.findall(r"\d:\d\d [^\r\n]*samples?\r(?!\n)", progress)) > 1
    assert progress.endswith(" " * 49 + "\r")
    assert "\x1b" not in progress + result
    piped = run_command(*arguments)
    assert not re.search("\x1b|samples?\n", piped.err)
    assert "\x1b" not in piped.out


@pytest.mark.slow
def test_bash_completes_commands_flags_and_files(folder):
    require_program("bash", "bash")
    (folder / "resnet50.onnx").touch()
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    with in_a_terminal(["bash", "--norc", "-i"], PATH=path, PS1="ready> ", HISTFILE=os.devnull) as terminal:
        os.write(terminal, b'eval "$(_TRUETICK_COMPLETE=bash_source truetick)"; echo $((6 * 7))\n')
        read(terminal, "42")
        for typed, completed in [("truetick comp", "are"), (" resn", "et50.onnx"), (" --markd", "own")]:
            os.write(terminal, f"{typed}\t".encode())
            assert completed in read(terminal, completed)


def test_a_suite_has_one_unit_however_unlike_its_workloads_are(cli, folder):
    commands = [{"command": name, "times": [time] * 9} for name, time in (("a", 5.125e-6), ("b", 2.34567))]
    (folder / "times.json").write_text(json.dumps({"results": commands}))
    rows = [line.split()[:3] for line in cli("show", "times.json").out.splitlines() if line.startswith("  ")]
    assert rows[1:3] == [["a", "0.005125", "ms"], ["b", "2,346", "ms"]]


@pytest.mark.parametrize(("low", "has_table"), [(-1e4, False), (1e4, True)])
def test_functions_are_listed_only_if_some_row_is_clear_of_zero(low, has_table):
    result = comparison("slow1", 2)
    change = result.summary.comparisons[0]
    row = FunctionChange(name="tokenise", delta=5e4, low=low, high=9e4, baseline=1e6, candidate=1.05e6)
    rest = dict.fromkeys(("system", "waiting", "unsampled", "overlap"), FunctionChange(name="-", delta=0))
    change.functions, change.sampling = [row], SampledChange(text="The answer.", pairs=4, total=row, **rest)
    text = drawn(lambda screen: print_result(result, screen))
    assert "The answer." in text
    assert ("tokenise" in text) == has_table
