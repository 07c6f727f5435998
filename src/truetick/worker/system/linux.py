"""Linux, which tells most of what it knows through /proc and /sys."""

from __future__ import annotations

import os
import resource
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from .base import ChildUsage, CpuSampler, Mapped, Notice
from .posix import Posix

if TYPE_CHECKING:
    from ..frames import Message
    from .process_tree import ProcessTree

_CPUS = "sys/devices/system/cpu"
#: Each takes a descriptor while a turn lasts.
_MOST_THREADS_WATCHED = 256


class Linux(Posix):
    """`root` stands for `/`, so that tests can lay out a machine in a folder."""

    lacks = ()
    can_fork = True

    def __init__(self, root: str = "/") -> None:
        self._root = root
        self._reaper: int | None = None

    def become_worker(self) -> None:
        from . import reaper

        if sys.platform == "linux":
            reaper.start(lifeline=int(sys.argv.pop()), scratch=sys.argv.pop())
            self._reaper = os.getppid()
        super().become_worker()

    def fork_worker(self, owner: int, files: list[int], serve: Callable[[int, int], None]) -> int | None:
        from .forking import fork_worker

        # A copy has none of the other threads, and would wait for them for ever.
        if len(self._threads_of("self")) != 1:
            return None
        self._reaper = None  # Its children are the copies, which are not each other's helpers.
        return fork_worker(owner, files, serve)

    def adopt(self, fork: Callable[[list[int]], int], log: int) -> ProcessTree:
        from .forking import ForkedGroup

        return ForkedGroup(fork, log)

    def _wait_for(self, child: int) -> tuple[int, Callable[[], ChildUsage]]:
        # It stays as a zombie, whose times can be read once the clock has stopped.
        ended = os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        assert ended

        def reap() -> ChildUsage:
            times = self._read(f"proc/{child}/schedstat").split()[:2]
            return ChildUsage(os.wait4(child, 0)[2].ru_maxrss * self._bytes_a_maxrss, *map(int, times))

        return ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status, reap

    def descendants(self) -> list[int]:
        # The reaper has adopted those whose parents ended.
        family = [self._reaper or os.getpid()]
        for pid in family:
            for thread in self._threads_of(pid) if pid != os.getpid() or self.has_children() else ():
                family += map(int, self._read(f"proc/{pid}/task/{thread}/children").split())
        return [pid for pid in family[1:] if pid != os.getpid() and self._stat(str(pid))[:1] != ["Z"]]

    def parent_of(self, pid: int) -> int | None:
        fields = self._stat(str(pid))
        return int(fields[1]) if fields else super().parent_of(pid)

    def pid_namespace(self) -> int:
        with suppress(OSError):
            return os.stat("/proc/self/ns/pid").st_ino
        return 0

    def allowed_cpus(self) -> list[int]:
        return sorted(os.sched_getaffinity(0))

    def physical_cores(self) -> int:
        cpus = self.allowed_cpus()
        return len({self._read(f"{_CPUS}/cpu{cpu}/topology/thread_siblings_list") or cpu for cpu in cpus})

    def best_cpu(self) -> int | None:
        allowed, fields = self.allowed_cpus(), self._stat("thread-self")
        capacity = dict(zip(allowed, self._capacities(allowed)))
        # The scheduler has already put this thread on a core that was free.
        cpu = int(fields[36]) if len(fields) > 36 else None
        if capacity and capacity.get(cpu or 0, 0) < 0.9 * max(capacity.values()):
            return max(capacity, key=capacity.__getitem__)
        return cpu

    def pin(self, cpus: list[int]) -> bool:
        os.sched_setaffinity(0, cpus)
        return True

    def run_queue_wait(self, until: ExitStack) -> Callable[[], int | None]:
        try:
            file = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
        except OSError:
            return super().run_queue_wait(until)
        until.callback(os.close, file)
        return lambda: int(os.pread(file, 80, 0).split()[1])

    def thread_times(self, helpers: list[int], until: ExitStack) -> Callable[[], tuple[int, int]]:
        caller = os.readlink("/proc/thread-self").rpartition("/")[2] if os.path.isdir("/proc/self") else ""
        threads = [(pid, thread) for pid in (os.getpid(), *helpers) for thread in self._threads_of(pid)]
        latest: dict[int, tuple[int, int]] = {}
        in_helper: dict[int, bool] = {}
        for pid, thread in [each for each in threads if each[1] != caller][:_MOST_THREADS_WATCHED]:
            with suppress(OSError):
                file = os.open(f"/proc/{pid}/task/{thread}/schedstat", os.O_RDONLY)
                until.callback(os.close, file)
                in_helper[file] = pid in helpers

        def read() -> tuple[int, int]:
            for file, counts in in_helper.items():
                with suppress(OSError):  # The thread has ended, and its last reading stands.
                    ran, waited, _ = map(int, os.pread(file, 80, 0).split())
                    latest[file] = ran * counts, waited
            return sum(ran for ran, _ in latest.values()), sum(waited for _, waited in latest.values())

        return read

    def sleeps(self) -> int:
        return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw

    def bytes_written(self) -> int | None:
        written = self._field("proc/self/io", "wchar")
        return int(written) if written else None

    def available_memory(self) -> int | None:
        with open("/proc/meminfo") as file:
            return next((1024 * int(line.split()[1]) for line in file if line.startswith("MemAvail")), None)

    def sample_cpu(self, helpers: list[int], period_ns: int, notice: Notice, until: ExitStack) -> CpuSampler:
        import threading

        from .perf_events import SAMPLE_SIGNAL, TO_GROUP, TO_THREAD, PerfSampler

        caller = threading.get_native_id()
        owners = {caller: (TO_GROUP, os.getpgrp())} if notice.to_group else {}
        if notice.handler:
            self._handle(SAMPLE_SIGNAL, notice.handler, notice.wakes, until)
            owners = {thread.native_id or 0: (TO_THREAD, caller) for thread in threading.enumerate()}
        threads = [int(thread) for pid in (os.getpid(), *helpers) for thread in self._threads_of(pid)]
        return PerfSampler(list(dict.fromkeys([caller, *threads])), period_ns, owners, until)

    def mapped_code(self, pid: int) -> list[Mapped]:
        mapped = []
        with suppress(OSError), open(f"/proc/{pid}/maps", errors="surrogateescape") as maps:
            for span, rights, offset, _, _, *path in (line.rstrip("\n").split(maxsplit=5) for line in maps):
                if "x" in rights:
                    start, end = (int(address, 16) for address in span.split("-"))
                    mapped.append(Mapped(0, pid, start, end, int(offset, 16), "".join(path)))
        return mapped

    def program_of(self, pid: int) -> str:
        return self._read(f"proc/{pid}/comm")

    def resident_memory(self, pids: list[int]) -> int | None:
        pages = [int(size) for pid in pids for size in self._read(f"proc/{pid}/statm").split()[1:2]]
        return sum(pages) * resource.getpagesize() if pages else None

    def combined_memory(self, pids: list[int]) -> int | None:
        # Between vfork and exec a child has its parent's very pages, and reports them as its own.
        parents = {pid: parent for pid in pids for parent in self._stat(str(pid))[1:2]}
        apart = [
            p for p in parents if self._read(f"proc/{p}/statm") != self._read(f"proc/{parents[p]}/statm")
        ]
        statuses = [self._sizes(f"proc/{pid}/status") for pid in apart]
        shares = [self._sizes(f"proc/{pid}/smaps_rollup") for pid in apart] if apart[1:] else []
        # A share of a file's pages depends on unrelated programs, so the largest mapper stands for them all.
        files = max((status.get("RssFile", 0) for status in statuses), default=0)
        together = files + sum(share.get("Pss_Anon", 0) + share.get("Pss_Shmem", 0) for share in shares)
        return max([together, *(status.get("VmHWM", 0) for status in statuses)]) or None

    def _sizes(self, path: str) -> dict[str, int]:
        fields = (line.split() for line in self._read(path).splitlines() if line.endswith(" kB"))
        return {name.rstrip(":"): int(kilobytes) * 1024 for name, kilobytes, _ in fields}

    def peak_memory(self) -> int | None:
        # Not getrusage: its figure is inherited from the process that started this one.
        return self._sizes("proc/self/status").get("VmHWM")

    def reset_peak_memory(self) -> None:
        with suppress(OSError), open("/proc/self/clear_refs", "w") as file:
            file.write("5")

    def largest_cache(self) -> int | None:
        sizes = [self._read(f"{_CPUS}/cpu0/cache/index{level}/size") for level in range(5)]
        units = {"K": 2**10, "M": 2**20}
        return max((int(size[:-1]) * units[size[-1]] for size in sizes if size[-1:] in units), default=None)

    def loaded_libraries(self) -> list[str]:
        with suppress(OSError), open("/proc/self/maps", errors="surrogateescape") as maps:
            rows = (line.rstrip("\n").split(maxsplit=5) for line in maps)
            return list(dict.fromkeys(row[-1] for row in rows if "x" in row[1] and row[-1].startswith("/")))
        return []

    def describe(self, cpus: list[int]) -> Message:
        governors = {self._read(f"{_CPUS}/cpu{cpu}/cpufreq/scaling_governor") for cpu in cpus}
        # With these drivers "powersave" is the ordinary governor, which does raise the clock under load.
        if self._read(f"{_CPUS}/cpu0/cpufreq/scaling_driver") in ("intel_pstate", "amd-pstate-epp"):
            governors = {"dynamic" if name == "powersave" else name for name in governors}
        return {
            **super().describe(cpus),
            "cpu": self._field("proc/cpuinfo", "model name") or self._field("proc/cpuinfo", "Model"),
            "quota": min((quota for quota, _ in self._quotas()), default=None),
            "governors": sorted(filter(None, governors)),
            "turbo": self._turbo(),
            "capacities": self._capacities(cpus),
        }

    def counters(self) -> dict[str, int]:
        totals: dict[str, int] = {}
        times = self._read("proc/stat").partition("\n")[0].split()[1:9]
        if len(times) == 8:
            user, nice, system, _, _, irq, soft_irq, steal = map(int, times)
            totals.update(steal=steal, wanted=user + nice + system + irq + soft_irq + steal)
        quotas = self._quotas()
        if quotas:
            statistics = f"{min(quotas)[1]}/cpu.stat"
            for name in ("nr_periods", "nr_throttled"):
                totals[name] = int(self._field(statistics, name) or 0)
        return totals

    def since(self, earlier: dict[str, int]) -> Message:
        rise = {name: value - earlier[name] for name, value in self.counters().items() if name in earlier}
        return {
            "steal": rise["steal"] / rise["wanted"] if rise.get("wanted") else None,
            "periods": rise.get("nr_periods"),
            "throttled_periods": rise.get("nr_throttled"),
            "celsius": self._hottest(),
        }

    def pci_sensor(self, bus_id: str, name: str) -> int | None:
        folder = f"sys/bus/pci/devices/{bus_id.lower()}/hwmon"
        with suppress(OSError):
            for monitor in os.listdir(os.path.join(self._root, folder)):
                with suppress(ValueError):
                    return int(self._read(f"{folder}/{monitor}/{name}"))
        return None

    def _capacities(self, cpus: list[int]) -> list[int]:
        for source in ("cpu_capacity", "cpufreq/cpuinfo_max_freq"):
            values = [self._read(f"{_CPUS}/cpu{cpu}/{source}") for cpu in cpus]
            if all(value.isdigit() for value in values) and len(set(values)) > 1:
                return [int(value) for value in values]
        return []

    def _turbo(self) -> bool | None:
        disabled = self._read(f"{_CPUS}/intel_pstate/no_turbo")
        boost = self._read(f"{_CPUS}/cpufreq/boost")
        return disabled == "0" if disabled else boost == "1" if boost else None

    def _quotas(self) -> list[tuple[float, str]]:
        """Each limit in cores, with its folder, on this process's cgroup and those above it."""
        quotas = []
        for line in self._read("proc/self/cgroup").splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            parts = [part for part in path.split("/") if part]
            for depth in range(len(parts) + 1):
                folder = os.path.join("sys/fs/cgroup", "cpu" if controllers else "", *parts[:depth])
                limit = self._read(f"{folder}/cpu.max").split() or [
                    self._read(f"{folder}/cpu.cfs_{name}_us") for name in ("quota", "period")
                ]
                if all(value.isdigit() for value in limit):
                    quotas.append((int(limit[0]) / int(limit[1]), folder))
        return quotas

    def _hottest(self) -> float | None:
        readings = (self._read(f"sys/class/thermal/thermal_zone{zone}/temp") for zone in range(16))
        # Sensors that are absent or broken report impossible values.
        celsius = [int(value) / 1000 for value in readings if value.isdigit() and int(value) < 150_000]
        return max(celsius, default=None)

    def _threads_of(self, process: int | str) -> list[str]:
        with suppress(OSError):
            return os.listdir(f"/proc/{process}/task")
        return []

    def _stat(self, process: str) -> list[str]:
        """The fields after its name, which may hold spaces."""
        return self._read(f"proc/{process}/stat").rpartition(")")[2].split()

    def _read(self, path: str) -> str:
        try:
            with open(os.path.join(self._root, path), errors="replace") as file:
                return file.read(8192).strip()
        except OSError:
            return ""

    def _field(self, path: str, name: str) -> str:
        for line in self._read(path).splitlines():
            if line.startswith(name):
                return line[len(name) :].strip(" \t:")
        return ""
