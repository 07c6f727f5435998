"""Runs a callable in the caller's own process: a closure cannot be sent to another."""

from collections.abc import Sequence

from truetick.targets.interfaces import Launcher, Runner
from truetick.targets.process.worker_runner import Channel, WorkerRunner
from truetick.worker.frames import Message
from truetick.worker.session import Session
from truetick.workloads.job import Job


class _DirectChannel(Channel):
    def __init__(self) -> None:
        self._session = Session(own_process=False)

    def send(self, message: Message, blobs: Sequence[bytes] = ()) -> None:
        self._request = message, list(blobs)

    def receive(self, timeout: float) -> tuple[Message, list[bytes]]:
        reply = self._session.answer(*self._request)
        self.cause = self._session.error
        return reply

    def close(self, gently: bool) -> None:
        self._session.close()


class _InProcessRunner(WorkerRunner):
    def pin(self, cpu: int | None) -> int | None:
        return None  # The caller's affinity is not ours to change.


class InProcessLauncher(Launcher):
    can_restart = False
    can_sample = True

    def __init__(self, job: Job) -> None:
        self._job = job

    def open(self, seed: int) -> Runner:
        return _InProcessRunner(_DirectChannel(), self._job, seed)
