"""One module a reading beside the time. Each has a `Meter`, which a metric in the catalog names."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from ..runtimes.base import Runtime

#: Between two polls. They also take no more than about a twentieth of the time.
_POLL_SECONDS, _IDLE_TIMES_THE_COST = 0.001, 20


class Meter:
    """It is made before the runtime is imported. Its methods are called in this order, and never timed."""

    #: Set once the workload has loaded.
    runtime: Runtime

    def __init__(self, own_process: bool) -> None:
        #: False in the caller's process, where the workload is not alone.
        self.own_process = own_process

    def imported(self) -> None:
        """The runtime has been imported, and has yet to load the workload."""

    def loaded(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def start(self, overhead: int) -> None:
        """`overhead` is the bytes that the measuring holds, and not the workload."""

    def first_run(self) -> AbstractContextManager[object]:
        return nullcontext()

    def notes(self) -> list[str]:
        """What its figure leaves out, for the report."""
        return []

    def read(self, run: Callable[[], object]) -> dict[str, float | None]:
        """By metric, after the last timed run. None where it cannot be known. `run` makes one more run."""
        raise NotImplementedError


@contextmanager
def polling(poll: Callable[[], object]) -> Iterator[None]:
    """Keeps calling `poll` from another thread, for a peak that nothing else records."""
    import threading

    done = threading.Event()

    def keep_polling() -> None:
        pause = _POLL_SECONDS
        while not done.wait(pause):
            began = time.thread_time()
            poll()
            pause = max(_POLL_SECONDS, _IDLE_TIMES_THE_COST * (time.thread_time() - began))

    thread = threading.Thread(target=keep_polling, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
