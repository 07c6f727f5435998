"""What the cache holds, and its removal."""

import contextlib
import json
import logging
import math
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from truetick.builds.holds import if_unused
from truetick.errors import UsageError
from truetick.quantities import counted, format_bytes
from truetick.secrecy import masked
from truetick.worker.system import system

log = logging.getLogger(__name__)

#: Written last. It holds the recipe, and its absence marks a build that failed or was killed.
MARKER = "truetick-recipe.json"
_SIZE = "truetick-size"


@dataclass(frozen=True)
class CacheEntry:
    folder: Path
    size: int
    last_used_ns: int

    @property
    def kind(self) -> str:
        return self.folder.parent.name

    @property
    def description(self) -> str:
        text = _description(self.folder)
        return masked(text, text)  # An earlier release wrote secrets down.


def entries(root: Path) -> list[CacheEntry]:
    """Only what truetick made, as TRUETICK_CACHE may name a folder that holds other things."""
    folders = {lock.with_suffix("") for lock in root.glob("*/*.lock")} | set(root.glob("searches/*"))
    folders |= {file.parent for name in (MARKER, "build.log") for file in root.glob(f"*/*/{name}")}
    found = []
    for folder in sorted(folders):
        with contextlib.suppress(OSError):  # It is not there, or another command is removing it.
            if re.fullmatch("[0-9a-f]{16}", folder.name) and any(folder.iterdir()):
                last_used = folder.stat().st_mtime_ns
                found.append(CacheEntry(folder, _remembered_size(folder, last_used), last_used))
    return found


def clear(entry: CacheEntry) -> bool:
    """False if it is in use, and so stays."""
    try:
        with if_unused(entry.folder) as is_unused:
            if is_unused:
                remove(entry.folder)
            return is_unused
    except OSError as error:
        raise UsageError(
            f"Cannot remove {entry.folder}: {error.strerror}. Check the folder's owner and permissions."
        ) from error


def evict(root: Path, limit: float) -> None:
    """Removes the least recently used builds, until the rest fit or are all in use."""
    found = entries(root) if math.isfinite(limit) else []
    total, removed = sum(entry.size for entry in found), []
    for entry in sorted(found, key=lambda entry: entry.last_used_ns):
        # A search holds measurements, which no build can make again.
        with contextlib.suppress(UsageError):
            if total > limit and entry.kind != "searches" and clear(entry):
                total -= entry.size
                removed.append(entry.size)
    if removed:
        log.info(
            "Removed %s (%s) from the cache. Raise TRUETICK_CACHE_LIMIT to keep more than %s",
            counted(len(removed), "old build"),
            format_bytes(sum(removed)),
            format_bytes(int(limit)),
        )


def remove(folder: Path) -> None:
    """The marker goes first, so that a folder that is half removed is never used."""
    (folder / MARKER).unlink(missing_ok=True)
    # Some builds leave read-only folders, which cannot be emptied as they are.
    for parent, names, files in os.walk(folder):
        for name in files:
            system.allow_removal(os.path.join(parent, name))
        for path in (os.path.join(parent, name) for name in names):
            if not os.path.islink(path) and not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _description(folder: Path) -> str:
    if folder.parent.name == "searches":
        return "an interrupted search" if (folder / "state.json").exists() else "logs of skipped revisions"
    try:
        recipe = json.loads((folder / MARKER).read_bytes())
    except (OSError, ValueError):
        return "failed or unfinished"
    if isinstance(recipe, dict) and "commit" in recipe:
        project = Path(recipe["repository"].removesuffix("/.git")).name
        return " ".join(filter(None, [project, recipe["commit"][:10], recipe.get("build")]))
    return " ".join(recipe.get("packages", ())) if isinstance(recipe, dict) else ""


def _remembered_size(folder: Path, last_used: int) -> int:
    """A walk through every environment would take seconds, so a size holds until the folder's next use."""
    note = folder / _SIZE
    with contextlib.suppress(OSError, ValueError):
        if note.stat().st_mtime_ns > last_used:
            return int(note.read_bytes())
    size = _size(folder)
    with contextlib.suppress(OSError):
        if (folder / MARKER).exists():
            note.write_text(str(size))
            os.utime(folder, ns=(last_used, last_used))
    return size


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in set(names) - {_SIZE}:
            with contextlib.suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total
