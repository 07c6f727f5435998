"""What truetick asks of an operating system, and the answers of one that it does not know.

A missing ability gives None, False or nothing. Every command and worker imports this, so imports are few.
"""

from __future__ import annotations

import os
import sys
import time
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Union

from ..errors import Unsupported

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from contextlib import ExitStack
    from subprocess import Popen

    from ..frames import Message
    from .process_tree import ProcessTree

_REFUSAL = (
    f"truetick cannot start processes on this system ({sys.platform}). Measure on Linux, macOS or Windows."
)
_STEP_SECONDS, _LATE_SECONDS = 1.0, 0.25


class ChildUsage(NamedTuple):
    """Of a process that has ended. The times are its main thread's, and 0 where they are not known."""

    peak_memory: int = 0
    cpu_ns: int = 0
    waited_ns: int = 0


class Sampled(NamedTuple):
    """Where a thread was, and then where it had been called from. Times are those of `time.monotonic_ns`."""

    time: int
    pid: int
    thread: int
    chain: list[int]


class Mapped(NamedTuple):
    """Code that a process has at some addresses, from `offset` in a file."""

    time: int
    pid: int
    start: int
    end: int
    offset: int
    path: str


class Started(NamedTuple):
    """A process became a copy of `parent`, or with no parent began to run `program`."""

    time: int
    pid: int
    parent: int | None
    program: str


class Switched(NamedTuple):
    """A thread got a core, lost it though it was ready to run, or gave it up to sleep or to end."""

    time: int
    pid: int
    thread: int
    state: Literal["running", "ready", "idle"]


CodeEvent = Union[Sampled, Mapped, Started, Switched]


class Notice(NamedTuple):
    """Who gets a signal after each sample of a Python thread, or of anything that one starts."""

    #: In this process.
    handler: Any
    #: It interrupts a wait, so that the stacks of other threads can be read.
    wakes: bool
    #: SIGURG goes to every process of the group.
    to_group: bool


class CpuSampler:
    def stop(self) -> list[CodeEvent]:
        """In the order of time."""
        raise NotImplementedError


class SamplingRefused(Exception):
    """Says why, and what would allow it."""


class System:
    #: By their names in `catalog/abilities.py`.
    lacks: tuple[str, ...] = (
        "core-waits",
        "shared-core",
        "python-samples",
        "native-samples",
        "pinning",
        "temperature",
        "emulator",
    )

    # Command lines

    shell_path = "/bin/sh"
    #: A line with none of these needs no shell.
    shell_syntax = frozenset("|&;<>()$`*?[]{}~#!\n")
    #: What makes the next character plain text, if anything does.
    escape = "\\"
    #: A command that succeeds.
    do_nothing = "true"
    #: The variable whose folders are searched for libraries.
    library_path = "LD_LIBRARY_PATH"

    def shell(self, line: str) -> list[str]:
        return ["sh", "-c", line]

    def split(self, line: str) -> list[str]:
        """A program's words. Raises ValueError for a quote that is not closed."""
        import shlex

        return shlex.split(line)

    def quote(self, word: str) -> str:
        import shlex

        return shlex.quote(word)

    def join(self, words: Iterable[str]) -> str:
        """For the user to paste."""
        return " ".join(map(self.quote, words))

    # Processes

    can_fork = False
    #: The status of a process that met an instruction which the processor lacks.
    illegal_instruction = -4
    #: For which this process was stopped within `ready`, as by Ctrl-Z or a container's pause.
    seconds_suspended = 0.0

    def program_folders(self, prefix: str) -> list[str]:
        """Of a conda environment."""
        return [os.path.join(prefix, "bin")]

    def python_in(self, environment: str) -> str:
        return os.path.join(environment, "bin", "python")

    def spawn(self, command: Sequence[str], scratch: str | None = None, **popen: Any) -> ProcessTree:
        """Only a worker has `scratch`, a folder. If the system can, it removes that when the worker ends."""
        raise Unsupported(_REFUSAL)

    def become_worker(self) -> None:
        """The first call in a process that was spawned as a worker."""

    def spawn_at_terminal(self, command: Sequence[str], **popen: Any) -> Popen[bytes]:
        """It can ask the user questions, and ignores Ctrl-C. Its input takes `write_some`."""
        raise Unsupported(_REFUSAL)

    def run(
        self, program: str, words: list[str], env: dict[bytes, bytes], redirect: tuple[int, str] | None
    ) -> tuple[int, Callable[[], ChildUsage]]:
        """Its status, and a call that clears it away, which unlike this one is not timed.

        `redirect` is a stream, and the file that it goes to.
        """
        raise Unsupported(_REFUSAL)

    def crash(self, status: int) -> str | None:
        """What ended a process with that status, unless it exited."""
        return None

    def fork_worker(self, owner: int, files: list[int], serve: Callable[[int, int], None]) -> int | None:
        """Has a copy of this process `serve`, and returns its id, or None if it cannot be copied safely.

        `files` are the descriptors in the process `owner` of the copy's requests, replies and log.
        """
        return None

    def adopt(self, fork: Callable[[list[int]], int], log: int) -> ProcessTree:
        """The other end of `fork_worker`. `fork` takes the descriptors, and returns the new process's id."""
        raise Unsupported(_REFUSAL)

    def ready(self, timeout: float, to_read: int, to_write: int | None = None) -> list[int]:
        """Waits for pipes, or on POSIX any descriptors, and returns those that are ready."""
        deadline = self.awake() + timeout
        while True:
            began = self.awake()
            step = min(max(0, deadline - began), _STEP_SECONDS)
            ready = self._poll(step, to_read, to_write)
            # No signal tells of every kind of stop, but a short wait that ends far too late does.
            if (took := self.awake() - began) > step + _LATE_SECONDS:
                self.seconds_suspended += took
            if ready or self.awake() >= deadline:
                return ready

    def _poll(self, timeout: float, to_read: int, to_write: int | None) -> list[int]:
        raise Unsupported(_REFUSAL)

    def write_some(self, pipe: int, data: bytes) -> int:
        """To one that is `ready`, without waiting. Returns how many bytes it took."""
        return os.write(pipe, data)

    def is_broken_pipe(self, error: OSError) -> bool:
        return isinstance(error, BrokenPipeError)

    def has_input(self, port: Any, timeout: float) -> bool:
        """Waits for a port of pyserial's."""
        return bool(self.ready(timeout, port.fileno()))

    def port_errno(self, error: Exception) -> int | None:
        """Why pyserial could not open a port."""
        return getattr(error, "errno", None)

    def awake(self) -> float:
        """A clock for timeouts and budgets, which leaves out `seconds_suspended`. It never times a run."""
        return time.monotonic() - self.seconds_suspended

    def has_children(self) -> bool:
        return False

    def descendants(self) -> list[int]:
        """The live processes that this one started, and that those did, even if their parents have ended."""
        return []

    def is_suspended_with_us(self, pid: int) -> bool:
        return True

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

    # Files and locks

    #: Every user may write there. Not the temporary folder, which differs between users and CI jobs.
    shared_folder = "/tmp"

    def is_program(self, path: str) -> bool:
        return os.access(path, os.X_OK)

    def changed_ns(self, status: os.stat_result) -> int:
        return status.st_ctime_ns

    def link(self, source: str, path: str) -> None:
        """Makes a large file appear at `path` too, as cheaply as it can."""
        os.symlink(source, path)

    def allow_removal(self, path: str) -> None:
        """Of a file, whose own mode may forbid that."""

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

    def thread_times(self, helpers: list[int], until: ExitStack) -> Callable[[], tuple[int, int]]:
        """A reader of the ns that `helpers` ran, and that they and our other threads waited for a core."""
        return lambda: (0, 0)

    def children_seconds(self) -> float:
        """CPU time of the children that have ended."""
        return 0

    def sleeps(self) -> int | None:
        """How often this thread has given up its core to wait for something."""
        return None

    def bytes_written(self) -> int | None:
        """By this process and its ended children, to files and pipes."""
        return None

    # Sampling

    def sample_cpu(self, helpers: list[int], period_ns: int, notice: Notice, until: ExitStack) -> CpuSampler:
        """Of this process, `helpers` and all that they start."""
        raise SamplingRefused("Native code can be sampled only on Linux. Measure there to see it.")

    def ticker(
        self, handler: Any, by_wall: bool, until: ExitStack
    ) -> Callable[[float, float], object] | None:
        """A setter of the seconds to the first call of `handler`, and between calls. Zero stops them.

        They are CPU seconds unless `by_wall`, or if the workload has the other timer in use.
        """
        return None

    def kernel_seconds(self) -> float:
        """The part of the CPU time of this process and its ended children that was spent in the kernel."""
        times = os.times()
        return times.system + times.children_system

    def mapped_code(self, pid: int) -> list[Mapped]:
        return []

    def program_of(self, pid: int) -> str:
        return ""

    # Memory

    def available_memory(self) -> int | None:
        """Bytes that new processes can take without swapping."""
        return None

    def resident_memory(self, pids: list[int]) -> int | None:
        return None

    def combined_memory(self, pids: list[int]) -> int | None:
        """What they hold now, with shared pages counted once; or the peak of one of them, if that is more."""
        return None

    def peak_memory(self) -> int | None:
        return None

    def reset_peak_memory(self) -> None: ...

    def largest_cache(self) -> int | None:
        return None

    def loaded_libraries(self) -> list[str]:
        """The files whose code this process runs. None are listed where the system does not tell."""
        return []

    # The machine. No setting of it is ever changed.

    def describe(self, cpus: list[int]) -> Message:
        return {"cpus": cpus, "lacks": list(self.lacks)}

    def counters(self) -> dict[str, int]:
        """Running totals, for `since`."""
        return {}

    def since(self, earlier: dict[str, int]) -> Message:
        return {}

    def pci_sensor(self, bus_id: str, name: str) -> int | None:
        return None
