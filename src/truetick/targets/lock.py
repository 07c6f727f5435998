"""Keeps two commands from timing on one machine or board at once."""

import hashlib
import logging
import os
import re
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from truetick.catalog.targets import target_for
from truetick.worker.system import system

log = logging.getLogger(__name__)

_DEFAULT_PATH = os.path.join(system.shared_folder, "truetick.lock")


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
            file = system.open_shared(path)
            stack.callback(os.close, file)
            if not _is_lock_file(file):
                raise OSError("it is not a lock file")
            if _take(file, place or "this machine", stack):
                stack.callback(os.ftruncate, file, 0)
                os.ftruncate(file, 0)
                os.lseek(file, 0, os.SEEK_SET)
                os.write(file, _signature().encode(errors="replace"))
        except OSError as error:
            log.warning(
                "Cannot use the lock %s (%s), so another truetick command may be measuring at the same "
                "time. Set TRUETICK_LOCK to a file that all users can write.",
                path,
                error.strerror or error,
            )
        yield


def _is_lock_file(file: int) -> bool:
    """It gets emptied, which must never happen to a file that TRUETICK_LOCK names by mistake."""
    status = os.fstat(file)
    return stat.S_ISREG(status.st_mode) and status.st_nlink <= 1 and os.read(file, 9) in (b"", b"truetick ")


def _take(file: int, place: str, until: ExitStack) -> bool:
    """False where the holder is the command that is timing us, and so would wait for us in turn."""
    if system.lock(file, until, wait=False):
        return True
    os.lseek(file, 0, os.SEEK_SET)
    signature = re.match(r"truetick (\d+) (\d+) (\d+) (.*)", os.read(file, 500).decode(errors="replace"))
    # Each container has a process 1, which is an ancestor of all its others.
    if signature and int(signature[3]) == system.pid_namespace():
        pid, thread = int(signature[1]), int(signature[2])
        if (pid, thread) == (os.getpid(), threading.get_ident()) or pid in _ancestors():
            return False
    log.warning("Waiting for %s, which is timing on %s", signature[4] if signature else "a truetick", place)
    return system.lock(file, until, wait=True)


def _signature() -> str:
    """Any user can read it, so it leaves out the arguments."""
    user = next(filter(None, map(os.environ.get, ("USER", "LOGNAME", "USERNAME"))), system.user_id())
    program = Path(sys.argv[0] if sys.argv else "")
    name = program.parent.name if program.name == "__main__.py" else program.name
    name = " ".join([name, *sys.argv[1:2]]) if name == "truetick" else name
    who = f"`{name or 'python'}` (process {os.getpid()} of user {user}, since {time.strftime('%H:%M:%S')})"
    return f"truetick {os.getpid()} {threading.get_ident()} {system.pid_namespace()} {who}\n"


def _ancestors() -> Iterator[int]:
    """A variable could not mark them: tox, sudo and `env -i` drop it."""
    pid = os.getppid()
    while pid:
        yield pid
        pid = system.parent_of(pid) or 0
