"""What the cache holds, and its removal."""

import contextlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from truetick.builds.cache import MARKER, cache_root, locked, remove


@dataclass(frozen=True)
class CacheEntry:
    folder: Path
    description: str
    size: int

    @property
    def kind(self) -> str:
        return self.folder.parent.name


def entries() -> list[CacheEntry]:
    """Only what truetick made, as TRUETICK_CACHE may name a folder that holds other things."""
    locks = sorted(cache_root().glob("*/*.lock"))
    folders = {lock.with_suffix("") for lock in locks} | {
        m.parent for m in cache_root().glob(f"*/*/{MARKER}")
    }
    folders |= set(cache_root().glob("searches/*")) | {f.parent for f in cache_root().glob("*/*/build.log")}
    ours = [f for f in sorted(folders) if re.fullmatch("[0-9a-f]{16}", f.name) and f.is_dir()]
    return [
        CacheEntry(folder, _description(folder), _size(folder)) for folder in ours if any(folder.iterdir())
    ]


def clear(entry: CacheEntry) -> None:
    with locked(entry.folder, f"using {entry.folder}"):
        remove(entry.folder)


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


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total
