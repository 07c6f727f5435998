"""AMD GPUs, through HIP."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, c_char_p, c_int, c_uint

from ..frames import Message
from ..system import system
from .events import EventDevice
from .library import Library

_FILES = [f"libamdhip64.so{version}" for version in ("", ".7", ".6", ".5")]
_FILES += [f"amdhip64{version}.dll" for version in ("_7", "_6", "")]
_ADVICE = "Check that `rocminfo` lists the GPU here, and that HIP_VISIBLE_DEVICES does not hide it."
_INVALID_DEVICE = 101
#: The kernel's file, and how many of its units make one of ours.
_SENSORS = {
    "mhz": ("freq1_input", 10**6),
    "memory_mhz": ("freq2_input", 10**6),
    "celsius": ("temp1_input", 1000),
}


class HipDevice(EventDevice):
    kind = "rocm"
    clock_name = "hip_event"
    resolution = 1000
    cache_attribute, clock_attribute = 19, 5
    # Behind the L2 may be an Infinity Cache of up to 256 MiB, which HIP does not report.
    least_flush_bytes = 512 * 2**20

    def __init__(self, index: int | None) -> None:
        installed = os.path.join(os.environ.get("ROCM_PATH", "/opt/rocm"), "lib", _FILES[0])
        advice = "Install ROCm, or set ROCM_PATH to the folder where ROCm is installed."
        self.library = library = Library("HIP", [*_FILES, installed], advice)
        self._get_device = library.function("hipGetDevice", POINTER(c_int))
        self._set_device = library.function("hipSetDevice", c_int)
        status = library.function("hipInit", c_uint)(0)
        # Some releases say this where there is no GPU, and the count that follows is then zero.
        self.select(index, 0 if status == _INVALID_DEVICE else status, _ADVICE)

    @contextmanager
    def current(self) -> Iterator[None]:
        previous = self.current_index() or 0
        self.check(self._set_device(self.index), "to become the current device")
        try:
            yield
        finally:
            self._set_device(previous)

    def current_index(self) -> int | None:
        index = c_int()
        return None if self._get_device(index) else index.value

    def forget_failure(self) -> None:
        # HIP keeps it for the thread, and PyTorch would blame it on its next launch.
        self.library.function("hipGetLastError")()

    def state(self) -> Message | None:
        state: Message = {}
        bus_id = self.bus_id()
        for name, (file, units) in _SENSORS.items():
            if (value := system.pci_sensor(bus_id, file)) is not None:
                state[name] = value // units
        return state or None

    def status_name(self, status: int) -> str:
        name = self.library.function("hipGetErrorName", c_int, returns=c_char_p)(status)
        return f"{(name or b'status').decode()} ({status})"

    def version_text(self, version: int) -> str:
        return f"HIP {version // 10**7}.{version // 10**5 % 100}"
