"""What CUDA and HIP share: events on streams, read as float32 milliseconds."""

from __future__ import annotations

import ctypes
import math
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from ..frames import Message
from .base import BadDevice, DeviceDriver, DeviceError, Marks, no_such_device, stream_handle
from .library import Library

NO_DEVICE = 100
_NOT_OF_THIS_CONTEXT = 400
_CAPTURED = (900, 907)
_NON_BLOCKING = 1
#: Each call in CUDA and in HIP. Of two symbols, the first is preferred.
_SYMBOLS = {
    "version": ("cuDriverGetVersion", "hipRuntimeGetVersion"),
    "count": ("cuDeviceGetCount", "hipGetDeviceCount"),
    "get": ("cuDeviceGet", "hipDeviceGet"),
    "name": ("cuDeviceGetName", "hipDeviceGetName"),
    "bus_id": ("cuDeviceGetPCIBusId", "hipDeviceGetPCIBusId"),
    "attribute": ("cuDeviceGetAttribute", "hipDeviceGetAttribute"),
    "synchronize": ("cuCtxSynchronize", "hipDeviceSynchronize"),
    "create_stream": ("cuStreamCreate", "hipStreamCreateWithFlags"),
    "host_function": ("cuLaunchHostFunc", "hipLaunchHostFunc"),
    "allocate": ("cuMemAlloc_v2", "hipMalloc"),
    "fill": ("cuMemsetD8Async", "hipMemsetAsync"),
    "free": ("cuMemFree_v2", "hipFree"),
    "create": ("cuEventCreate", "hipEventCreateWithFlags"),
    "record": ("cuEventRecord", "hipEventRecord"),
    "wait": ("cuEventSynchronize", "hipEventSynchronize"),
    "elapsed": ("cuEventElapsedTime_v2 cuEventElapsedTime", "hipEventElapsedTime"),
    "destroy": ("cuEventDestroy_v2", "hipEventDestroy"),
}


class EventDevice(DeviceDriver):
    """Subclasses open the driver, and say how a device is made current."""

    kind: str
    clock_name: str
    resolution: int
    library: Library
    #: The driver's numbers for two attributes.
    cache_attribute: int
    clock_attribute: int
    least_flush_bytes = 0
    #: The driver's own handle for this device.
    handle: int
    _stream = 0
    _flush: tuple[c_void_p, int] | None = None

    def current(self) -> AbstractContextManager[None]:
        """Within it, the driver's calls from this thread go to this device."""
        raise NotImplementedError

    def forget_failure(self) -> None:
        """Of a call that will be tried again."""

    def status_name(self, status: int) -> str:
        raise NotImplementedError

    def function(self, call: str, *arguments: Any) -> Any:
        cuda, hip = _SYMBOLS[call]
        return self.library.function(cuda if self.kind == "cuda" else hip, *arguments)

    def check(self, status: int, doing: str) -> None:
        if status:
            advice = (
                "Events cannot be timed inside a graph capture: time the graph's replay."
                if status in _CAPTURED
                else "Earlier work on the device may have caused this error. Run the workload without "
                "truetick to check."
            )
            raise DeviceError(f"{self.address} failed {doing}: {self.status_name(status)}. {advice}")

    def current_index(self) -> int | None:
        """The device that this thread's work goes to, if it has one."""
        raise NotImplementedError

    def select(self, index: int | None, init_status: int, advice: str) -> None:
        if index is None:
            index = (None if init_status else self.current_index()) or 0
        self.index, self.address = index, f"{self.kind}:{index}"
        if init_status not in (0, NO_DEVICE):
            raise DeviceError(
                f"The {self.library.title} driver does not start: {self.status_name(init_status)}. {advice}"
            )
        count = c_int()
        if not init_status and (status := self.function("count", POINTER(c_int))(count)) != NO_DEVICE:
            self.check(status, "to count devices")
        if index >= count.value:
            names = [self._text("name", self._handle_of(number)) for number in range(count.value)]
            raise no_such_device(self.kind, index, names, f"The driver sees no GPU. {advice}")
        self.handle = self._handle_of(index)
        self._synchronize = self.function("synchronize")

    def marks(self, stream: object) -> Marks:
        self._stream = stream_handle(stream, ("cuda_stream", "ptr", "handle"), "a PyTorch or CuPy stream")
        return EventMarks(self, self._stream)

    def usual_stream(self) -> object:
        torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
        if torch is not None and torch.cuda.is_initialized():
            return torch.cuda.current_stream(self.index)
        if cupy is not None:
            return cupy.cuda.get_current_stream(self.index)
        return 0

    def new_stream(self) -> int:
        stream = c_void_p()
        with self.current():
            create = self.function("create_stream", POINTER(c_void_p), c_uint)
            self.check(create(stream, _NON_BLOCKING), "to create a stream")
        return stream.value or 0

    def drain(self) -> None:
        with self.current():
            self.check(self._synchronize(), "while running queued work")

    def flush_cache(self) -> None:
        with self.current():
            if self._flush is None:
                # Twice, as replacement is not strictly least-recently-used.
                size = max(2 * self._attribute(self.cache_attribute), self.least_flush_bytes, 1)
                buffer = c_void_p()
                allocate = self.function("allocate", POINTER(c_void_p), c_size_t)
                if status := allocate(buffer, size):
                    raise DeviceError(
                        f"{self.address} has too little free memory for the {size >> 20} MiB that --cold "
                        f"writes: {self.status_name(status)}. Free some of its memory, or leave --cold out."
                    )
                self._flush = buffer, size
            buffer, size = self._flush
            fill = self.function("fill", c_void_p, c_int, c_size_t, c_void_p)
            self.check(fill(buffer, 0, size, self._stream), "to flush its cache")

    def facts(self) -> Message:
        version = c_int()
        self.function("version", POINTER(c_int))(version)
        return {
            "name": self._text("name", self.handle),
            "driver": self.version_text(version.value) if version.value else None,
            "max_mhz": self._attribute(self.clock_attribute) // 1000 or None,
        }

    def version_text(self, version: int) -> str:
        raise NotImplementedError

    def bus_id(self) -> str:
        """Other tools number devices differently, so this is how they are told which one is meant."""
        return self._text("bus_id", self.handle)

    def close(self) -> None:
        if self._flush:
            with self.current():
                self.function("free", c_void_p)(self._flush[0])
            self._flush = None

    def _handle_of(self, index: int) -> int:
        handle = c_int()
        self.check(self.function("get", POINTER(c_int), c_int)(handle, index), "to open")
        return handle.value

    def _text(self, call: str, handle: int) -> str:
        text = ctypes.create_string_buffer(256)
        self.function(call, c_char_p, c_int, c_int)(text, len(text) - 1, handle)
        return text.value.decode(errors="replace")

    def _attribute(self, number: int) -> int:
        value = c_int()
        self.function("attribute", POINTER(c_int), c_int, c_int)(value, number, self.handle)
        return value.value


class EventMarks(Marks):
    def __init__(self, device: EventDevice, stream: int) -> None:
        self.name, self.resolution = device.clock_name, device.resolution
        self._device = device
        self._stream = c_void_p(stream)
        self._events: list[c_void_p] = []
        self._record = device.function("record", c_void_p, c_void_p)
        self._wait = device.function("wait", c_void_p)
        self._elapsed = device.function("elapsed", POINTER(c_float), c_void_p, c_void_p)

    def reserve(self, count: int) -> None:
        device = self._device
        create = device.function("create", POINTER(c_void_p), c_uint)
        with device.current():
            while len(self._events) < count:
                event = c_void_p()
                device.check(create(event, 0), "to create an event")
                self._events.append(event)

    def mark(self, slot: int) -> None:
        # The device is nearly always current already, and making it so would treble the cost.
        if self._record(self._events[slot], self._stream):
            self._mark_from_elsewhere(slot)

    def _mark_from_elsewhere(self, slot: int) -> None:
        device = self._device
        device.forget_failure()
        with device.current():
            status = self._record(self._events[slot], self._stream)
        if status == _NOT_OF_THIS_CONTEXT:
            raise BadDevice(f"The stream does not belong to {device.address}. Name the stream's own device.")
        device.check(status, "to record an event")

    def wait(self, slot: int) -> None:
        if status := self._in_context(self._wait, self._events[slot]):
            self._device.check(status, "while running queued work")

    def between(self, first: int, second: int) -> int:
        milliseconds = c_float()
        status = self._in_context(self._elapsed, milliseconds, self._events[first], self._events[second])
        self._device.check(status, "to read its timer")
        return round(milliseconds.value * 1e6) if math.isfinite(milliseconds.value) else 0

    def hold(self, microseconds: int) -> None:
        # Bounded, unlike a wait for a signal from the host, so work that synchronises cannot deadlock.
        launch = self._device.function("host_function", c_void_p, c_void_p, c_void_p)
        with self._device.current():
            status = launch(self._stream, ctypes.CDLL(None).usleep, microseconds)
        self._device.check(status, "to pause its stream")

    def close(self) -> None:
        destroy = self._device.function("destroy", c_void_p)
        while self._events:
            self._in_context(destroy, self._events.pop())

    def _in_context(self, call: Callable[..., int], *arguments: object) -> int:
        if not call(*arguments):
            return 0
        self._device.forget_failure()
        with self._device.current():
            return call(*arguments)
