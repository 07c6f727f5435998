"""macOS, which tells what it knows through sysctl, libproc, dyld and pmset."""

from __future__ import annotations

import os
import re
import resource
import select
import struct
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .posix import Posix

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..frames import Message

_BY_GROUP, _BY_PARENT, _TASK_INFO = 2, 6, 4
#: Of a proc_taskinfo: its resident size, and its time in user code and in the kernel.
_TASK = struct.Struct("8x3Q64x")
_MOST_PROCESSES = 4096
_CACHES = ("hw.l3cachesize", "hw.l2cachesize", "hw.perflevel0.l2cachesize")
#: Apple's processors have a further cache of up to 96 MiB, which no sysctl tells of.
_SYSTEM_CACHE_BYTES = 96 * 2**20


class Darwin(Posix):
    library_path = "DYLD_LIBRARY_PATH"
    _bytes_a_maxrss = 1
    _inherited_peak = 0
    _is_worker = False
    #: The CPU time of our own questions, which is not the workload's.
    _asking_seconds = 0.0

    @cached_property
    def _libc(self) -> Any:
        import ctypes

        return ctypes.CDLL(None)

    def shell(self, line: str) -> list[str]:
        # The system drops these variables as it starts its own shell.
        dropped = [name for name in os.environ if re.fullmatch(r"DYLD_\w+", name)]
        return super().shell("".join(f"export {n}={self.quote(os.environ[n])}; " for n in dropped) + line)

    def become_worker(self) -> None:
        super().become_worker()
        self._is_worker = True
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        if peak > 2 * (self.resident_memory([os.getpid()]) or peak):
            self._inherited_peak = peak

    def _poll(self, timeout: float, to_read: int, to_write: int | None) -> list[int]:
        # Its `poll` does not work on serial ports.
        ready = select.select([to_read], [] if to_write is None else [to_write], [], timeout)
        return [*ready[0], *ready[1]]

    def has_children(self) -> bool:
        return bool(self._pids(_BY_PARENT, os.getpid()))

    def descendants(self) -> list[int]:
        # One whose parent has ended is still in a worker's group, unless it has left that too.
        family = list(dict.fromkeys([os.getpid(), *self._pids(_BY_GROUP, os.getpid()) * self._is_worker]))
        for pid in family:
            family += [child for child in self._pids(_BY_PARENT, pid) if child not in family]
        return [pid for pid in family[1:] if self._task(pid)]

    def physical_cores(self) -> int:
        # Work that is split evenly waits for its slowest core, so efficiency cores are left out.
        fast = self._number("hw.perflevel0.physicalcpu") or self._number("hw.physicalcpu")
        return fast or super().physical_cores()

    def thread_times(self, helpers: list[int], until: ExitStack) -> Callable[[], tuple[int, int]]:
        import ctypes

        timebase, ticks = (ctypes.c_uint32 * 2)(), dict[int, int]()
        self._libc.mach_timebase_info(timebase)

        def read() -> tuple[int, int]:
            ticks.update({pid: task[1] + task[2] for pid in helpers if (task := self._task(pid))})
            return sum(ticks.values()) * timebase[0] // timebase[1], 0

        return read

    def children_seconds(self) -> float:
        return round(super().children_seconds() - self._asking_seconds, 6)

    def resident_memory(self, pids: list[int]) -> int | None:
        return sum(task[0] for task in map(self._task, pids) if task) or None

    def combined_memory(self, pids: list[int]) -> int | None:
        """Here a shared page counts for each process that holds it."""
        return self.resident_memory(pids)

    def available_memory(self) -> int | None:
        return self._number("hw.memsize") * self._number("kern.memorystatus_level") // 100 or None

    def peak_memory(self) -> int | None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return peak if peak > self._inherited_peak else None

    def largest_cache(self) -> int | None:
        unlisted = _SYSTEM_CACHE_BYTES * self._number("hw.optional.arm64")
        return max(unlisted, *map(self._number, _CACHES)) or None

    def loaded_libraries(self) -> list[str]:
        import ctypes

        name_of = self._libc._dyld_get_image_name
        name_of.restype = ctypes.c_char_p
        return [os.fsdecode(name) for name in map(name_of, range(self._libc._dyld_image_count())) if name]

    def describe(self, cpus: list[int]) -> Message:
        slow = len(cpus) - (self._number("hw.perflevel0.logicalcpu") or len(cpus))
        return {
            **super().describe(cpus),
            "cpu": self._sysctl("machdep.cpu.brand_string").rstrip(b"\0").decode(errors="replace"),
            "efficiency_cpus": cpus[:slow],  # They are numbered first.
            "power": self._power(),
        }

    def _power(self) -> str | None:
        if re.search(r"^\s*(low)?powermode\s+1\b", self._pmset("live"), re.MULTILINE):
            return "saving"
        source = re.search(r"drawing from '(\w+)", self._pmset("ps"))
        return source and ("mains" if source[1] == "AC" else "battery")

    def _pmset(self, topic: str) -> str:
        import subprocess

        before = super().children_seconds()
        try:
            return subprocess.run(["pmset", "-g", topic], capture_output=True).stdout.decode(errors="replace")
        except OSError:
            return ""
        finally:
            self._asking_seconds += super().children_seconds() - before

    def _sysctl(self, name: str) -> bytes:
        import ctypes

        value, size = ctypes.create_string_buffer(256), ctypes.c_size_t(256)
        failed = self._libc.sysctlbyname(name.encode(), value, ctypes.byref(size), None, ctypes.c_size_t(0))
        return b"" if failed else value.raw[: size.value]

    def _number(self, name: str) -> int:
        """Zero where this machine has no such thing."""
        return int.from_bytes(self._sysctl(name), "little")

    def _pids(self, by: int, value: int) -> list[int]:
        import ctypes

        pids = (ctypes.c_int * _MOST_PROCESSES)()
        size = self._libc.proc_listpids(by, value, pids, ctypes.sizeof(pids))
        return [pid for pid in pids[: max(0, size) // ctypes.sizeof(ctypes.c_int)] if pid]

    def _task(self, pid: int) -> tuple[int, ...] | None:
        """None for one that has ended."""
        import ctypes

        info = ctypes.create_string_buffer(_TASK.size)
        size = self._libc.proc_pidinfo(pid, _TASK_INFO, ctypes.c_uint64(0), info, _TASK.size)
        return _TASK.unpack(info.raw) if size == _TASK.size else None
