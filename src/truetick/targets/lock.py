"""Keeps two commands from timing on one machine or board at once."""

import fcntl
import hashlib
import logging
import os
import re
import stat
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from truetick.catalog.targets import target_for

log = logging.getLogger(__name__)

#: Not the temporary folder of the day: TMPDIR differs between users and between CI jobs.
_DEFAULT_PATH = "/tmp/truetick.lock"


@contextmanager
def exclusive(*targets: str) -> Iterator[None]:
    """Waits until no other command is timing on any of `targets`, which are values of `--on`."""
    with ExitStack() as stack:
        # Always in one order, so that two commands never hold what the other waits for.
        for place in sorted({target_for(target).machine(target) for target in targets}):
            stack.enter_context(_holding(place))
        yield


@contextmanager
def _holding(place: str) -> Iterator[None]:
    path = os.environ.get("TRUETICK_LOCK") or _DEFAULT_PATH
    if place:
        path += "." + hashlib.sha256(os.fsencode(place)).hexdigest()[:16]
    with ExitStack() as stack:
        try:
            file = _open_shared(path)
            stack.callback(os.close, file)
            if _take(file, place or "this machine"):
                # Closing would not do: a process that the workload forked has the file open too.
                stack.callback(fcntl.flock, file, fcntl.LOCK_UN)
                stack.callback(os.ftruncate, file, 0)
                os.ftruncate(file, 0)
                os.pwrite(file, _signature().encode(errors="replace"), 0)
        except OSError as error:
            log.warning(
                "Cannot use the lock %s (%s), so another truetick may be timing too. "
                "Set TRUETICK_LOCK to a file that all users can write.",
                path,
                error.strerror or error,
            )
        yield


def _open_shared(path: str) -> int:
    flags = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        file = os.open(path, flags | os.O_CREAT | os.O_EXCL)
        with suppress(OSError):  # Some file systems have no modes.
            os.fchmod(file, 0o666)
    except FileExistsError:
        # In /tmp, Linux refuses O_CREAT on another user's file, whatever its mode.
        file = os.open(path, flags)
    status = os.fstat(file)
    if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1 or not _is_ours(file):
        os.close(file)
        raise OSError("it is not a lock file")
    return file


def _is_ours(file: int) -> bool:
    """It gets emptied, which must never happen to a file that TRUETICK_LOCK names by mistake."""
    return os.pread(file, 9, 0) in (b"", b"truetick ")


def _take(file: int, place: str) -> bool:
    """False where the holder is the command that is timing us, and so would wait for us in turn."""
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    signature = re.match(r"truetick (\d+) (\d+) (\d+) (.*)", os.pread(file, 500, 0).decode(errors="replace"))
    if signature and int(signature[3]) == _pid_namespace():
        pid, thread = int(signature[1]), int(signature[2])
        if (pid, thread) == (os.getpid(), threading.get_ident()) or pid in _ancestors():
            return False
    log.warning("Waiting for %s, which is timing on %s", signature[4] if signature else "a truetick", place)
    fcntl.flock(file, fcntl.LOCK_EX)
    return True


def _signature() -> str:
    """Any user can read it, so it leaves out the arguments."""
    user = os.environ.get("USER") or os.environ.get("LOGNAME") or os.getuid()
    program = Path(sys.argv[0] if sys.argv else "")
    name = program.parent.name if program.name == "__main__.py" else program.name
    name = " ".join([name, *sys.argv[1:2]]) if name == "truetick" else name
    who = f"`{name or 'python'}` (process {os.getpid()} of user {user}, since {time.strftime('%H:%M:%S')})"
    return f"truetick {os.getpid()} {threading.get_ident()} {_pid_namespace()} {who}\n"


def _pid_namespace() -> int:
    """Each container has a process 1, which is an ancestor of all its others."""
    with suppress(OSError):
        return os.stat("/proc/self/ns/pid").st_ino
    return 0


def _ancestors() -> Iterator[int]:
    """A variable could not mark them: tox, sudo and `env -i` drop it."""
    pid = os.getppid()
    while pid:
        yield pid
        pid = _parent_of(pid)


def _parent_of(pid: int) -> int:
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    with suppress(OSError, ValueError):
        return int(subprocess.run(["ps", "-o", "ppid=", "-p", str(pid)], capture_output=True).stdout)
    return 0
