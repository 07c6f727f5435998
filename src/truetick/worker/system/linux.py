"""Reads what the system says of itself. It changes no setting."""

from __future__ import annotations

import os
import sys

from ..frames import Message

_CPUS = "sys/devices/system/cpu"


class MachineReader:
    """`root` stands for `/`, so that tests can lay out a machine in a folder."""

    def __init__(self, root: str = "/") -> None:
        self._root = root

    def settings(self, cpus: list[int]) -> Message:
        system = os.uname()
        governors = {self._read(f"{_CPUS}/cpu{cpu}/cpufreq/scaling_governor") for cpu in cpus}
        # With these drivers "powersave" is the ordinary governor, which does raise the clock under load.
        if self._read(f"{_CPUS}/cpu0/cpufreq/scaling_driver") in ("intel_pstate", "amd-pstate-epp"):
            governors = {"dynamic" if name == "powersave" else name for name in governors}
        return {
            "system": f"{system.sysname} {system.release}",
            "architecture": system.machine,
            "cpu": self._field("proc/cpuinfo", "model name") or self._field("proc/cpuinfo", "Model"),
            "cpus": cpus,
            "quota": min((quota for quota, _ in self._quotas()), default=None),
            "governors": sorted(filter(None, governors)),
            "turbo": self._turbo(),
            "capacities": self.capacities(cpus),
        }

    def capacities(self, cpus: list[int]) -> list[int]:
        for source in ("cpu_capacity", "cpufreq/cpuinfo_max_freq"):
            values = [self._read(f"{_CPUS}/cpu{cpu}/{source}") for cpu in cpus]
            if all(value.isdigit() for value in values) and len(set(values)) > 1:
                return [int(value) for value in values]
        return []

    def counters(self) -> dict[str, int]:
        """Running totals, to be subtracted from later ones."""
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

    def peak_memory(self) -> int | None:
        # Not getrusage: its figure is inherited from the process that started this one.
        kilobytes = self._field("proc/self/status", "VmHWM").split()
        if kilobytes:
            return int(kilobytes[0]) * 1024
        if sys.platform == "darwin":
            import resource

            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return None

    def reset_peak_memory(self) -> None:
        try:
            with open(os.path.join(self._root, "proc/self/clear_refs"), "w") as file:
                file.write("5")
        except OSError:
            return

    def cache_bytes(self) -> int:
        """The size of the largest CPU cache, or 0."""
        sizes = [self._read(f"{_CPUS}/cpu0/cache/index{level}/size") for level in range(5)]
        factors = {"K": 2**10, "M": 2**20}
        return max((int(size[:-1]) * factors[size[-1]] for size in sizes if size[-1:] in factors), default=0)

    def current_cpu(self) -> int | None:
        fields = self._read("proc/thread-self/stat").rpartition(")")[2].split()
        return int(fields[36]) if len(fields) > 36 else None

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


def allowed_cpus() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def installed_packages() -> dict[str, str]:
    """Versions by name, from the folders' names: importlib.metadata takes far longer."""
    packages: dict[str, str] = {}
    for folder in filter(os.path.isdir, sys.path):
        for entry in os.listdir(folder) if os.access(folder, os.R_OK) else ():
            if entry.endswith(".dist-info"):
                name, _, version = entry[: -len(".dist-info")].partition("-")
                packages.setdefault(name.lower().replace("_", "-"), version)
    return dict(sorted(packages.items()))
