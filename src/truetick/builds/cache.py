"""Folders that are built once, named by everything that went into them."""

import contextlib
import hashlib
import json
import logging
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from truetick.builds.holds import hold
from truetick.builds.inventory import MARKER, evict, remove
from truetick.catalog import defaults
from truetick.errors import UsageError, WorkloadError
from truetick.quantities import parse_bytes
from truetick.results.atomic import write_atomically
from truetick.results.outgoing import outgoing

log = logging.getLogger(__name__)


class BuildFailed(WorkloadError):
    def __init__(self, message: str, build_log: Path) -> None:
        super().__init__(f"{message} See {build_log}.")
        self.log = str(build_log)


def cache_root() -> Path:
    import platformdirs  # Comparing two files needs no cache.

    return Path(os.environ.get("TRUETICK_CACHE") or platformdirs.user_cache_dir("truetick")).absolute()


def cache_limit() -> float:
    """In bytes."""
    given = os.environ.get("TRUETICK_CACHE_LIMIT") or defaults.CACHE_LIMIT
    return math.inf if given == "off" else parse_bytes(given, "TRUETICK_CACHE_LIMIT")


def cached(
    kind: str,
    recipe: object,
    build: Callable[[Path], None],
    still_works: Callable[[Path], bool] = lambda _: True,
) -> Path:
    """The folder for `recipe` (JSON data), which `build` fills if no command has yet.

    It is built in place, as environments cannot be moved, and under a lock, so that a second command waits.
    What a failed build leaves, such as its log, stays until the next attempt. No other command removes
    the folder before the verb that asked for it has ended.
    """
    folder = folder_for(kind, recipe)

    def ready() -> bool:
        return (folder / MARKER).exists() and still_works(folder)

    hold(folder)
    if ready():
        return folder
    limit = cache_limit()
    with locked(folder, "building the same thing"):
        if not ready():
            remove(folder)
            folder.mkdir(exist_ok=True)
            build(folder)
            write_atomically(folder / MARKER, json.dumps(outgoing(recipe), sort_keys=True).encode())
    evict(cache_root(), limit)
    return folder


def folder_for(kind: str, recipe: object) -> Path:
    return cache_root() / kind / hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]


@contextlib.contextmanager
def locked(folder: Path, doing: str) -> Iterator[None]:
    import filelock  # Slow to import, and a hit needs no lock.

    hold(folder)
    lock = filelock.FileLock(folder.with_suffix(".lock"))
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0.5)
        except filelock.Timeout:
            log.info("Waiting for another truetick command that is %s", doing)
            lock.acquire()
    except OSError as error:
        raise UsageError(
            f"Cannot use the cache at {cache_root()}: {error.strerror}. Set TRUETICK_CACHE to another folder."
        ) from error
    try:
        yield
    finally:
        lock.release()
