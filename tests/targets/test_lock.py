import logging
import os
import shlex
import stat
import subprocess
import threading

import pytest

import truetick
from support.commands import COMMAND, eventually
from truetick.targets.lock import exclusive


@pytest.fixture(autouse=True)
def lock(tmp_path, monkeypatch):
    monkeypatch.setenv("TRUETICK_LOCK", str(tmp_path / "timing.lock"))
    return tmp_path / "timing.lock"


@pytest.fixture
def said(monkeypatch, caplog):
    logger = logging.getLogger("truetick")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    return caplog


def enter(*targets):
    """Tries for the lock in a thread. The event is set once it has had it."""
    entered = threading.Event()

    def run():
        with exclusive(*targets):
            entered.set()

    threading.Thread(target=run, daemon=True).start()
    return entered


def test_the_second_waits_and_says_for_whom(said):
    with exclusive("local"):
        entered = enter("qemu:mps2-an385", "ssh://pi")
        assert eventually(lambda: said.messages)
        assert f"process {os.getpid()} of user" in said.messages[0]
        assert said.messages[0].endswith("which is timing on this machine")
        assert not entered.is_set()
    assert entered.wait(60)


def test_a_holder_in_another_container_is_not_taken_for_an_ancestor(lock, said):
    with exclusive("local"):
        _, _, thread, namespace, who = lock.read_text().split(" ", 4)
        lock.write_text(f"truetick {os.getppid()} {thread} {int(namespace) + 1} {who}")
        entered = enter("local")
        assert eventually(lambda: said.messages or entered.is_set())
        assert not entered.is_set()
    assert entered.wait(60)


def test_other_boards_are_not_held_back(said):
    with exclusive("local", "ssh://one"):
        assert enter("ssh://two", "serial:/dev/ttyACM0").wait(60)
    assert not said.messages


def test_every_user_can_take_it(lock):
    previous = os.umask(0o077)
    try:
        with exclusive("local"):
            assert stat.S_IMODE(lock.stat().st_mode) == 0o666
    finally:
        os.umask(previous)


@pytest.mark.parametrize("linked", [False, True])
def test_a_file_that_is_not_a_lock_is_left_alone(lock, said, linked):
    notes = lock.with_name("notes") if linked else lock
    notes.write_text("my notes")
    if linked:
        lock.symlink_to(notes)
    with exclusive("local"):
        pass
    assert notes.read_text() == "my notes"
    assert "another truetick command may be measuring" in said.text


def test_a_callable_that_times_does_not_wait_for_itself():
    def nested():
        with exclusive("local"):
            pass

    assert truetick.bench(nested, runs=3).summary.count == 3


def test_a_timed_command_that_runs_truetick_does_not_wait_for_it(lock):
    code = "from truetick.targets.lock import exclusive\nwith exclusive('local'): pass"
    line = shlex.join(["env", "-i", f"TRUETICK_LOCK={lock}", COMMAND[0], "-c", code])
    assert truetick.bench(cmd=line, runs=1).summary.count == 1


def test_a_killed_holder_frees_it(lock, said):
    holder = subprocess.Popen([*COMMAND, "bench", "--cmd", "sleep 600", "--timeout", "10m"])
    try:
        assert eventually(lambda: lock.exists() and lock.read_text())
        entered = enter("local")
        assert eventually(lambda: said.messages)
        assert f"`truetick bench` (process {holder.pid} " in said.messages[0]
    finally:
        holder.kill()
        holder.wait()
    assert entered.wait(60)
