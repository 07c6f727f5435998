"""OpenCL devices, through the profiling times of commands."""

from __future__ import annotations

import ctypes
import gc
import sys
from ctypes import POINTER, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from ..frames import Message
from .base import BadDevice, DeviceDriver, DeviceError, Marks, no_such_device, stream_handle
from .host import WaitingMarks
from .library import Library
from .opencl_spinner import Spinner

_FILES = [
    "libOpenCL.so.1",
    "libOpenCL.so",
    "/System/Library/Frameworks/OpenCL.framework/OpenCL",
    "OpenCL.dll",
]
_ADVICE = "Install the device's OpenCL driver, and check that `clinfo` lists it."
_ALL_DEVICES = 0xFFFFFFFF
_MAX_MHZ, _LARGEST_BUFFER, _CACHE_BYTES, _RESOLUTION = 0x100C, 0x1010, 0x101E, 0x1025
_NAME, _DRIVER, _PARENT = 0x102B, 0x102D, 0x1042
_QUEUE_CONTEXT, _QUEUE_DEVICE, _QUEUE_PROPERTIES = 0x1090, 0x1091, 0x1093
_OUT_OF_ORDER, _PROFILING = 1, 2
_START, _END = 0x1282, 0x1283
_READ_WRITE = 1
#: Some drivers report only a first-level cache.
_LEAST_FLUSH_BYTES = 128 * 2**20
_LOWEST_ADDRESS = 4096
_Text = ctypes.c_char * 1024


class OpenClDevice(DeviceDriver):
    """Devices are numbered across platforms. Without a number, it is the one that its queue is on."""

    def __init__(self, index: int | None) -> None:
        self.library = library = Library("OpenCL", _FILES, _ADVICE)
        self._finish = library.function("clFinish", c_void_p)
        # Buffer, pattern and its size, offset and size, then the events to wait for and the one to make.
        self.fill = library.function(
            "clEnqueueFillBuffer", *[c_void_p] * 3, *[c_size_t] * 3, c_uint, c_void_p, c_void_p
        )
        self._devices = [
            device
            for platform in self._list("clGetPlatformIDs")
            for device in self._list("clGetDeviceIDs", c_void_p(platform), c_uint64(_ALL_DEVICES))
        ]
        if (index or 0) >= len(self._devices):
            names = [self._text(device, _NAME) for device in self._devices]
            raise no_such_device("opencl", index or 0, names, f"No OpenCL platform has a device. {_ADVICE}")
        self._asked = index
        self._choose(index or 0)
        #: Every queue that is known, kept alive.
        self._queues: list[int] = []
        self._flush: tuple[int, int] | None = None

    def marks(self, stream: object) -> Marks:
        self._queue = queue = stream_handle(stream, ("int_ptr",), "a pyopencl.CommandQueue")
        if queue < _LOWEST_ADDRESS:
            raise BadDevice(
                f"{queue} is not a command queue, and OpenCL has no default queue. Pass the queue that the "
                "workload uses."
            )
        index = self._index_of(queue)
        if index is None or self._asked not in (None, index):
            place = "another platform's device" if index is None else f"opencl:{index}"
            raise BadDevice(
                f"The queue is on {place}, not on {self.address}. Name the device that the queue is on."
            )
        self._choose(index)
        self._keep(queue)
        self.context = self.info("clGetCommandQueueInfo", queue, _QUEUE_CONTEXT, c_void_p)
        properties = self.info("clGetCommandQueueInfo", queue, _QUEUE_PROPERTIES, c_uint64)
        if properties & _OUT_OF_ORDER:
            return WaitingMarks(self.drain, "its queue runs commands out of order")
        if not properties & _PROFILING:
            return WaitingMarks(self.drain, "its queue was made without PROFILING_ENABLE")
        return OpenClMarks(self, queue, max(1, self._number(_RESOLUTION, c_size_t)))

    def usual_stream(self) -> object:
        self.find_streams()
        queues = [queue for queue in self._queues if self._asked in (None, self._index_of(queue))]
        if len(queues) != 1 and len(self._queues) != 1:
            raise BadDevice(
                f"This process has {len(queues) or 'no'} pyopencl queues on {self.address}. Name the queue "
                "that the workload uses: `run.device_stream = queue` on a function, or `stream=queue` for a "
                "timer."
            )
        return (queues or self._queues)[0]

    def find_streams(self) -> None:
        pyopencl = sys.modules.get("pyopencl")
        if pyopencl is None:
            return
        # The collector tracks neither queues nor the dicts and tuples that hold only such objects.
        held = gc.get_referents(*gc.get_objects())
        held += gc.get_referents(*(o for o in held if type(o) in (dict, tuple) and not gc.is_tracked(o)))
        kinds = {kind for kind in set(map(type, held)) if issubclass(kind, pyopencl.CommandQueue)}
        for queue in held:
            if type(queue) in kinds:
                self._keep(queue.int_ptr)

    def drain(self) -> None:
        for queue in self._queues:
            self.check(self._finish(queue), "while running queued work")

    def flush_cache(self) -> None:
        if self._flush is None:
            wanted = max(2 * self._number(_CACHE_BYTES, c_uint64), _LEAST_FLUSH_BYTES)
            size = min(wanted, self._number(_LARGEST_BUFFER, c_uint64)) // 4 * 4
            self._flush = self.new_buffer(size), size
        buffer, size = self._flush
        # Not zeros, which a driver may write without touching the cache.
        pattern = ctypes.byref(c_uint(0x01020304))
        self.check(self.fill(self._queue, buffer, pattern, 4, 0, size, 0, None, None), "to flush its cache")

    def facts(self) -> Message:
        return {
            "name": self._text(self.handle, _NAME),
            "driver": self._text(self.handle, _DRIVER),
            "max_mhz": self._number(_MAX_MHZ, c_uint) or None,
        }

    def close(self) -> None:
        if self._flush:
            self.release("MemObject", self._flush[0])
            self._flush = None
        while self._queues:
            self.release("CommandQueue", self._queues.pop())

    def check(self, status: int, doing: str) -> None:
        if status:
            raise DeviceError(
                f"{self.address} failed {doing}, with OpenCL status {status}. Earlier work on the device "
                "may have caused this error. Run the workload without truetick to check."
            )

    def info(self, call: str, subject: object, question: int, kind: Any) -> Any:
        answer = kind()
        ask = self.library.function(call, c_void_p, c_uint, c_size_t, c_void_p, c_void_p)
        self.check(ask(subject, question, ctypes.sizeof(answer), ctypes.byref(answer), None), f"in {call}")
        return answer.value

    def stamp(self, event: c_void_p, moment: int) -> int:
        return int(self.info("clGetEventProfilingInfo", event, moment, c_uint64))

    def duration(self, event: c_void_p) -> int:
        return signed_difference(self.stamp(event, _START), self.stamp(event, _END))

    def new_buffer(self, size: int) -> int:
        status = c_int()
        arguments = c_void_p, c_uint64, c_size_t, c_void_p, POINTER(c_int)
        create = self.library.function("clCreateBuffer", *arguments, returns=c_void_p)
        buffer: int = create(self.context, _READ_WRITE, size, None, status)
        self.check(status.value, f"to allocate {size:,} bytes")
        return buffer

    def release(self, kind: str, handle: object) -> None:
        self.library.function(f"clRelease{kind}", c_void_p)(handle)

    def _choose(self, index: int) -> None:
        self.handle, self.address = self._devices[index], f"opencl:{index}"

    def _keep(self, queue: int) -> None:
        if queue not in self._queues:
            self.library.function("clRetainCommandQueue", c_void_p)(queue)
            self._queues.append(queue)

    def _index_of(self, queue: int) -> int | None:
        device = self.info("clGetCommandQueueInfo", queue, _QUEUE_DEVICE, c_void_p)
        while device and device not in self._devices:
            device = self.info("clGetDeviceInfo", device, _PARENT, c_void_p)
        return self._devices.index(device) if device else None

    def _list(self, call: str, *scope: Any) -> list[int]:
        """Empty on failure, which is how a loader without platforms and a platform without devices answer."""
        function = self.library.function(call, *map(type, scope), c_uint, c_void_p, POINTER(c_uint))
        count = c_uint()
        if function(*scope, 0, None, count) or not count.value:
            return []
        handles = (c_void_p * count.value)()
        return [] if function(*scope, count, handles, None) else list(handles)

    def _text(self, device: int, question: int) -> str:
        text: bytes = self.info("clGetDeviceInfo", device, question, _Text)
        return text.decode(errors="replace").strip()

    def _number(self, question: int, kind: Any) -> int:
        return int(self.info("clGetDeviceInfo", self.handle, question, kind))


class OpenClMarks(Marks):
    """A mark is a four-byte fill: some drivers stamp a marker before the commands ahead of it have ended."""

    name = "opencl_event"

    def __init__(self, device: OpenClDevice, queue: int, resolution: int) -> None:
        self.resolution = resolution
        self._device, self._queue = device, queue
        self._buffer = device.new_buffer(4)
        self._command = c_void_p(queue), c_void_p(self._buffer), ctypes.byref(c_uint()), 4, 0, 4
        self._events: list[c_void_p] = []
        self._places: list[Any] = []
        self._spinner: Spinner | None = None
        self._wait = device.library.function("clWaitForEvents", c_uint, c_void_p)

    def reserve(self, count: int) -> None:
        fresh = [c_void_p() for _ in range(count - len(self._events))]
        self._events += fresh
        self._places += map(ctypes.byref, fresh)

    def mark(self, slot: int) -> None:
        if status := self._device.fill(*self._command, 0, None, self._places[slot]):
            self._device.check(status, "to enqueue a marker")

    def wait(self, slot: int) -> None:
        if status := self._wait(1, self._places[slot]):
            self._device.check(status, "while running queued work")

    def between(self, first: int, second: int) -> int:
        stamp = self._device.stamp
        return signed_difference(stamp(self._events[first], _END), stamp(self._events[second], _START))

    def recycle(self) -> None:
        for event in filter(None, self._events):
            self._device.release("Event", event)
            event.value = None

    def hold(self, microseconds: int) -> None:
        self._spinner = self._spinner or Spinner(self._device, self._queue, self._buffer)
        self._spinner.spin(microseconds)

    def close(self) -> None:
        self.recycle()
        if self._spinner:
            self._spinner.close()
        self._device.release("MemObject", self._buffer)


def signed_difference(began: int, ended: int) -> int:
    """Of a 64-bit counter: right across a wrap, and negative rather than huge where the two are reversed."""
    return (ended - began + 2**63) % 2**64 - 2**63
