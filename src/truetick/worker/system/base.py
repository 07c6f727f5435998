"""What truetick asks of an operating system, and the answers of one that it does not know.

A missing ability gives None, False or nothing. Every command and worker imports this, so imports are few.
"""

from __future__ import annotations

import os
import sys
import time
from typing import TYPE_CHECKING, Any

from ..errors import Unsupported

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from contextlib import ExitStack
    from subprocess import Popen

    from ..frames import Message
    from .process_tree import ProcessTree

_REFUSAL = f"truetick cannot start processes on this system ({sys.platform}). Measure on Linux or macOS."


class System:
    # Processes

    shell_path = "/bin/sh"
    #: For which this process was stopped within `ready`, as by Ctrl-Z or a container's pause.
    seconds_suspended = 0.0

    def shell(self, line: str) -> list[str]:
        return ["sh", "-c", line]

    def python_in(self, environment: str) -> str:
        return os.path.join(environment, "bin", "python")

    def spawn(self, command: Sequence[str], scratch: str | None = None, **popen: Any) -> ProcessTree:
        """Only a worker has `scratch`, a folder. If the system can, it removes that when the worker ends."""
        raise Unsupported(_REFUSAL)

    def become_worker(self) -> None:
        """The first call in a process that was spawned as a worker."""

    def spawn_at_terminal(self, command: Sequence[str], **popen: Any) -> Popen[bytes]:
        """It can ask the user questions, and ignores Ctrl-C."""
        raise Unsupported(_REFUSAL)

    def run(
        self, program: str, words: list[str], env: dict[bytes, bytes], redirect: tuple[int, str] | None
    ) -> tuple[int, int]:
        """Its status and peak memory. This is timed. `redirect` is a stream, and the file that it goes to."""
        raise Unsupported(_REFUSAL)

    def ready(self, timeout: float, to_read: int, to_write: int | None = None) -> list[int]:
        """Waits for a pipe, a socket or a serial port, and returns those that are ready."""
        raise Unsupported(_REFUSAL)

    def awake(self) -> float:
        """A clock for timeouts and budgets, which leaves out `seconds_suspended`. It never times a run."""
        return time.monotonic() - self.seconds_suspended

    def has_children(self) -> bool:
        return False

    def parent_of(self, pid: int) -> int | None:
        return None

    def pid_namespace(self) -> int:
        return 0

    def user_id(self) -> int | None:
        return None

    # Signals. Each `on_` takes a handler as `signal.signal` does, and returns the one that it replaces.

    def on_hang_up(self, handler: Any) -> Any: ...

    def on_alarm(self, handler: Any) -> Any: ...

    def set_alarm(self, seconds: float) -> None:
        """Zero cancels it."""

    # Locks

    def open_shared(self, path: str) -> int:
        """Opens a file that every user may write, or makes it. It follows no link, and empties nothing."""
        raise OSError("this system has no locks")

    def lock(self, file: int, until: ExitStack, wait: bool, shared: bool = False) -> bool:
        """Any number may hold it as `shared`, while nobody holds it alone."""
        return False

    # Cores

    def allowed_cpus(self) -> list[int]:
        return list(range(os.cpu_count() or 1))

    def physical_cores(self) -> int:
        """Among those that this process may use."""
        return len(self.allowed_cpus())

    def best_cpu(self) -> int | None:
        """A core of the fastest kind, and if possible the one that this thread is on."""
        return None

    def pin(self, cpus: list[int]) -> bool:
        """Keep this thread, and the threads and processes that it starts, on `cpus`."""
        return False

    def cpu_seconds(self) -> tuple[float, float, float]:
        """CPU time of this thread; then the least and the most that other threads and ended children used."""
        earlier, whole, own = time.thread_time(), time.process_time(), time.thread_time()
        return own, whole - own, whole - earlier

    def run_queue_wait(self, until: ExitStack) -> Callable[[], int | None]:
        """A reader of the ns that this thread was ready to run while its core did other work."""
        return lambda: None

    # Memory

    def peak_memory(self) -> int | None:
        return None

    def reset_peak_memory(self) -> None: ...

    def largest_cache(self) -> int | None:
        return None

    def loaded_libraries(self) -> list[str]:
        return []

    # The machine. No setting of it is ever changed.

    def describe(self, cpus: list[int]) -> Message:
        return {"cpus": cpus}

    def counters(self) -> dict[str, int]:
        """Running totals, for `since`."""
        return {}

    def since(self, earlier: dict[str, int]) -> Message:
        return {}

    def pci_sensor(self, bus_id: str, name: str) -> int | None:
        return None
