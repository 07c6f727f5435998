"""Folders that are built once, named by everything that went into them."""

import contextlib
import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from truetick.errors import UsageError, WorkloadError
from truetick.results.atomic import write_atomically

log = logging.getLogger(__name__)

#: Written last. It holds the recipe, and its absence marks a build that failed or was killed.
MARKER = "truetick-recipe.json"


class BuildFailed(WorkloadError):
    def __init__(self, message: str, build_log: Path) -> None:
        super().__init__(f"{message} See {build_log}.")
        self.log = str(build_log)


def cache_root() -> Path:
    import platformdirs  # Comparing two files needs no cache.

    return Path(os.environ.get("TRUETICK_CACHE") or platformdirs.user_cache_dir("truetick")).absolute()


def cached(
    kind: str,
    recipe: object,
    build: Callable[[Path], None],
    still_works: Callable[[Path], bool] = lambda _: True,
) -> Path:
    """The folder for `recipe` (JSON data), which `build` fills if no command has yet.

    It is built in place, as environments cannot be moved, and under a lock, so that a second command waits.
    What a failed build leaves, such as its log, stays until the next attempt.
    """
    folder = folder_for(kind, recipe)

    def ready() -> bool:
        return (folder / MARKER).exists() and still_works(folder)

    if ready():
        return folder
    with locked(folder, "building the same thing"):
        if not ready():
            remove(folder)
            folder.mkdir(exist_ok=True)
            build(folder)
            write_atomically(folder / MARKER, json.dumps(recipe, sort_keys=True).encode())
    return folder


def folder_for(kind: str, recipe: object) -> Path:
    return cache_root() / kind / hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]


def remove(folder: Path) -> None:
    """The marker goes first, so that a folder that is half removed is never used."""
    (folder / MARKER).unlink(missing_ok=True)
    # Some builds leave read-only folders, which cannot be emptied as they are.
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            if not os.path.islink(path) and not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def locked(folder: Path, doing: str) -> Iterator[None]:
    import filelock  # Slow to import, and a hit needs no lock.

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
