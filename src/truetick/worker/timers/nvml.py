"""An NVIDIA GPU's clocks, heat, throttling and memory, from the driver's management library."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from ctypes import POINTER, Structure, c_char_p, c_int, c_uint, c_ulonglong, c_void_p

from ..frames import Message
from .base import DeviceError
from .library import Library

_SM_CLOCK, _MEMORY_CLOCK, _DIE = 1, 2, 0
#: Idleness and clocks that an administrator has set are reasons too, but are not throttling.
_REASONS = {"power limit": 0x4, "hardware slowdown": 0x8, "heat": 0x20 | 0x40, "power brake": 0x80}
_NOT_AVAILABLE = 2**64 - 1
_MOST_PROCESSES = 1024


class Sensors:
    def __init__(self, bus_id: str) -> None:
        self._gpu = c_void_p()
        with suppress(DeviceError):  # Jetson boards and some containers lack it.
            nvml = Library("NVML", ["libnvidia-ml.so.1", "nvml.dll"], "")
            self._clock = nvml.function("nvmlDeviceGetClockInfo", c_void_p, c_int, POINTER(c_uint))
            self._heat = nvml.function("nvmlDeviceGetTemperature", c_void_p, c_int, POINTER(c_uint))
            self._reasons = nvml.function(
                "nvmlDeviceGetCurrentClocksEventReasons nvmlDeviceGetCurrentClocksThrottleReasons",
                c_void_p,
                POINTER(c_ulonglong),
            )
            find = nvml.function("nvmlDeviceGetHandleByPciBusId_v2", c_char_p, POINTER(c_void_p))
            if nvml.function("nvmlInit_v2")() or find(bus_id.encode(), self._gpu):
                self._gpu = c_void_p()

    def read(self) -> Message | None:
        if not self._gpu:
            return None
        state: Message = {}
        value, reasons = c_uint(), c_ulonglong()
        for name, call, sensor in (
            ("mhz", self._clock, _SM_CLOCK),
            ("memory_mhz", self._clock, _MEMORY_CLOCK),
            ("celsius", self._heat, _DIE),
        ):
            if not call(self._gpu, sensor, value):
                state[name] = value.value
        if not self._reasons(self._gpu, reasons):
            state["throttled"] = [name for name, bits in _REASONS.items() if reasons.value & bits]
        return state or None


class _ProcessInfo(Structure):
    _fields_ = (
        ("pid", c_uint),
        ("used", c_ulonglong),
        ("gpu_instance", c_uint),
        ("compute_instance", c_uint),
    )


class ProcessMemory:
    """It asks every GPU, as NVML does not number them as CUDA does."""

    def __init__(self) -> None:
        self._gpus: list[c_void_p] = []
        with suppress(DeviceError):
            nvml, count = Library("NVML", ["libnvidia-ml.so.1", "nvml.dll"], ""), c_uint()
            self._processes = nvml.function(
                "nvmlDeviceGetComputeRunningProcesses_v3 nvmlDeviceGetComputeRunningProcesses_v2",
                c_void_p,
                POINTER(c_uint),
                POINTER(_ProcessInfo),
            )
            find = nvml.function("nvmlDeviceGetHandleByIndex_v2", c_uint, POINTER(c_void_p))
            if not (
                nvml.function("nvmlInit_v2")()
                or nvml.function("nvmlDeviceGetCount_v2", POINTER(c_uint))(count)
            ):
                handles = [c_void_p() for _ in range(count.value)]
                self._gpus = [gpu for index, gpu in enumerate(handles) if not find(index, gpu)]

    def held_by(self, pids: Collection[int]) -> int | None:
        """Bytes. None where NVML does not list them, as in a container that has process ids of its own."""
        held = []
        for gpu in self._gpus:
            count, listed = c_uint(_MOST_PROCESSES), (_ProcessInfo * _MOST_PROCESSES)()
            if not self._processes(gpu, count, listed):
                held += [process.used for process in listed[: count.value] if process.pid in pids]
        return None if _NOT_AVAILABLE in held else sum(held) or None
