"""Windows's command lines, which can be tested anywhere."""

from pathlib import PureWindowsPath
from subprocess import list2cmdline

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetick.builds.placeholders import in_shell
from truetick.worker.system import cmd_syntax

WORDS = st.lists(st.text('ab \t\\"&é:', max_size=6), max_size=4)


@given(WORDS)
def test_words_come_back_from_either_way_of_quoting(words):
    assert cmd_syntax.split(list2cmdline(words)) == words
    assert cmd_syntax.split(" ".join(map(cmd_syntax.quote, words))) == words


def test_a_backslash_belongs_to_the_path():
    line = r'C:\tools\run.exe --model="C:\my models\a.onnx" \\server\share\ it' + "'s"
    assert cmd_syntax.split(line) == [
        r"C:\tools\run.exe",
        r"--model=C:\my models\a.onnx",
        "\\\\server\\share\\",
        "it's",
    ]
    with pytest.raises(ValueError, match="No closing quotation"):
        cmd_syntax.split('run "a')


@pytest.mark.parametrize(
    ("line", "filled"),
    [
        ("{worktree}/build/run --fast", r'"C:\R & D\build\run" --fast'),
        (r'run "{worktree}\a b" -C {worktree}', r'run "C:\R & D\a b" -C "C:\R & D"'),
    ],
)
def test_a_worktree_stays_one_word(line, filled):
    assert in_shell(line, PureWindowsPath(r"C:\R & D")) == filled
