"""An NVIDIA GPU's clocks, heat and throttling, from the driver's management library. It changes nothing."""

from __future__ import annotations

from contextlib import suppress
from ctypes import POINTER, c_char_p, c_int, c_uint, c_ulonglong, c_void_p

from ..frames import Message
from .base import DeviceError
from .library import Library

_SM_CLOCK, _MEMORY_CLOCK, _DIE = 1, 2, 0
#: Idleness and clocks that an administrator has set are reasons too, but are not throttling.
_REASONS = {"power limit": 0x4, "hardware slowdown": 0x8, "heat": 0x20 | 0x40, "power brake": 0x80}


class Sensors:
    def __init__(self, bus_id: str) -> None:
        self._gpu = c_void_p()
        with suppress(DeviceError):  # Jetson boards and some containers lack it.
            nvml = Library("NVML", ["libnvidia-ml.so.1"], "")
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
