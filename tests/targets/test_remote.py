"""`ssh://` against a real sshd, and `exec:` against a real shell."""

import json
import os
import shlex
import signal
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import models
import truetick
from support.commands import COMMAND, eventually, is_running, write
from support.servers import SSHD, Link, Sshd, closed_port
from truetick.targets.remote import connection
from truetick.targets.remote.shells import shell_command
from truetick.worker import frames

AWKWARD = 'it\'s a "$(touch planted)" `x` $HOME'
TROUBLE = """
    import ctypes, os, subprocess, time
    NOTES = os.environ["NOTES"]
    daemon = subprocess.Popen(["sleep", "600"], start_new_session=True)
    with open(NOTES + "/pids", "a") as file:
        print(os.getpid(), daemon.pid, file=file)

    def fine():
        pass
    def hangs():
        open(NOTES + "/hanging", "w").close()
        time.sleep(600)
    def segfaults():
        print("about to", flush=True)
        ctypes.string_at(0)
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not SSHD:
        pytest.skip("needs sshd: apt-get install openssh-server")
    with closing(Sshd(tmp_path_factory.mktemp("sshd"))) as sshd:
        yield sshd


@pytest.fixture(autouse=True)
def _fresh_connections():
    yield
    connection.disconnect_all()


@pytest.fixture
def sshd(server, folder, monkeypatch):
    monkeypatch.setenv("PATH", f"{server.bin}:{os.environ['PATH']}")
    return server


@pytest.fixture
def link(sshd):
    with closing(Link(sshd.port)) as proxy:
        proxy.on = f"ssh://board:{proxy.port}"
        yield proxy


@pytest.fixture
def trouble(folder):
    write("work.py", TROUBLE)
    return ["--env", f"NOTES={folder}"]


def nothing_is_left():
    pids = Path("pids").read_text().split()
    return pids and eventually(lambda: not any(map(is_running, pids)))


def once_it_hangs(action):
    threading.Thread(target=lambda: eventually(Path("hanging").exists) and action(), daemon=True).start()


@pytest.mark.slow
def test_models_are_compared_and_profiled_over_one_login(cli, sshd):
    onnx.save(models.equal_layers(3), "a.onnx")
    onnx.save(models.equal_layers(3), "b.onnx", save_as_external_data=True, location="b.weights")
    before = sshd.logins()
    flags = ["--on", "ssh://board", "--threads", 1, "--runs", 2, "--json"]
    (change,) = cli("compare", "a.onnx", "b.onnx", *flags).json["summary"]["comparisons"]
    operators = cli("profile", "b.onnx", *flags).json["summary"]["operators"]
    assert change["outputs"]["status"] == "agree"
    assert sorted(operator["name"] for operator in operators) == ["layer0", "layer1", "layer2"]
    assert sshd.logins() == before + 1


@pytest.mark.slow
def test_load_is_made_beside_the_workload(link):
    write("work.py", "def run(): pass")
    result = truetick.bench("work.py:run", on=link.on, rate=500, clients=2, runs=10)
    assert (result.summary.count, result.summary.traffic.rate, result.summary.traffic.clients) == (10, 500, 2)


def test_a_function_runs_from_a_copy_with_what_it_imports_and_opens(sshd, folder, monkeypatch):
    home = folder / AWKWARD
    (home / "kit").mkdir(parents=True)
    (home / "data").mkdir()
    monkeypatch.chdir(home)
    for name in ("data/a.txt", "data/b.txt", "given $1.txt", "private.txt", ".env"):
        write(name, name)
    write("kit/__init__.py", "import helper")
    write(
        "helper.py", "from pathlib import Path\nTEXT = (Path(__file__).parent / 'data' / 'a.txt').read_text()"
    )
    write(
        "my work.py",
        """
        import json, os, kit, helper
        def run(file, notes):
            files = [os.path.join(d, n)[2:] for d, _, names in os.walk(".") for n in names if n[-1] != "c"]
            seen = [os.getcwd(), sorted(files), helper.TEXT, open(file).read(), os.environ["TEXT"], ".env"]
            json.dump(seen, open(notes, "w"))
        """,
    )
    arguments = {"file": "given $1.txt", "notes": str(folder / "notes")}
    truetick.bench("my work.py:run", on="ssh://board", arg=arguments, env={"TEXT": AWKWARD}, runs=1)
    directory, files, *texts = json.loads((folder / "notes").read_text())
    assert directory.startswith(str(sshd.cache))
    assert files == ["data/a.txt", "given $1.txt", "helper.py", "kit/__init__.py", "my work.py"]
    assert texts[:3] == ["data/a.txt", "given $1.txt", AWKWARD]
    connection.disconnect_all()
    assert not list(folder.rglob("planted")) + list(sshd.folder.rglob("planted"))
    assert not list(sshd.cache.glob("received/sessions/*"))


@pytest.mark.slow
def test_a_file_is_sent_once_whatever_its_name_unless_the_board_changed_it(link):
    content = os.urandom(2 * 10**6)

    def megabytes_sent(name, command):
        Path(name).write_bytes(content)
        before = link.bytes_sent
        truetick.bench(cmd=command, on=link.on, runs=1)
        connection.disconnect_all()
        return (link.bytes_sent - before) // 10**6

    assert megabytes_sent("a.bin", "cat a.bin >/dev/null") == 2
    assert megabytes_sent("b.bin", "echo more >> b.bin") == 0
    assert megabytes_sent("b.bin", "test $(wc -c < b.bin ) = 2000000") == 2


def test_the_waiting_side_is_stopped_on_the_board(folder):
    write(
        "work.py",
        """
        import os
        NOTES = os.environ["NOTES"]
        with open(NOTES + "/pids", "a") as file:
            print(os.getpid(), file=file)
        def run():
            (other,) = set(open(NOTES + "/pids").read().split()[-2:]) - {str(os.getpid())}
            with open(NOTES + "/states", "a") as file:
                print(open(f"/proc/{other}/stat").read().split()[2], file=file)
        """,
    )
    truetick.compare("work.py:run", "work.py:run", on="exec:sh", env={"NOTES": str(folder)}, runs=1)
    states = Path("states").read_text().split()
    # A stop takes effect when the process next gets a core.
    assert states.count("T") > len(states) / 2
    assert "S" not in states


def test_a_command_that_times_itself_behind_a_chatty_shell(cli, folder):
    write("bench.sh", "echo took 7 ms")
    on = "exec:sh -c 'echo Welcome; echo to the board >&2; exec \"$@\"' sh env"
    flags = ["--times-from", "stdout", "--match", "took ([0-9.]+) ms", "--runs", 2, "--json"]
    assert cli("bench", "--cmd", "sh bench.sh", "--on", on, *flags).json["summary"]["median"] == 7e6


@pytest.mark.slow
def test_doctor_checks_the_board(cli, sshd):
    before = sshd.logins()
    assert cli("doctor", "--on", "ssh://board", "--max-time", "0.1s", "--json").json["kind"] == "checkup"
    assert sshd.logins() == before + 1


@pytest.mark.parametrize(
    ("target", "status", "message"),
    [
        ("ssh://board:{closed}", 3, "The host cannot be reached"),
        ("ssh://Stranger", 3, "The host refused the SSH key"),
        ("ssh://unknown", 3, "host key is unknown"),
        ("ssh://-oProxyCommand=false", 2, "is not an address"),
        ("ssh://board:port", 2, "is not an address"),
        ("ssh://me:secret@board", 2, "takes no password"),
        ("exec:", 2, "needs a command"),
        ("exec:no-such-program", 2, "was not found"),
        ("exec:true", 3, "must start a shell"),
        ("exec:env PATH=/nowhere /bin/sh", 3, "no Python 3.9 or newer"),
        ("exec:env TRUETICK_CACHE=/dev/null/cache", 3, "Set TRUETICK_CACHE"),
    ],
)
def test_a_target_that_cannot_be_used(cli, sshd, target, status, message):
    outcome = cli("bench", "--cmd", "true", "--on", target.format(closed=closed_port()))
    assert outcome.status == status
    assert message in outcome.err


def test_python_names_the_only_interpreter_of_a_board(folder, bare_python):
    write("work.py", f"import sys\ndef run(): assert sys.executable == {bare_python!r}")
    environment = str(Path(bare_python).parents[1])
    assert truetick.bench("work.py:run", on="exec:env PATH=/nowhere /bin/sh", python=environment, runs=1)
    with pytest.raises(truetick.UsageError, match="not an executable on the target"):
        truetick.bench("work.py:run", on="exec:sh", python="/nowhere/python", runs=1)


def test_a_disk_without_room_fails_one_workload_of_a_suite(cli, folder):
    Path("large.bin").write_bytes(os.urandom(2 * 10**6))
    on = "exec:sh -c 'ulimit -f 1000; exec sh' sh"
    outcome = cli("bench", "--cmd", "cat large.bin", "--cmd", "true", "--on", on, "--runs", 1, "-o", "s.json")
    assert outcome.status == 3
    assert "The target's disk is full" in outcome.err
    assert [result.subject.label for result in truetick.load("s.json").results] == ["true"]


@pytest.mark.parametrize(
    ("function", "timeout", "message"),
    [
        (
            "segfaults",
            "60s",
            "signal 11) at work.py:15, in segfaults. Run it without truetick to find the fault.\n  | about",
        ),
        pytest.param("hangs", "4s", "timed out after 4 s at work.py:12, in hangs", marks=pytest.mark.slow),
    ],
)
def test_a_failure_on_the_board_is_explained(cli, sshd, trouble, function, timeout, message):
    outcome = cli("bench", f"work.py:{function}", "--on", "ssh://board", "--timeout", timeout, *trouble)
    assert outcome.status == 3
    assert message in outcome.err
    assert nothing_is_left()


@pytest.mark.slow
def test_after_a_link_drops_the_board_is_cleared_and_the_suite_goes_on(cli, link, trouble):
    once_it_hangs(link.cut)
    workloads = ["work.py:fine", "work.py:hangs", "--cmd", "true"]
    outcome = cli("bench", *workloads, "--on", link.on, "--runs", 1, "-o", "suite.json", *trouble)
    assert outcome.status == 3
    assert "closed the connection" in outcome.err
    assert [result.subject.label for result in truetick.load("suite.json").results] == [workloads[0], "true"]
    assert nothing_is_left()


@pytest.mark.slow
def test_both_ends_give_up_on_a_link_that_falls_silent(cli, link, trouble, monkeypatch):
    monkeypatch.setattr(connection, "LEASE_SECONDS", 3)

    def fall_silent():
        monkeypatch.setattr(connection, "SILENCE_SECONDS", 2)
        eventually(lambda: False, 1.5)
        link.silent = True

    once_it_hangs(fall_silent)
    outcome = cli("compare", "work.py:hangs", "work.py:fine", "--on", link.on, "--timeout", "5s", *trouble)
    assert outcome.status == 3
    assert "has been silent for 2 s" in outcome.err
    assert nothing_is_left()


@pytest.mark.slow
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_nothing_on_the_board_outlives_truetick(sshd, trouble, number, status):
    command = [*COMMAND, "compare", "work.py:hangs", "work.py:fine", "--on", "ssh://board", *trouble]
    with subprocess.Popen(command, start_new_session=True) as process:
        assert eventually(Path("hanging").exists)
        os.killpg(process.pid, number)
    assert process.returncode == status
    assert nothing_is_left()


@pytest.mark.slow
def test_a_bisection_builds_here_and_runs_there(cli, sshd, folder, monkeypatch):
    monkeypatch.setenv("TRUETICK_CACHE", str(folder / AWKWARD))
    repo = folder / "repo"
    git = ["git", "-C", str(repo), "-c", "user.name=A", "-c", "user.email=a@example.com"]
    subprocess.run(["git", "init", "-q", repo], check=True)
    commits = []
    for index, took in enumerate([5, 5, 9, 9]):
        write(repo / "source", f'case "$0" in {sshd.cache}/*) echo took {took} ms;; esac # {index}')
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", "Change"], check=True)
        commits.append(subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip())
    before = sshd.logins()
    result = truetick.bisect(
        cmd='sh "{worktree}/built"',
        repo=repo,
        build="cp source built",
        good=commits[0],
        bad=commits[-1],
        times_from="stdout",
        match="took ([0-9.]+) ms",
        on="ssh://board",
    )
    assert [culprit.bad for culprit in result.summary.culprits] == [commits[2]]
    assert sshd.logins() == before + 1


@pytest.mark.slow
def test_with_installs_a_release_for_the_board(sshd, lrn_cnn, bare_python):
    packages = ["onnxruntime==1.21.0", "colorama; sys_platform == 'win32'"]
    result = truetick.bench(lrn_cnn, on="ssh://board", python=bare_python, with_=packages, runs=1)
    assert "1.21.0" in result.subject.runtime


@pytest.mark.slow
def test_wheels_are_those_of_the_boards_processor_and_python():
    from truetick.builds.python.cross_install import ForeignPython, packages_for
    from truetick.builds.python.requirements import parse_requirement

    board = ForeignPython("/usr/bin/python3", [3, 9, 2], "linux", "aarch64", 64, "2.31", [])
    folder = packages_for(board, [parse_requirement("markupsafe==2.1.5")], "")
    assert [path.name for path in folder.rglob("*.so")] == ["_speedups.cpython-39-aarch64-linux-gnu.so"]


@pytest.mark.parametrize(
    ("target", "ending"),
    [
        ("ssh://me@Pi:2222/", "-l me -p 2222 -- Pi 'exec sh'"),
        ("ssh://[::1]", "-- ::1 'exec sh'"),
        ("exec:env A='b c'", "env 'A=b c' sh"),
        ("exec:env /bin/bash -l", "env /bin/bash -l"),
    ],
)
def test_a_target_becomes_a_command(sshd, target, ending):
    assert shlex.join(shell_command(target)).endswith(ending)


@given(st.lists(st.lists(st.binary(max_size=20), max_size=3), max_size=3), st.integers(1, 40))
def test_frames_come_whole_however_the_link_cuts_them(parcels, step):
    stream = b"".join(frames.encode({"n": index}, blobs) for index, blobs in enumerate(parcels))
    buffer, taken = bytearray(), []
    for start in range(0, len(stream), step):
        buffer += stream[start : start + step]
        while frame := frames.take(buffer):
            taken.append(frame)
    assert taken == [({"n": index}, blobs) for index, blobs in enumerate(parcels)]
