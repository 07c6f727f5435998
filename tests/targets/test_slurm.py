"""`exec:srun`, against a real Slurm of one node."""

# ruff: noqa: F811

import logging
import os
import threading
from pathlib import Path

import pytest

import truetick
from support.commands import eventually, write
from support.isolated import cluster  # noqa: F401
from truetick.targets.remote import connection

pytestmark = pytest.mark.slow


@pytest.fixture
def slurm(cluster, folder, monkeypatch):
    monkeypatch.setenv("PATH", f"{cluster.bin}:{os.environ['PATH']}")
    yield cluster
    connection.disconnect_all()
    assert eventually(lambda: not cluster.ask("squeue", "-h"))


def test_a_job_that_waits_in_the_queue_is_reported_and_then_measured(slurm, caplog):
    def release():
        eventually(lambda: "queued and waiting" in caplog.text)
        slurm.ask("scontrol", "release", slurm.ask("squeue", "-ho", "%i"))

    caplog.set_level(logging.INFO, "truetick")
    threading.Thread(target=release, daemon=True).start()
    # Megabytes of every byte, as srun must neither hold back nor change any.
    Path("data.bin").write_bytes(bytes(range(256)) * 2**13)
    write(
        "work.py",
        """
        import os
        def run():
            assert os.environ["SLURM_JOB_ID"]
            return open("data.bin", "rb").read()
        """,
    )
    result = truetick.compare("work.py:run", "work.py:run", on="exec:srun --hold", timeout="2m", runs=1)
    assert result.summary.comparisons[0].outputs.status == "agree"
    assert "queued and waiting for resources (for up to" in caplog.text


def test_the_wait_in_the_queue_is_as_long_as_the_timeout(cli, slurm, monkeypatch):
    monkeypatch.setattr(connection, "SILENCE_SECONDS", 1)
    monkeypatch.setattr(connection, "_PROMPT_SECONDS", 1)
    outcome = cli("bench", "--cmd", "true", "--on", "exec:srun --hold", "--timeout", "5s")
    assert outcome.status == 3
    assert "No shell answered in 5 s. The job was still in Slurm's queue" in " ".join(outcome.err.split())


def test_what_slurm_refuses_is_quoted(cli, slurm):
    outcome = cli("bench", "--cmd", "true", "--on", "exec:srun --partition=absent")
    assert outcome.status == 3
    assert "invalid partition" in outcome.err.lower()
    assert "docker" not in outcome.err
