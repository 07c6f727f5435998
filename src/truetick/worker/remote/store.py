"""The files that a board has been sent, by the hash of their content, and folders laid out from them."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from typing import Any

from ..errors import WorkerError
from ..system import system

#: Every stored file has this time of change, so one that a workload wrote to is known and sent again.
_UNTOUCHED_NS = 10**18
_UNUSED_SECONDS = 30 * 86400
_ABANDONED_SECONDS = 2 * 86400
#: A workload gets its own copy of a smaller file, which it may then change.
_LINKED_BYTES = 2**20
_SYNCED_BYTES = 2**23


class Store:
    def __init__(self) -> None:
        self.root = _usable_root()
        self._prune("files", _UNUSED_SECONDS)
        self._prune("trees", _UNUSED_SECONDS)
        self._prune("sessions", _ABANDONED_SECONDS)
        self.session = tempfile.mkdtemp(dir=os.path.join(self.root, "sessions"))
        self._digest = hashlib.sha256()

    def tree(self, name: str) -> str | None:
        path = os.path.join(self.root, "trees", name)
        if not os.path.isdir(path):
            return None
        os.utime(path)
        return path

    def has(self, digest: str) -> bool:
        path = self._file(digest)
        if not os.path.isfile(path) or os.stat(path).st_mtime_ns != _UNTOUCHED_NS:
            return False
        os.utime(path, ns=(time.time_ns(), _UNTOUCHED_NS))
        return True

    def put(self, digest: str, part: bytes, first: bool, last: bool) -> None:
        incoming = os.path.join(self.session, "incoming")
        if first:
            self._digest = hashlib.sha256()
        self._digest.update(part)
        try:
            with open(incoming, "wb" if first else "ab") as file:
                file.write(part)
                size = file.tell()
                # Written now, or the disk would be busy during the measurement. In steps, as a slow card
                # that took it all at once would look like a board that hangs.
                if size >= _LINKED_BYTES and (last or size % _SYNCED_BYTES < len(part)):
                    file.flush()
                    os.fsync(file.fileno())
        except OSError:
            with contextlib.suppress(OSError):
                os.unlink(incoming)
            raise
        if last:
            if self._digest.hexdigest() != digest:
                raise WorkerError("A file changed while it was being sent. Run the command again.")
            os.chmod(incoming, 0o700)
            os.utime(incoming, ns=(time.time_ns(), _UNTOUCHED_NS))
            os.replace(incoming, self._file(digest))

    def lay_out(self, entries: list[Any], name: str | None, after_each: Callable[[], None]) -> str:
        """Each entry is a path and a hash, or None for a folder. A tree with a `name` is kept."""
        folder = tempfile.mkdtemp(dir=self.session)
        for relative, digest in entries:
            path = os.path.join(folder, relative)
            os.makedirs(os.path.dirname(path) if digest else path, exist_ok=True)
            if digest:
                self._place(self._file(digest), path, shared=name is not None)
                after_each()
        if name is None:
            return folder
        kept = os.path.join(self.root, "trees", name)
        try:
            os.rename(folder, kept)
        except OSError:
            if not os.path.isdir(kept):  # Otherwise another command has just made it.
                raise
        return kept

    def close(self) -> None:
        shutil.rmtree(self.session, ignore_errors=True)

    def _place(self, stored: str, path: str, shared: bool) -> None:
        if shared or os.path.getsize(stored) >= _LINKED_BYTES:
            with contextlib.suppress(OSError):
                os.link(stored, path)
                return
        shutil.copy(stored, path)

    def _file(self, digest: str) -> str:
        return os.path.join(self.root, "files", digest)

    def _prune(self, kind: str, seconds: float) -> None:
        for entry in os.scandir(os.path.join(self.root, kind)):
            with contextlib.suppress(OSError):
                status = entry.stat()
                if time.time() - max(status.st_atime, status.st_mtime) > seconds:
                    shutil.rmtree(entry.path) if entry.is_dir() else os.unlink(entry.path)


def _usable_root() -> str:
    """In the cache folder, or where a container or a board has none that can be written, a temporary one."""
    chosen = os.environ.get("TRUETICK_CACHE")
    usual = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "truetick")
    try:
        return _made(os.path.join(chosen or usual, "received"))
    except OSError:
        if chosen:
            raise
    spare = os.path.join(tempfile.gettempdir(), f"truetick-{system.user_id()}")
    os.makedirs(spare, 0o700, exist_ok=True)
    if os.lstat(spare).st_uid != system.user_id():
        raise PermissionError(13, "The folder belongs to another user", spare)
    return _made(spare)


def _made(root: str) -> str:
    os.makedirs(root, 0o700, exist_ok=True)
    for kind in ("files", "trees", "sessions"):
        os.makedirs(os.path.join(root, kind), exist_ok=True)
    if not os.access(os.path.join(root, "sessions"), os.W_OK):
        raise PermissionError(13, "Permission denied", root)
    return os.path.realpath(root)
