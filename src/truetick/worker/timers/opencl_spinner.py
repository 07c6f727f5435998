"""Holds an OpenCL queue with a kernel that only counts.

A user event would need a thread of Python's to complete it, and pyopencl can wait without releasing the GIL.
"""

from __future__ import annotations

from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p, sizeof
from typing import TYPE_CHECKING, Any

from .base import DeviceError

if TYPE_CHECKING:
    from .opencl import OpenClDevice

_SOURCE = b"""
kernel void spin(global uint *out, uint steps) {
    uint x = steps;
    while (steps--) { x ^= x << 13; x ^= x >> 17; x ^= x << 5; }
    *out = x;
}
"""
#: In steps a microsecond. No device reaches the second, which bounds the harm of a false reading.
_FIRST_RATE, _HIGHEST_RATE = 1.0, 2000.0
_TRIALS = 4


class Spinner:
    def __init__(self, device: OpenClDevice, queue: int, buffer: int) -> None:
        self._device, self._queue = device, queue
        function, status = device.library.function, c_int()
        self._set_argument = function("clSetKernelArg", c_void_p, c_uint, c_size_t, c_void_p)
        self._launch = function(
            "clEnqueueNDRangeKernel", c_void_p, c_void_p, c_uint, *[c_void_p] * 3, c_uint, c_void_p, c_void_p
        )
        self._wait = function("clWaitForEvents", c_uint, c_void_p)
        from_source = function(
            "clCreateProgramWithSource", c_void_p, c_uint, *[c_void_p] * 2, POINTER(c_int), returns=c_void_p
        )
        build = function("clBuildProgram", c_void_p, c_uint, *[c_void_p] * 4)
        find = function("clCreateKernel", c_void_p, c_char_p, POINTER(c_int), returns=c_void_p)
        program = from_source(device.context, 1, byref(c_char_p(_SOURCE)), None, status)
        if failure := status.value or build(program, 1, byref(c_void_p(device.handle)), None, None, None):
            raise DeviceError(
                f"{device.address} cannot compile the kernel that pauses its queue (OpenCL status "
                f"{failure}). Use --metric wall."
            )
        self._kernel = find(program, b"spin", status)
        device.release("Program", program)
        device.check(status.value, "to pause its queue")
        self._set(0, c_void_p(buffer))
        self._event, self._steps, self._rate = c_void_p(), 0, _FIRST_RATE
        for _ in range(_TRIALS):
            self.spin(1000)

    def spin(self, microseconds: int) -> None:
        self._learn_rate()
        self._steps = int(self._rate * microseconds)
        self._set(1, c_uint(self._steps))
        one = byref(c_size_t(1))
        status = self._launch(self._queue, self._kernel, 1, None, one, one, 0, None, byref(self._event))
        self._device.check(status, "to pause its queue")

    def close(self) -> None:
        if self._event:
            self._device.release("Event", self._event)
        self._device.release("Kernel", self._kernel)

    def _learn_rate(self) -> None:
        """The highest that was seen, so that a hold errs on the long side as the device's clock changes."""
        if self._event:
            self._device.check(self._wait(1, byref(self._event)), "to pause its queue")
            if (nanoseconds := self._device.duration(self._event)) > 0:
                self._rate = min(max(self._rate, 1000 * self._steps / nanoseconds), _HIGHEST_RATE)
            self._device.release("Event", self._event)
            self._event.value = None

    def _set(self, index: int, value: Any) -> None:
        status = self._set_argument(self._kernel, index, sizeof(value), byref(value))
        self._device.check(status, "to pause its queue")
