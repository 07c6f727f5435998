"""NVIDIA GPUs, through the driver API, which needs no toolkit."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, c_char_p, c_int, c_uint, c_void_p
from functools import cached_property

from ..frames import Message
from .events import EventDevice
from .library import Library
from .nvml import Sensors

_ADVICE = "Check that `nvidia-smi` lists the GPU here, and that CUDA_VISIBLE_DEVICES does not hide it."
_STUB, _STUB_ADVICE = (
    34,
    "The loaded library is the CUDA toolkit's stub, not the driver. Remove the `stubs` folder from "
    "LD_LIBRARY_PATH.",
)


class CudaDevice(EventDevice):
    """It borrows the context that the workload uses, and never makes or resets one."""

    kind = "cuda"
    clock_name = "cuda_event"
    resolution = 500
    cache_attribute, clock_attribute = 38, 13

    def __init__(self, index: int | None) -> None:
        advice = (
            "Install NVIDIA's driver, or in a container pass the GPU in, as with `docker run --gpus all`."
        )
        self.library = library = Library("CUDA", ["libcuda.so.1", "nvcuda.dll"], advice)
        status = library.function("cuInit", c_uint)(0)
        self.select(index, status, _STUB_ADVICE if status == _STUB else _ADVICE)
        self._push = library.function("cuCtxPushCurrent_v2", c_void_p)
        self._pop = library.function("cuCtxPopCurrent_v2", POINTER(c_void_p))
        self._context: c_void_p | None = None
        self._retained = False

    @contextmanager
    def current(self) -> Iterator[None]:
        if self._context is None:
            self._context = self._callers_context() or self._primary_context()
        self.check(self._push(self._context), "to enter its context")
        try:
            yield
        finally:
            self._pop(c_void_p())

    def current_index(self) -> int | None:
        handle = c_int()  # A device's handle is its number.
        return None if self.library.function("cuCtxGetDevice", POINTER(c_int))(handle) else handle.value

    def in_use(self) -> bool:
        active = c_int()
        state = self.library.function("cuDevicePrimaryCtxGetState", c_int, POINTER(c_uint), POINTER(c_int))
        return bool(state(self.handle, c_uint(), active) or active.value or self._callers_context())

    def state(self) -> Message | None:
        return self._sensors.read()

    def status_name(self, status: int) -> str:
        name = c_char_p()
        self.library.function("cuGetErrorName", c_int, POINTER(c_char_p))(status, name)
        return f"{(name.value or b'status').decode()} ({status})"

    def version_text(self, version: int) -> str:
        return f"CUDA {version // 1000}.{version % 1000 // 10}"

    def close(self) -> None:
        super().close()
        if self._retained:
            self._retained, self._context = False, None
            self.library.function("cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxRelease", c_int)(
                self.handle
            )

    @cached_property
    def _sensors(self) -> Sensors:
        return Sensors(self.bus_id())

    def _callers_context(self) -> c_void_p | None:
        """The thread's own, if that is on this device. PyCUDA, for one, makes its own."""
        context = c_void_p()
        self.library.function("cuCtxGetCurrent", POINTER(c_void_p))(context)
        return context if context and self.current_index() == self.index else None

    def _primary_context(self) -> c_void_p:
        context = c_void_p()
        retain = self.library.function("cuDevicePrimaryCtxRetain", POINTER(c_void_p), c_int)
        self.check(retain(context, self.handle), "to open its context")
        self._retained = True
        return context
