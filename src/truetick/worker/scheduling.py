"""Where this process runs, and how long it waits for a core."""

from __future__ import annotations

import os
import resource
import time

from .errors import BadInput
from .system.linux import MachineReader, allowed_cpus


def restrict_to(cpus: list[int]) -> None:
    """Keep this thread, and the threads and processes that it starts, on `cpus`."""
    if not hasattr(os, "sched_setaffinity"):
        raise BadInput("--cpus needs Linux. Leave it out.")
    allowed = allowed_cpus()
    if not set(cpus) <= set(allowed):
        choices = ",".join(map(str, allowed))
        raise BadInput(f"--cpus names a core that is not available. Choose from {choices}.")
    os.sched_setaffinity(0, cpus)


def pin(cpu: int | None) -> int | None:
    """Stay on `cpu`, or on a core of the fastest kind. Returns the core, or None where that fails."""
    allowed = allowed_cpus()
    if cpu is None:
        machine = MachineReader()
        capacity = dict(zip(allowed, machine.capacities(allowed)))
        # The scheduler has already put this thread on a core that was free.
        cpu = machine.current_cpu()
        if capacity and capacity.get(cpu or 0, 0) < 0.9 * max(capacity.values()):
            cpu = max(capacity, key=capacity.__getitem__)
    if cpu is None or cpu not in allowed or not hasattr(os, "sched_setaffinity"):
        return None
    os.sched_setaffinity(0, [cpu])
    return cpu


def cpu_seconds() -> tuple[float, float, float]:
    """CPU time of this thread; then the least and the most that its other threads and ended children used.

    The clocks cannot be read at once, and what this thread spends in between must not pass for another's.
    """
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    earlier, whole, own = time.thread_time(), time.process_time(), time.thread_time()
    whole += children.ru_utime + children.ru_stime
    return own, whole - own, whole - earlier


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (ChildProcessError, AttributeError):
        return False
    return True


class RunQueue:
    """The time that this thread was ready to run while its core did other work. Linux only."""

    def __init__(self) -> None:
        try:
            self._file: int | None = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
        except OSError:
            self._file = None

    def waited_ns(self) -> int | None:
        return None if self._file is None else int(os.pread(self._file, 80, 0).split()[1])

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None
