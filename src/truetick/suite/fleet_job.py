"""What a Dask worker does with one entry.

The entry runs in a process of its own: that has its own current folder, takes the machine's lock as any
command does, and dies with the worker.
"""

import hashlib
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from truetick import __version__
from truetick.builds.revisions.git import ask_git
from truetick.errors import UsageError
from truetick.plan.revisions import named_files
from truetick.plan.verb import verb
from truetick.suite.task import EntryResult, SuiteLimits, Task, request_for, run_task, unmeasured
from truetick.worker.system import system

_POLL_SECONDS = 0.5
#: For a cancelled entry to end what it started on its board.
_CLEANUP_SECONDS = 20.0


class FleetJob(msgspec.Struct):
    truetick: str
    #: The folder of truetick.toml, which the worker must have at the same path.
    folder: str
    fingerprint: str
    task: Task
    suite_limits: SuiteLimits


def fingerprint(task: Task) -> str:
    """Of what the task takes from the current folder, so that a worker's stale copy is never timed."""
    request = request_for(task, task.candidate)
    digest = hashlib.sha256()
    if "git" not in task.candidate.choices and task.baseline is None:
        for arguments in (("rev-parse", "HEAD"), ("diff", "--no-ext-diff", "--full-index", "HEAD", "--")):
            with suppress(UsageError):  # A suite needs no git.
                digest.update(os.fsencode(ask_git(Path(), *arguments) or ""))
    for name in (*named_files(request), *request.settings.input.values()):
        if not os.path.isabs(name) or name == task.source:
            with suppress(OSError, ValueError), open(name, "rb") as file:
                hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def run_fleet_job(encoded: bytes) -> bytes:
    """Takes a `FleetJob` and gives an `EntryResult`, both as JSON."""
    from distributed import get_worker
    from distributed.worker import thread_state

    worker, key = get_worker(), thread_state.key
    job = msgspec.json.decode(encoded, type=FleetJob)

    def is_wanted() -> bool:
        # Dask cannot stop a thread. It only marks the task, and a worker that closes hands in no result.
        task = worker.state.tasks.get(key)
        return task is not None and task.state != "cancelled" and worker.status.name != "closing"

    if job.truetick != __version__:
        reason = (
            f"Worker {worker.name} has truetick {__version__}, which differs from the client's version. "
            f"Install truetick {job.truetick} on that worker."
        )
        done = unmeasured(job.task, "failed", reason)
    else:
        done = _in_own_process(job, is_wanted)
    done.entry.worker = str(worker.name)
    return msgspec.json.encode(done)


def _in_own_process(job: FleetJob, is_wanted: Callable[[], bool]) -> EntryResult:
    command = [sys.executable, "-P", "-m", __name__]
    child = system.spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    answer, message = b"", msgspec.json.encode(job)
    try:
        while child.returncode is None and is_wanted():
            with suppress(subprocess.TimeoutExpired):
                sent, message = message, b""
                answer, _ = child.communicate(sent or None, _POLL_SECONDS)
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            answer = answer or child.communicate(timeout=_CLEANUP_SECONDS)[0]
    finally:
        child.kill()
    with suppress(msgspec.DecodeError):
        done = msgspec.json.decode(answer, type=EntryResult)
        if not done.interrupted:
            return done
    reason = (
        f"The entry's process on the worker was stopped (status {child.returncode}). See the worker's log."
    )
    return unmeasured(job.task, "failed", reason)


@verb
def run_here(job: FleetJob) -> EntryResult:
    share = "Share the checkout with the worker, or clone the same revision at that path on the worker."
    try:
        os.chdir(job.folder)
    except OSError as error:
        return unmeasured(
            job.task, "failed", f"The worker cannot enter {job.folder}: {error.strerror}. {share}"
        )
    if fingerprint(job.task) != job.fingerprint:
        return unmeasured(
            job.task, "failed", f"The worker's {job.folder} differs from the local checkout. {share}"
        )
    return run_task(job.task, job.suite_limits, {})


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="truetick: %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.buffer.write(
        msgspec.json.encode(run_here(msgspec.json.decode(sys.stdin.read(), type=FleetJob)))
    )
