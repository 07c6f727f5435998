"""Folders that are built once, named by everything that went into them."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import platformdirs

from truetick.results.atomic import write_atomically
from truetick.results.errors import UsageError

log = logging.getLogger(__name__)

#: Written last. It holds the recipe, and its absence marks a build that failed or was killed.
MARKER = "truetick-recipe.json"


def cache_root() -> Path:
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
    description = json.dumps(recipe, sort_keys=True).encode()
    folder = cache_root() / kind / hashlib.sha256(description).hexdigest()[:16]

    def ready() -> bool:
        return (folder / MARKER).exists() and still_works(folder)

    if ready():
        return folder
    import filelock  # Slow to import, and a hit needs no lock.

    lock = filelock.FileLock(folder.with_suffix(".lock"))
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0.5)
        except filelock.Timeout:
            log.info("Waiting for another truetick command that is building the same thing")
            lock.acquire()
    except OSError as error:
        raise UsageError(
            f"Cannot use the cache at {cache_root()}: {error.strerror}. Set TRUETICK_CACHE to another folder."
        ) from error
    try:
        if not ready():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(exist_ok=True)
            build(folder)
            write_atomically(folder / MARKER, description)
    finally:
        lock.release()
    return folder
