"""Each verb as a user runs it, on any operating system. It is collected only when it is named.

Most other tests need Linux. `make test-wine` runs these under Wine, and the GitHub workflow on real machines.
"""

import json
import os
import pkgutil
import shutil
import signal
import subprocess
import sys
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import SimpleNamespace

import onnx
import pytest

import models
import truetick
from support.commands import COMMAND, Outcome, eventually
from support.repositories import Repo
from support.wheels import make_wheel
from truetick.worker.system import system

IS_WINDOWS = sys.platform == "win32"
on_windows = pytest.mark.skipif(not IS_WINDOWS, reason="needs Windows")
PYTHON = system.quote(sys.executable)
#: Modules that only one family of systems can import.
NATIVE = {
    True: ("posix", "linux", "darwin", "forking", "process_group", "reaper", "perf_events"),
    False: ("windows", "windows_api", "windows_job", "windows_pipes"),
}
#: The sides are a hundred times apart, so that no verdict depends on the machine.
WORK = "import time\ndef run(seconds={}):\n    time.sleep(seconds)\n"
QUICK, SLOW = WORK.format(0.001), WORK.format(0.1)
BEATING = """
import os, subprocess, sys, time
helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
def run():
    with open("pids", "a") as file:
        print(os.getpid(), helper.pid, file=file)
    time.sleep(0.05)
"""


@pytest.fixture(autouse=True)
def place(tmp_path, monkeypatch):
    """A folder whose name needs quotes, and is not ASCII."""
    folder = tmp_path / "my modèles"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TRUETICK_CACHE", str(tmp_path / "a cache"))
    monkeypatch.setenv("TRUETICK_DEBUG", "1")
    return folder


@pytest.fixture
def model(place):
    onnx.save(models.lrn_cnn(), place / "cnn.onnx")
    return place / "cnn.onnx"


def run(*arguments):
    done = subprocess.run([*COMMAND, *map(str, arguments)], stdin=subprocess.DEVNULL, capture_output=True)
    out, err = (printed.decode(errors="replace") for printed in (done.stdout, done.stderr))
    assert "Traceback" not in err, err
    return Outcome(done.returncode, out, " ".join(err.split()))


def save(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, "utf-8")
    return Path(name).absolute()


def is_alive(pid):
    if not IS_WINDOWS:
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout.strip()
        return state[:1] not in (b"", b"Z")
    from truetick.worker.system.windows_api import TO_AWAIT, kernel32, opened

    with opened(pid, TO_AWAIT) as process:
        return bool(process) and kernel32.WaitForSingleObject(process, 0) != 0


def noted_pids():
    lines = Path("pids").read_text().splitlines() if Path("pids").exists() else []
    return [int(pid) for line in lines[:-1] for pid in line.split()]


def test_every_module_imports():
    names = [module.name for module in pkgutil.walk_packages(truetick.__path__, "truetick.")]
    left_out = {f"truetick.worker.system.{name}" for name in NATIVE[IS_WINDOWS]} | {"truetick.__main__"}
    missing = set()
    for name in set(names) - left_out:
        try:
            import_module(name)
        except ModuleNotFoundError as error:
            missing.add(error.name.partition(".")[0])
    # A runtime or an extra may be missing, but no part of Python.
    assert missing & {*sys.stdlib_module_names, "truetick"} == set()
    assert len(names) > 400


def test_a_model_is_timed_and_every_kind_of_file_is_written(model):
    files = ["-o", "a.json", "--html", "a.html", "--csv", "a.csv", "--markdown", "a.md", "--trace", "t.json"]
    result = run("bench", model, "--runs", 5, "--threads", 1, "--cold", "--json", *files).json
    machine = result["subject"]["environment"]["machine"]
    assert result["summary"]["count"] == 5
    assert result["summary"]["peak_memory"] > 20e6
    assert machine["system"].split()[0] == {"win32": "Windows", "darwin": "Darwin"}.get(sys.platform, "Linux")
    assert machine.get("cpu") or sys.platform == "linux"
    assert ("system-limits" in [f["code"] for f in result["findings"]]) == (sys.platform != "linux")
    assert "modèles" in Path("a.html").read_text("utf-8")
    assert b"\r\r" not in Path("a.csv").read_bytes()
    assert "cnn.onnx" in run("show", "a.json").out


def test_a_model_is_profiled_with_an_option_that_only_its_library_knows(model):
    option = ["--option", "session.intra_op.allow_spinning=0"]
    operators = run("profile", model, "--runs", 3, "--json", *option).json["summary"]["operators"]
    assert "LRN" in {operator["type"] for operator in operators}


def test_a_function_is_profiled_by_its_spans_and_where_possible_by_samples():
    save("spans.py", "import truetick\ndef run():\n    with truetick.span('add'): sum(range(10**5))")
    assert "add" in run("profile", "spans.py:run", "--runs", 3).out
    save("plain.py", "def run(): return [n * n for n in range(10**5)]")
    outcome = run("profile", "plain.py:run", "--runs", 9)
    assert "no timer to take samples by" in outcome.err if IS_WINDOWS else "plain.py" in outcome.out


def test_functions_are_compared_by_their_whole_paths():
    quick, slow = save("quick.py", QUICK), save("slow.py", SLOW)
    outcome = run("compare", f"{quick}:run", f"{slow}:run", "--fail-above", "50%", "--max-time", "300s")
    assert (outcome.status, "slower" in outcome.out) == (1, True), outcome


@pytest.mark.parametrize("flags", ["--clients 2", "--rate 50/s"])
def test_a_function_is_put_under_load(flags):
    save("quick.py", QUICK)
    summary = run("bench", "quick.py:run", *flags.split(), "--runs", 20, "--json").json["summary"]
    assert summary["count"] >= 20
    assert not (IS_WINDOWS and "cpu" in [metric["name"] for metric in summary["metrics"]])


def test_a_stream_of_tokens_is_timed():
    save(
        "chat.py", "def generate():\n    for token in range(9):\n        sum(range(10**4))\n        yield 'a'"
    )
    summary = run("bench", "chat.py:generate", "--stream", "--runs", 3, "--json").json["summary"]
    assert {"ttft", "decode"} <= {metric["name"] for metric in summary["metrics"]}
    assert system.available_memory() > 1e8


@on_windows
def test_a_gguf_model_is_refused():
    Path("a.gguf").write_bytes(b"GGUF\x03" + bytes(99))
    outcome = run("bench", "a.gguf")
    assert (outcome.status, "Start llama-server" in outcome.err) == (2, True), outcome


def test_a_setting_is_tuned():
    save("slow.py", SLOW)
    result = run("tune", "slow.py:run", "--vary", "arg.seconds=0.001,0.2", "--max-time", "90s", "--json").json
    assert float(result["summary"]["best"]["arg.seconds"]) == 0.001


def test_sides_that_use_several_threads_are_never_kept_on_one_core():
    pool = "import concurrent.futures, zlib\npool = concurrent.futures.ThreadPoolExecutor()\n"
    save("threads.py", pool + "def run(): pool.submit(zlib.compress, bytes(10**5)).result()")
    result = truetick.compare("threads.py:run", "threads.py:run", runs=6)
    assert {process.core for process in result.sides[0].baseline.processes} == {None}


@pytest.mark.parametrize("ending", ["", " && echo done"])
def test_a_command_gets_its_words_as_they_were_typed(place, ending):
    save("note.py", "import json, sys\njson.dump(sys.argv[1:], open('words.json', 'w'))")
    words = [str(place / "a b.onnx"), "x&y" if ending else "x", ""]
    line = " ".join([PYTHON, "note.py", *map(system.quote, words)]) + ending
    notes = run("bench", "--cmd", line, "--runs", 1, "--json").json["subject"]["notes"]
    assert json.loads(Path("words.json").read_text()) == words
    assert (system.shell_path in notes[0]) == bool(ending)


@pytest.mark.parametrize("source", ["stdout", "times.txt"])
def test_a_command_reports_its_own_times(source):
    save("timed.py", "text = '7 ms\\n' * 20\nprint(text)\nopen('times.txt', 'w').write(text)")
    result = run("bench", "--cmd", f"{PYTHON} timed.py", "--times-from", source, "--runs", 1, "--json").json
    assert result["summary"]["median"] == 7e6


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("print('last words', flush=True); faulthandler._read_null()", "at bad.py:3, in run"),
        ("print('last words', flush=True); os._exit(7)", "ended its own process (status 7)"),
        ("print('last words', flush=True); time.sleep(600)", "timed out after 20 s at bad.py:3, in run"),
    ],
)
def test_a_workload_that_dies_or_hangs_is_explained(body, words):
    save("bad.py", f"import faulthandler, os, time\ndef run():\n    {body}")
    outcome = run("bench", "bad.py:run", "--timeout", "20s")
    assert outcome.status == 3
    assert words in outcome.err
    assert outcome.err.endswith("| last words")


def test_the_memory_of_a_helper_process_counts():
    helper = "held = b'x' * 300_000_000; print(flush=True); input()"
    start = f"subprocess.Popen([sys.executable, '-c', {helper!r}], stdin=-1, stdout=-1)"
    code = f"import subprocess, sys\nchild = {start}"
    save("held.py", code + "\nchild.stdout.readline()\ndef run(): pass")
    assert run("bench", "held.py:run", "--runs", 1, "--json").json["summary"]["peak_memory"] > 300e6


def test_a_suspended_tree_stands_still():
    script = "import os, time\nwhile True: os.write(1, b'x'); time.sleep(0.01)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {script!r}], stdout=1)"
    tree = system.spawn([sys.executable, "-c", parent], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    beats = tree.stdout.fileno()
    try:
        assert system.ready(60, beats)
        tree.suspend()
        tree.suspend()
        assert eventually(lambda: not (system.ready(0.5, beats) and os.read(beats, 2**16)), 10)
        tree.resume()
        assert system.ready(60, beats)
    finally:
        tree.kill()


def test_nothing_outlives_a_killed_truetick():
    save("beat.py", BEATING)
    host = subprocess.Popen([*COMMAND, "compare", "beat.py:run", "beat.py:run", "--runs", "9999"])
    try:
        assert eventually(lambda: len(set(noted_pids())) >= 4, 200)
        assert any(map(is_alive, noted_pids()))
    finally:
        host.kill()
        host.wait()
    assert eventually(lambda: not any(map(is_alive, set(noted_pids()))))


def test_ctrl_c_keeps_what_was_measured():
    # A console's Ctrl-C would reach the tests too, so the signal is raised within.
    script = """
import os, signal, threading, time
def interrupt():
    while not os.path.exists("pids") or os.path.getsize("pids") < 600:
        time.sleep(0.1)
    signal.raise_signal(signal.SIGINT)
threading.Thread(target=interrupt, daemon=True).start()
from truetick.cli.main import main
main()"""
    save("beat.py", BEATING)
    words = ["bench", "beat.py:run", "--runs", "9999", "-o", "kept.json"]
    assert subprocess.run([sys.executable, "-c", script, *words]).returncode == 128 + signal.SIGINT
    assert 0 < truetick.load("kept.json").summary.count < 9999
    assert not any(map(is_alive, set(noted_pids())))


def test_a_second_command_waits_for_the_first():
    from truetick.targets.lock import exclusive

    save("quick.py", QUICK)
    holder = "import truetick.targets.lock as lock\nwith lock.exclusive('local'): print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", holder], stdin=-1, stdout=-1) as first:
        first.stdout.readline()
        second = subprocess.Popen([*COMMAND, "bench", "quick.py:run", "--runs", "1"], stderr=-1)
        assert b"Waiting for `-c` (process" in second.stderr.readline()
        first.communicate(b"\n")
    second.communicate()
    assert second.returncode == 0
    with exclusive("local"):  # Its own child does not wait for it.
        assert run("bench", "quick.py:run", "--runs", 1).status == 0


def test_a_pipe_that_is_not_utf_8_gets_text_and_whole_json(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    save("模型.py", QUICK)
    assert (
        run("bench", "模型.py:run", "--runs", 2, "--json", "-o", "a.json").json["subject"]["label"][:2]
        == "模型"
    )
    assert "takes" in run("show", "a.json").out


def test_releases_are_installed_and_bisected(place, monkeypatch):
    for version, code in [("1.0", QUICK), ("2.0", SLOW), ("3.0", SLOW)]:
        make_wheel("engine", version, code)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", (place / "wheels").as_uri())
    save("work.py", "import click, engine\ndef run(): engine.run()")
    ends = ["--package", "engine", "--good", "1.0", "--bad", "3.0"]
    outcome = run("bisect", "work.py:run", *ends, "--max-time", "300s")
    assert outcome.out.startswith("Found: 1.0 to 2.0"), outcome
    assert run("cache", "--clear").status == 0
    assert not list(Path(os.environ["TRUETICK_CACHE"]).rglob("pyvenv.cfg"))


def test_a_suite_is_written_and_checked_against_a_revision(place):
    repo = Repo(place)
    repo.commit(
        "Start", {"speed/bench.py": "from engine import run as work\ndef run(): work()", "engine.py": QUICK}
    )
    assert run("init").status == 0
    repo.commit("Add the suite")
    repo.commit("Slow down", {"engine.py": SLOW})
    outcome = run("check", "--against", "HEAD~1", "--only", "speed*", "--record", "a history")
    assert (outcome.status, "regressed" in outcome.out) == (1, True), outcome
    assert "speed/bench.py:run" in run("history", "a history").out


def test_a_pytest_benchmark_is_gated(place):
    test = "import engine\ndef test_run(benchmark): benchmark(engine.run)"
    Repo(place).commit("Start", {"speed/test_speed.py": test, "engine.py": QUICK})
    save("engine.py", SLOW)
    plugin = [] if entry_points(group="pytest11", name="truetick") else ["-p", "truetick.ci.pytest_plugin"]
    options = ["--truetick-against=main", "--truetick-set=max_time=300s"]
    done = subprocess.run([sys.executable, "-m", "pytest", *plugin, *options], capture_output=True)
    assert (done.returncode, b"exceeds the limit" in done.stdout) == (1, True), done.stdout.decode(
        errors="replace"
    )


def test_commits_are_built_and_bisected(place):
    repo = Repo(place)
    build = (
        "import shutil, sys\nshutil.copy('tools/source.py', sys.argv[1])\nsys.stdout.buffer.write(b'\\xe9')"
    )
    good = repo.commit(
        "Start", {"tools/source.py": QUICK, "make.py": build, "work.py": "from built import run"}
    )
    culprit = repo.commit("Slow down", {"tools/source.py": SLOW})
    repo.commit("Go on")
    line = f"{PYTHON} make.py {{worktree}}/built.py"
    outcome = run(
        "bisect", "work.py:run", "--build", line, "--good", good, "--bad", "HEAD", "--max-time", "300s"
    )
    assert culprit[:7] in outcome.out.splitlines()[0], outcome


def test_a_library_from_the_checkout_is_refused(place):
    import _ctypes

    repo = Repo(place)
    name = "engine.dll" if IS_WINDOWS else "engine.so"
    repo.commit("Start", {"work.py": f"import ctypes\nctypes.CDLL({str(place / name)!a})\ndef run(): pass"})
    shutil.copy(getattr(_ctypes, "__file__", None) or import_module("msgspec._core").__file__, name)
    outcome = run("compare", "work.py:run", "--vary", f"git=HEAD,{repo.commit('Go on')}")
    assert f"{name}, which is not from the revision" in outcome.err
    assert f"--env {system.library_path}=" in outcome.err


def test_the_time_limit_of_a_check_ends_a_hung_entry():
    save("hang.py", "import time\ndef run(): time.sleep(600)")
    assert run("init").status == 0
    outcome = run("check", "--total-time", "5s")
    assert "--total-time" in outcome.out + outcome.err


def test_the_doctor_lists_what_is_available():
    rows = [" ".join(line.split()) for line in run("doctor", "--max-time", "1s").out.splitlines()]
    assert any(row.startswith("available") for row in rows)
    assert any(row.startswith("not available") for row in rows) == (sys.platform != "linux")


def test_cores_can_be_chosen_or_the_option_is_refused():
    save("quick.py", QUICK)
    outcome = run("bench", "quick.py:run", "--cpus", 0, "--runs", 1, "--json")
    if "pinning" in system.lacks:
        assert (outcome.status, "--cpus needs" in outcome.err) == (2, True)
    else:
        assert outcome.json["subject"]["environment"]["machine"]["cpus"] == [0]


def test_the_sources_of_the_agent_are_written():
    assert run("firmware", "-o", "an agent").status == 0
    assert Path("an agent/truetick.c").exists()


@on_windows
@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--metric cpu", "cannot be measured finely enough on this operating system"),
        ("--on qemu:mps2-an385", "Run truetick in WSL"),
    ],
)
def test_what_windows_cannot_do_is_refused(model, flags, reason):
    outcome = run("bench", model, *flags.split())
    assert outcome.status == 2
    assert reason in outcome.err


@on_windows
def test_a_missing_serial_port_is_named(cli, monkeypatch):
    # pyserial cannot list the ports under Wine.
    monkeypatch.setitem(sys.modules, "serial.tools.list_ports", SimpleNamespace(comports=list))
    assert "There is no serial port COM99" in cli("bench", "--on", "serial:COM99").err


@pytest.mark.skipif("TEST_PORT" not in os.environ, reason="needs a board on the serial port TEST_PORT")
def test_a_board_on_a_serial_port_is_timed():
    on = ["--on", f"serial:{os.environ['TEST_PORT']}", "--option", "boot=30s"]
    result = run("bench", *on, "--runs", 2, "--json").json
    assert (result["summary"]["count"], result["subject"]["runtime"]) == (2, "loops")


@pytest.mark.skipif("TEST_BOARD" not in os.environ, reason="needs a Linux machine at TEST_BOARD")
def test_a_linux_board_is_driven_over_ssh(place, model):
    on = ["--on", os.environ["TEST_BOARD"], "--runs", 2, "--json"]
    result = run("bench", model, *on).json
    assert result["subject"]["environment"]["machine"]["system"].startswith("Linux")
    repo = Repo(place)
    repo.commit("Start", {"src/engine.py": QUICK, "speed/work.py": "from engine import run"})
    for workload in (["speed/work.py:run"], ["--cmd", "python3 {worktree}/speed/work.py"]):
        repo.commit("Slow down", {"src/engine.py": SLOW if len(workload) == 1 else QUICK})
        sides = run("compare", *workload, "--vary", "git=HEAD~1,HEAD", *on).json["sides"]
        assert sides[0]["candidate"]["processes"][0]["turns"]
