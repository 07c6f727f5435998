"""The channel to a worker process on this machine."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from truetick.errors import UsageError, WorkloadError
from truetick.targets.process.worker_runner import Channel
from truetick.worker.errors import WorkerError
from truetick.worker.frames import Message
from truetick.worker.supervisor import Supervisor


class WorkerProcess(Channel):
    def __init__(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        directory: Path | None,
        fork: Callable[[list[int]], int] | None = None,
        within: str | None = None,
    ) -> None:
        self.scratch = tempfile.mkdtemp(prefix="truetick-", dir=within)
        try:
            self._worker = Supervisor(command, env, str(directory) if directory else None, self.scratch, fork)
        except WorkerError as problem:
            raise UsageError(str(problem)) from problem

    def send(self, message: Message, blobs: Sequence[bytes] = ()) -> None:
        self._worker.send(message, blobs)

    def receive(self, timeout: float) -> tuple[Message, list[bytes]]:
        try:
            return self._worker.receive(timeout)
        except WorkerError as problem:
            raise WorkloadError(str(problem)) from None

    def take_log(self) -> str:
        return self._worker.take_log()

    def last_words(self) -> str:
        return self._worker.last_words()

    def close(self, gently: bool) -> None:
        self._worker.close(gently)
