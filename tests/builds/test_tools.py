import shlex
import sys

from support.commands import eventually, is_running
from truetick.builds import tools
from truetick.builds.tools import run_tool


def test_a_log_gathers_every_command_and_each_gets_only_its_own_output(tmp_path):
    log = tmp_path / "build.log"
    assert run_tool(["cat"], log=log, stdin="one\n") == (0, "one\n")
    assert run_tool(["sh", "-c", "echo two >&2; exit 4"], log=log, shown="make") == (4, "two\n")
    assert log.read_text() == "$ cat\none\n$ make\ntwo\n"


def test_a_slow_command_is_mentioned_less_and_less_and_then_stopped(monkeypatch):
    monkeypatch.setattr(tools, "_FIRST_REMINDER_SECONDS", 0.01)
    reminders = []
    assert run_tool(["sleep", "600"], timeout=0.08, remind=reminders.append).status is None
    assert reminders == [0.01, 0.02, 0.04]


def test_only_a_tree_loses_the_terminal_and_what_it_left_running():
    same_session = [sys.executable, "-c", "import os; print(os.getsid(0) == os.getsid(os.getppid()))"]
    assert run_tool(same_session).printed == "True\n"
    line = f"sleep 600 & echo $!; exec {shlex.join(same_session)}"
    sleeper, shares_session = run_tool(["sh", "-c", line], as_tree=True).printed.split()
    assert shares_session == "False"
    assert eventually(lambda: not is_running(sleeper))
