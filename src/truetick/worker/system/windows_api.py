"""The calls of Windows that the standard library lacks. Undeclared, a handle would be cut to 32 bits."""

from __future__ import annotations

import sys

assert sys.platform == "win32"

import ctypes
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_size_t, c_void_p
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR
from typing import Any

kernel32, ntdll = ctypes.WinDLL("kernel32", use_last_error=True), ctypes.WinDLL("ntdll")

for _name, (_returns, *_arguments) in {
    "AssignProcessToJobObject": (BOOL, HANDLE, HANDLE),
    "CancelIoEx": (BOOL, HANDLE, c_void_p),
    "CloseHandle": (BOOL, HANDLE),
    "CreateEventW": (HANDLE, c_void_p, BOOL, BOOL, LPCWSTR),
    "CreateJobObjectW": (HANDLE, c_void_p, LPCWSTR),
    "GetCurrentProcess": (HANDLE,),
    "GetLogicalProcessorInformationEx": (BOOL, DWORD, c_void_p, c_void_p),
    "GetModuleFileNameW": (DWORD, HANDLE, c_void_p, DWORD),
    "GetProcessAffinityMask": (BOOL, HANDLE, c_void_p, c_void_p),
    "GetProcessTimes": (BOOL, HANDLE, c_void_p, c_void_p, c_void_p, c_void_p),
    "GetSystemPowerStatus": (BOOL, c_void_p),
    "GlobalMemoryStatusEx": (BOOL, c_void_p),
    "K32EnumProcessModules": (BOOL, HANDLE, c_void_p, DWORD, c_void_p),
    "K32GetProcessMemoryInfo": (BOOL, HANDLE, c_void_p, DWORD),
    "LockFileEx": (BOOL, HANDLE, DWORD, DWORD, DWORD, DWORD, c_void_p),
    "OpenProcess": (HANDLE, DWORD, BOOL, DWORD),
    "PeekNamedPipe": (BOOL, HANDLE, c_void_p, DWORD, c_void_p, c_void_p, c_void_p),
    "QueryInformationJobObject": (BOOL, HANDLE, DWORD, c_void_p, DWORD, c_void_p),
    "ReadFile": (BOOL, HANDLE, c_void_p, DWORD, c_void_p, c_void_p),
    "SetEvent": (BOOL, HANDLE),
    "SetInformationJobObject": (BOOL, HANDLE, DWORD, c_void_p, DWORD),
    "SetProcessAffinityMask": (BOOL, HANDLE, c_size_t),
    "TerminateJobObject": (BOOL, HANDLE, DWORD),
    "UnlockFileEx": (BOOL, HANDLE, DWORD, DWORD, DWORD, c_void_p),
    "WaitForSingleObject": (DWORD, HANDLE, DWORD),
}.items():
    getattr(kernel32, _name).restype, getattr(kernel32, _name).argtypes = _returns, _arguments
ntdll.NtSuspendProcess.argtypes = ntdll.NtResumeProcess.argtypes = [HANDLE]
ntdll.NtQueryInformationProcess.argtypes = [HANDLE, DWORD, c_void_p, DWORD, c_void_p]

THIS_PROCESS: int = kernel32.GetCurrentProcess()
#: Rights to a process.
TO_QUERY, TO_SUSPEND, TO_AWAIT = 0x1010, 0x800, 0x100000
#: Python sees Ctrl-C only between two waits, so none lasts longer.
LONGEST_WAIT_SECONDS = 0.25
_MOST_PROCESSES = 4096


class Record:
    """A C structure, whose fields are laid out as in the `struct` module."""

    def __init__(self, layout: str, *values: int) -> None:
        self._layout, self.size = layout, struct.calcsize(layout)
        self._as_parameter_ = ctypes.create_string_buffer(self.size)
        if values:
            struct.pack_into(layout, self._as_parameter_, 0, *values)

    def read(self) -> tuple[Any, ...]:
        return struct.unpack(self._layout, self._as_parameter_.raw)


def checked(result: int) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


@contextmanager
def opened(pid: int, rights: int) -> Iterator[int | None]:
    """None if it has ended, or is another user's."""
    handle = kernel32.OpenProcess(rights, False, pid)
    try:
        yield handle
    finally:
        if handle:
            kernel32.CloseHandle(handle)


def processes_in(job: int) -> list[int]:
    listing = Record(f"II{_MOST_PROCESSES}N")  # JOBOBJECT_BASIC_PROCESS_ID_LIST
    kernel32.QueryInformationJobObject(job, 3, listing, listing.size, None)
    _, count, *pids = listing.read()
    return pids[:count]


def stack_request(pid: int) -> int:
    """The event at which a worker writes its stack."""
    return checked(kernel32.CreateEventW(None, False, False, f"truetick-stack-{pid}"))
