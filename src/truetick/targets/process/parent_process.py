"""The process from which both sides' workers are forked. It has imported their runtime, and loads no model.

Whatever bias its layout in memory has falls on both sides alike.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from truetick.catalog.runtimes import ADAPTERS
from truetick.errors import WorkloadError
from truetick.targets.process.worker_process import WorkerProcess
from truetick.workloads.job import Job


class ParentProcess:
    def __init__(self, boot: Sequence[str], env: Mapping[str, str], directory: Path | None, job: Job) -> None:
        self._channel = WorkerProcess([*boot, "parent"], env, directory)
        self._timeout, self._adapter = job.timeout, ADAPTERS[job.runtime].adapter
        self._works = False

    def preload(self) -> None:
        with suppress(WorkloadError):
            self._channel.send({"verb": "preload", "adapter": self._adapter})
            self._channel.receive(self._timeout)
            self._works = True

    def start_worker(self) -> WorkerProcess | None:
        """None if it cannot. A fresh process then either works, or says what is wrong."""
        try:
            # Its folder lies in the parent's, which goes even if truetick is killed.
            return WorkerProcess([], {}, None, self._fork, self._channel.scratch) if self._works else None
        except WorkloadError:
            self._works = False
            return None

    def close(self) -> None:
        self._channel.close(gently=False)

    def _fork(self, files: list[int]) -> int:
        self._channel.send({"verb": "fork", "owner": os.getpid(), "files": files})
        child: int | None = self._channel.receive(self._timeout)[0]["child"]
        if child is None:
            raise WorkloadError("The runtime has started threads.")
        return child
