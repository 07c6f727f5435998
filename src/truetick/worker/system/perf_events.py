"""Samples where threads are in user code, through Linux's perf_event_open. It needs no privilege."""

from __future__ import annotations

import ctypes
import errno
import fcntl
import mmap
import os
import resource
import signal
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from .base import CodeEvent, CpuSampler, Mapped, Sampled, SamplingRefused, Started, Switched

_SYSCALLS = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319, "s390x": 331}
_ENABLE, _DISABLE, _SET_OUTPUT = 0x2400, 0x2401, 0x2405
_CLOSE_ON_EXEC, _SET_OWNER, _SET_SIGNAL = 8, 15, 10
_SOFTWARE, _MONOTONIC = 1, 1
#: The second is the dummy event, which takes no samples.
_CPU_CLOCK, _SWITCHES = 0, 9
#: The address, the thread, the time and the chain of callers.
_SAMPLE_FIELDS = 0x27
#: disabled, inherit, exclude_kernel, exclude_hv, sample_id_all, exclude_callchain_kernel and use_clockid.
_FLAGS = sum(1 << bit for bit in (0, 1, 5, 6, 18, 21, 25))
#: Further flags, and the bytes of buffer for each core, which together are less than a user may lock.
_KINDS = {
    # mmap, comm, task and comm_exec. It holds over 1,000 samples.
    _CPU_CLOCK: (_FLAGS | sum(1 << bit for bit in (8, 9, 13, 24)), 2**18),
    # context_switch. Apart, so that a flood of switches costs no samples.
    _SWITCHES: (_FLAGS | 1 << 26, 2**17),
}
_MAP, _NAME, _EXIT, _FORK, _SAMPLE, _SWITCH = 1, 3, 4, 7, 9, 14
_BY_EXEC, _OUT, _PREEMPTED = 0x2000, 0x2000, 0x4000
#: A chain's entries from here up are marks, and not addresses.
_MARKS = 2**64 - 4096
_DEEPEST = 24
_HEAD = 1024
#: Ignored by default, so one that comes late does no harm.
SAMPLE_SIGNAL = signal.SIGURG
TO_THREAD, TO_GROUP = 0, 2


class PerfSampler(CpuSampler):
    """An event for each thread on each core: only such events follow new threads and children."""

    def __init__(
        self, threads: list[int], period_ns: int, owners: dict[int, tuple[int, int]], until: ExitStack
    ):
        """`threads` has the caller first. `owners` says who gets `SAMPLE_SIGNAL` for a thread's samples."""
        self._events: list[int] = []
        self._buffers: dict[tuple[int, int], tuple[int, mmap.mmap]] = {}
        self._until, self._period_ns = until, period_ns
        self._libc = ctypes.CDLL(None, use_errno=True)
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
            until.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        for thread in threads:
            for cpu in range(os.sysconf("SC_NPROCESSORS_CONF")):
                try:
                    self._follow(_CPU_CLOCK, thread, cpu, owners.get(thread))
                    if thread == threads[0]:
                        self._follow(_SWITCHES, thread, cpu, None)
                except OSError as error:
                    # A core may be offline, and another thread may have ended or be another user's.
                    if thread == threads[0] and error.errno != errno.ENODEV:
                        raise SamplingRefused(_refusal(error)) from None
        # A child that the workload forked has the events open too, so closing them would not stop them.
        until.callback(self._tell, _DISABLE)
        self._tell(_ENABLE)

    def stop(self) -> list[CodeEvent]:
        self._tell(_DISABLE)
        events: list[CodeEvent] = []
        for _, buffer in self._buffers.values():
            # Nothing is consumed, so the buffer never wraps. When it is full, later samples are dropped.
            (head,) = struct.unpack_from("=Q", buffer, _HEAD)
            events += parse(buffer[mmap.PAGESIZE : mmap.PAGESIZE + head])
        return sorted(events, key=lambda event: event.time)

    def _follow(self, kind: int, thread: int, cpu: int, owner: tuple[int, int] | None) -> None:
        number = _SYSCALLS.get(os.uname().machine)
        if number is None or struct.calcsize("P") != 8:
            raise OSError(errno.ENOSYS, "not a known 64-bit processor")
        flags, size = _KINDS[kind]
        attributes = bytearray(128)
        struct.pack_into(
            "=IIQQQQQ", attributes, 0, _SOFTWARE, 128, kind, self._period_ns, _SAMPLE_FIELDS, 0, flags
        )
        struct.pack_into("=i", attributes, 92, _MONOTONIC)
        struct.pack_into("=H", attributes, 108, _DEEPEST)
        arguments = map(ctypes.c_long, (thread, cpu, -1, _CLOSE_ON_EXEC))
        event = self._libc.syscall(ctypes.c_long(number), bytes(attributes), *arguments)
        if event < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self._until.callback(os.close, event)
        if (kind, cpu) in self._buffers:
            fcntl.ioctl(event, _SET_OUTPUT, self._buffers[kind, cpu][0])
        else:
            try:
                buffer = mmap.mmap(event, mmap.PAGESIZE + max(size, mmap.PAGESIZE))
            except OSError as error:
                raise SamplingRefused(
                    f"The sample buffer could not be mapped ({error.strerror}). Raise the setting "
                    "kernel.perf_event_mlock_kb, or `ulimit -l`."
                ) from None
            self._buffers[kind, cpu] = event, self._until.enter_context(buffer)
        if owner:
            fcntl.fcntl(event, _SET_OWNER, struct.pack("ii", *owner))
            fcntl.fcntl(event, _SET_SIGNAL, SAMPLE_SIGNAL)
            fcntl.fcntl(event, fcntl.F_SETFL, os.O_ASYNC)
        self._events.append(event)

    def _tell(self, request: int) -> None:
        for event in self._events:
            fcntl.ioctl(event, request, 0)


def parse(data: bytes) -> Iterator[CodeEvent]:
    at = 0
    while at + 8 <= len(data):
        kind, flags, size = struct.unpack_from("=IHH", data, at)
        if size < 8 or at + size > len(data):
            return
        body, at = data[at + 8 : at + size], at + size
        # Every other record ends with the thread and the time.
        time = struct.unpack("=Q", body[-8:])[0] if size >= 16 else 0
        if kind == _SAMPLE:
            address, pid, thread, time, depth = struct.unpack_from("=QIIQQ", body)
            chain = [entry for entry in struct.unpack_from(f"={depth}Q", body, 32) if entry < _MARKS]
            yield Sampled(time, pid, thread, chain or [address])
        elif kind == _MAP:
            pid, _, start, length, offset = struct.unpack_from("=IIQQQ", body)
            yield Mapped(time, pid, start, start + length, offset, _text(body[32:]))
        elif kind == _NAME and flags & _BY_EXEC:
            yield Started(time, struct.unpack_from("=I", body)[0], None, _text(body[8:]))
        elif kind == _SWITCH:
            pid, thread = struct.unpack_from("=II", body)
            yield Switched(
                time, pid, thread, "ready" if flags & _PREEMPTED else "idle" if flags & _OUT else "running"
            )
        elif kind == _EXIT:
            pid, _, thread = struct.unpack_from("=III", body)
            yield Switched(time, pid, thread, "idle")
        elif kind == _FORK:
            pid, parent = struct.unpack_from("=II", body)
            if pid != parent:
                yield Started(time, pid, parent, "")


def _text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="surrogateescape")


def _refusal(error: OSError) -> str:
    level = 0
    with suppress(OSError, ValueError), open("/proc/sys/kernel/perf_event_paranoid") as file:
        level = int(file.read())
    if error.errno not in (errno.EACCES, errno.EPERM):
        return (
            f"This system has no usable perf_event_open ({error.strerror}). Use a 64-bit Linux kernel that "
            "was built with CONFIG_PERF_EVENTS, outside any emulator."
        )
    if level > 2:
        return (
            f"The setting kernel.perf_event_paranoid is {level}, which forbids sampling. Allow it with "
            "`sudo sysctl kernel.perf_event_paranoid=2`."
        )
    return (
        "A security policy, such as a container's seccomp profile, forbids perf_event_open. In Docker, "
        "allow it with `--cap-add PERFMON`."
    )
