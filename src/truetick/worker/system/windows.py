"""Windows 10 and later."""

from __future__ import annotations

import sys

assert sys.platform == "win32"

import _thread
import ctypes
import errno
import msvcrt
import os
import signal
import stat
import struct
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from . import cmd_syntax
from .base import ChildUsage, System
from .windows_api import (
    LONGEST_WAIT_SECONDS,
    THIS_PROCESS,
    TO_QUERY,
    Record,
    checked,
    kernel32,
    ntdll,
    opened,
    processes_in,
    stack_request,
)

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from subprocess import Popen
    from threading import Timer

    from ..frames import Message
    from .process_tree import ProcessTree

_CRASHES = {
    0xC0000005: "access violation",
    0xC0000017: "out of memory",
    0xC000001D: "illegal instruction",
    0xC0000094: "division by zero",
    0xC00000FD: "stack overflow",
    0xC0000135: "a DLL was not found",
    0xC0000374: "heap corruption",
    0xC0000409: "aborted",
}
_ERRORS_FROM = 0xC0000000
_TICKS_A_SECOND = 1e7
_CORE, _CACHE = 0, 2
_FAIL_AT_ONCE, _EXCLUSIVE, _LOCK_VIOLATION = 1, 2, 33
#: Nobody else can read a locked byte, so the lock lies far past the end of the file.
_LOCKED_BYTE = 2**30
_SERIAL_POLL_SECONDS = 0.001


class Windows(System):
    # CPU time moves in steps of 15.6 ms, which is longer than most turns.
    lacks = (
        "cpu-time",
        "core-waits",
        "shared-core",
        "python-samples",
        "native-samples",
        "temperature",
        "emulator",
        "llama",
    )

    shell_path = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "cmd.exe")
    shell_syntax = cmd_syntax.SHELL_SYNTAX
    escape = ""
    do_nothing = "exit 0"
    library_path = "PATH"
    illegal_instruction = 0xC000001D
    # Unlike in ProgramData, every user may write to a file that another made here.
    shared_folder = os.environ.get("PUBLIC", r"C:\Users\Public")

    def __init__(self) -> None:
        self._family: int | None = None
        self._children_before = 0.0
        self._alarm: Timer | None = None
        self._epoch = time.monotonic() - time.perf_counter()

    def shell(self, line: str) -> list[str]:
        return [self.shell_path, "/d", "/s", "/c", line]

    def split(self, line: str) -> list[str]:
        return cmd_syntax.split(line)

    def quote(self, word: str) -> str:
        return cmd_syntax.quote(word)

    def is_program(self, path: str) -> bool:
        return path.lower().endswith((".exe", ".com", ".bat", ".cmd"))

    def program_folders(self, prefix: str) -> list[str]:
        return [prefix, *(os.path.join(prefix, name) for name in (r"Library\bin", "Scripts", "bin"))]

    def python_in(self, environment: str) -> str:
        conda = os.path.join(environment, "python.exe")
        return conda if os.path.isfile(conda) else os.path.join(environment, "Scripts", "python.exe")

    def spawn(self, command: Sequence[str], scratch: str | None = None, **popen: Any) -> ProcessTree:
        from .windows_job import JobObject

        return JobObject(self._line(command), **popen)

    def become_worker(self) -> None:
        signal.signal(signal.SIGBREAK, signal.SIG_IGN)  # It reaches every process of the console.
        # A job of its own lists what it starts, and leaves out whatever started it.
        self._family = checked(kernel32.CreateJobObjectW(None, None))
        checked(kernel32.AssignProcessToJobObject(self._family, THIS_PROCESS))
        self._children_before = self.children_seconds()
        _thread.start_new_thread(_write_stack_on_request, (_thread.get_ident(),))

    def spawn_at_terminal(self, command: Sequence[str], **popen: Any) -> Popen[bytes]:
        import shutil
        import subprocess

        words = [shutil.which(command[0]) or command[0], *command[1:]]
        return subprocess.Popen(words, creationflags=subprocess.CREATE_NEW_PROCESS_GROUP, **popen)

    def run(
        self, program: str, words: list[str], env: dict[bytes, bytes], redirect: tuple[int, str] | None
    ) -> tuple[int, Callable[[], ChildUsage]]:
        from subprocess import Popen

        from .windows_job import handle_of

        streams = [0, 1, 2]
        variables = {os.fsdecode(name): os.fsdecode(value) for name, value in env.items()}
        with ExitStack() as until:
            if redirect:
                streams[redirect[0]] = until.enter_context(open(redirect[1], "wb")).fileno()
            line = self._line([program, *words[1:]])
            child = Popen(line, env=variables, stdin=streams[0], stdout=streams[1], stderr=streams[2])
            return child.wait(), lambda: ChildUsage(_memory_of(handle_of(child))[0])

    def _line(self, words: Sequence[str]) -> str:
        from subprocess import list2cmdline

        if list(words) == self.shell(words[-1]):
            # With /s, cmd.exe drops the outer quotes and takes the rest as it was typed.
            return f'{list2cmdline(words[:-1])} "{words[-1]}"'
        return list2cmdline(words)

    def crash(self, status: int) -> str | None:
        if status < _ERRORS_FROM:
            return None
        return f"{_CRASHES.get(status, 'exception')}, status 0x{status:X}"

    def _poll(self, timeout: float, to_read: int, to_write: int | None) -> list[int]:
        from .windows_pipes import poll

        return poll(timeout, to_read, to_write)

    def write_some(self, pipe: int, data: bytes) -> int:
        from .windows_pipes import write_in_background

        write_in_background(pipe, data)
        return len(data)

    def has_input(self, port: Any, timeout: float) -> bool:
        # Not pyserial's timeout: changing it sets the port up again, at which some adapters drop bytes.
        deadline = self.awake() + timeout
        while not port.in_waiting and self.awake() < deadline:
            time.sleep(_SERIAL_POLL_SECONDS)
        return bool(port.in_waiting)

    def port_errno(self, error: Exception) -> int | None:
        # pyserial keeps only the text of the cause. A port that is in use is "denied".
        causes = {"FileNotFoundError": errno.ENOENT, "PermissionError": errno.EBUSY}
        return next((code for name, code in causes.items() if name in str(error)), None)

    def is_broken_pipe(self, error: OSError) -> bool:
        return error.errno in (errno.EPIPE, errno.EINVAL)

    def awake(self) -> float:
        # Before Python 3.13, `monotonic` moves in steps of 15.6 ms.
        return self._epoch + time.perf_counter() - self.seconds_suspended

    def has_children(self) -> bool:
        return bool(self.descendants())

    def descendants(self) -> list[int]:
        return [pid for pid in processes_in(self._family) if pid != os.getpid()] if self._family else []

    def parent_of(self, pid: int) -> int | None:
        basics = Record("6N")  # PROCESS_BASIC_INFORMATION
        with opened(pid, TO_QUERY) as child:
            if not child or ntdll.NtQueryInformationProcess(child, 0, basics, basics.size, None):
                return None
            with opened(pid := basics.read()[5], TO_QUERY) as parent:
                # An orphan keeps its parent's id, which a later process may have been given.
                return pid if parent and _started(parent) <= _started(child) else None

    def on_hang_up(self, handler: Any) -> Any:
        return signal.signal(signal.SIGBREAK, handler)

    def on_alarm(self, handler: Any) -> Any:
        return signal.signal(signal.SIGTERM, handler)  # Windows itself never sends it.

    def set_alarm(self, seconds: float) -> None:
        import threading

        if self._alarm:
            self._alarm.cancel()
        if seconds:
            seconds = min(seconds, threading.TIMEOUT_MAX)
            self._alarm = threading.Timer(seconds, _thread.interrupt_main, [signal.SIGTERM])
            self._alarm.daemon = True
            self._alarm.start()

    def changed_ns(self, status: os.stat_result) -> int:
        return status.st_mtime_ns  # Its `st_ctime` is when the file was made.

    def link(self, source: str, path: str) -> None:
        import shutil

        shutil.copy2(source, path)  # A symbolic link takes a privilege.

    def allow_removal(self, path: str) -> None:
        with suppress(OSError):
            if not os.lstat(path).st_mode & stat.S_IWRITE:
                os.chmod(path, stat.S_IWRITE)

    def open_shared(self, path: str) -> int:
        if os.path.islink(path):
            raise OSError(errno.ELOOP, "it is a link")
        return os.open(path, os.O_RDWR | os.O_CREAT | os.O_BINARY)

    def lock(self, file: int, until: ExitStack, wait: bool, shared: bool = False) -> bool:
        handle, place = msvcrt.get_osfhandle(file), Record("NNIIN", 0, 0, _LOCKED_BYTE, 0, 0)
        while not kernel32.LockFileEx(handle, _FAIL_AT_ONCE | (0 if shared else _EXCLUSIVE), 0, 1, 0, place):
            if (code := ctypes.get_last_error()) != _LOCK_VIOLATION:
                raise ctypes.WinError(code)
            if not wait:
                return False
            time.sleep(LONGEST_WAIT_SECONDS)
        until.callback(kernel32.UnlockFileEx, handle, 0, 1, 0, place)
        return True

    def allowed_cpus(self) -> list[int]:
        # Past 64 cores there are several groups, and a mask is of one.
        own, whole = Record("N"), Record("N")
        kernel32.GetProcessAffinityMask(THIS_PROCESS, own, whole)
        return super().allowed_cpus() if own.read() == whole.read() else _bits(own.read()[0])

    def physical_cores(self) -> int:
        allowed = set(self.allowed_cpus())
        return sum(not allowed.isdisjoint(cpus) for cpus, _ in _cores()) or len(allowed)

    def pin(self, cpus: list[int]) -> bool:
        mask = sum(1 << cpu for cpu in set(cpus))
        return mask < 2**64 and bool(kernel32.SetProcessAffinityMask(THIS_PROCESS, mask))

    def children_seconds(self) -> float:
        """Here also of those that still run."""
        if not self._family:
            return 0
        totals = Record("4q4I")  # JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
        kernel32.QueryInformationJobObject(self._family, 1, totals, totals.size, None)
        others = sum(totals.read()[:2]) / _TICKS_A_SECOND - time.process_time() - self._children_before
        return round(float(others), 3)

    def resident_memory(self, pids: list[int]) -> int | None:
        return sum(resident for _, resident, _ in _memories(pids)) or None

    def combined_memory(self, pids: list[int]) -> int | None:
        sizes = list(_memories(pids))
        # What a process holds beyond its private memory is mostly DLLs, which the others hold too.
        shared = [max(0, resident - private) for _, resident, private in sizes]
        together = sum(resident for _, resident, _ in sizes) - sum(shared) + max(shared, default=0)
        return max([together, *(peak for peak, _, _ in sizes)]) or None

    def available_memory(self) -> int | None:
        status = Record("II7Q", 64, *[0] * 8)  # MEMORYSTATUSEX, which begins with its size.
        return status.read()[3] if kernel32.GlobalMemoryStatusEx(status) else None

    def peak_memory(self) -> int | None:
        return _memory_of(THIS_PROCESS)[0] or None

    def largest_cache(self) -> int | None:
        return max((struct.unpack_from("I", cache, 4)[0] for cache in _topology(_CACHE)), default=None)

    def loaded_libraries(self) -> list[str]:
        modules, path = Record("4096N"), ctypes.create_unicode_buffer(2**15)
        kernel32.K32EnumProcessModules(THIS_PROCESS, modules, modules.size, Record("I"))
        loaded = filter(None, modules.read())
        return [path.value for module in loaded if kernel32.GetModuleFileNameW(module, path, len(path))]

    def describe(self, cpus: list[int]) -> Message:
        import winreg

        name, key = "", r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as processor:
            name = winreg.QueryValueEx(processor, "ProcessorNameString")[0].strip()
        classes = {cpu: rank for threads, rank in _cores() for cpu in threads}
        return {
            **super().describe(cpus),
            "system": "Windows {}.{}.{}".format(*sys.getwindowsversion()[:3]),
            "architecture": os.environ.get("PROCESSOR_ARCHITECTURE", ""),
            "cpu": name,
            "efficiency_cpus": [cpu for cpu in cpus if classes.get(cpu, 255) < max(classes.values() or [0])],
            "power": _power(),
        }


def _write_stack_on_request(thread: int) -> None:
    """In faulthandler's words. Native code that keeps the interpreter's lock prevents it."""
    event = stack_request(os.getpid())
    while kernel32.WaitForSingleObject(event, -1) == 0:
        frame, lines = sys._current_frames().get(thread), ["\nStack (most recent call first):\n"]
        while frame:
            lines.append(
                f'  File "{frame.f_code.co_filename}", line {frame.f_lineno} in {frame.f_code.co_name}\n'
            )
            frame = frame.f_back
        os.write(2, "".join(lines).encode(errors="replace"))


def _started(process: int) -> int:
    times = [Record("Q") for _ in range(4)]
    kernel32.GetProcessTimes(process, *times)
    return int(times[0].read()[0])


def _memory_of(process: int | None) -> tuple[int, int, int]:
    """The peak of its working set, its working set, and its private memory. Zeros once it is gone."""
    counters = Record("II8N")  # PROCESS_MEMORY_COUNTERS
    kernel32.K32GetProcessMemoryInfo(process, counters, counters.size)
    _, _, peak, resident, *_, private, _ = counters.read()
    return peak, resident, private


def _memories(pids: list[int]) -> Iterator[tuple[int, int, int]]:
    for pid in pids:
        with opened(pid, TO_QUERY) as process:
            yield _memory_of(process)


def _topology(relation: int) -> Iterator[bytes]:
    """Each PROCESSOR_RELATIONSHIP or CACHE_RELATIONSHIP."""
    buffer = ctypes.create_string_buffer(2**18)
    length = Record("I", len(buffer))
    found = kernel32.GetLogicalProcessorInformationEx(relation, buffer, length)
    rest = buffer.raw[: length.read()[0]] if found else b""
    while rest:
        size = struct.unpack_from("II", rest)[1]
        yield rest[8:size]
        rest = rest[size:]


def _cores() -> list[tuple[list[int], int]]:
    """Each core's logical processors, and its class, which is higher for a faster one."""
    cores = [struct.unpack_from("xB22xNH", core) for core in _topology(_CORE)]
    places = sorted((group, bit) for _, mask, group in cores for bit in _bits(mask))
    return [([places.index((group, bit)) for bit in _bits(mask)], rank) for rank, mask, group in cores]


def _bits(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]


def _power() -> str | None:
    status = Record("4B2I")  # SYSTEM_POWER_STATUS
    if not kernel32.GetSystemPowerStatus(status):
        return None
    on_mains, _, _, is_saving, _, _ = status.read()
    return "saving" if is_saving == 1 else {0: "battery", 1: "mains"}.get(on_mains)
