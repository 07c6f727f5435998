"""What `--with` accepts: a requirement, a URL, or the path of a wheel or a project."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Specifier
from packaging.utils import canonicalize_name

from truetick.builds.conda import is_conda
from truetick.errors import UsageError

_NEVER_SOURCE = ("__pycache__", "node_modules")
#: Beside a project's file these hold what a build made. Elsewhere they are source, as in `tvm/target`.
_OUTPUTS = ("build", "dist", "target")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "Cargo.toml")
_OUTPUT_MARKS = ("pyvenv.cfg", "CMakeCache.txt", "CACHEDIR.TAG")


@dataclass(frozen=True)
class Requirement:
    text: str
    #: None where only a build would tell.
    name: str | None
    #: For a local path, changes when what is there does: a stale copy must never be timed.
    fingerprint: str | None = None


def parse_requirement(text: str) -> Requirement:
    if is_conda(text):
        raise UsageError(
            f"--with {text} is a conda package, which needs --on local. Install it there yourself."
        )
    if text.endswith((".whl", ".tar.gz")) or text.startswith((".", "/", "~")) or os.path.isabs(text):
        path = Path(text).expanduser().absolute()
        if path.exists():
            name = canonicalize_name(path.name.partition("-")[0]) if path.suffix == ".whl" else None
            return Requirement(str(path), name, _fingerprint(path))
        if "://" not in text:
            raise UsageError(f"--with {text}: there is no such file or folder.")
    try:
        parsed = Specifier(text)
    except InvalidRequirement:
        if "://" in text and not text.startswith("-"):
            return Requirement(text, None, _fingerprint_at(text))
        raise UsageError(
            f"--with {text!r} is not a requirement. Write it like onnxruntime==1.21.0."
        ) from None
    return Requirement(text, canonicalize_name(parsed.name), _fingerprint_at(parsed.url or ""))


def local_path(url: str) -> Path | None:
    """What `file://PATH` or a whole path names."""
    if url.startswith("file:"):
        from urllib.request import url2pathname  # Slow to import.

        return Path(url2pathname(urlsplit(url).path))
    return Path(url) if os.path.isabs(url) else None


def _fingerprint_at(url: str) -> str | None:
    """Of what `file://PATH` or `NAME @ PATH` names."""
    path = Path(url) if url.startswith(".") else local_path(url)
    return _fingerprint(path.absolute()) if path else None


def _fingerprint(path: Path) -> str:
    statuses = ((file, file.stat()) for file in _sources(path, frozenset()))
    stamps = [(str(file), status.st_size, status.st_mtime_ns) for file, status in statuses]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()


def _sources(path: Path, above: frozenset[str]) -> Iterator[Path]:
    """Links are followed, as an install copies what they point to."""
    if os.path.isfile(path):
        yield path
    elif os.path.isdir(path) and os.access(path, os.R_OK) and (real := os.path.realpath(path)) not in above:
        for entry in sorted(path.iterdir()):
            if not (os.path.isdir(entry) and _is_generated(entry)):
                yield from _sources(entry, above | {real})


def _is_generated(folder: Path) -> bool:
    def has(place: Path, names: tuple[str, ...]) -> bool:
        return any(os.path.exists(place / name) for name in names)

    name = folder.name
    if name in _NEVER_SOURCE or name.startswith(".") or name.endswith(".egg-info"):
        return True
    is_output = name in _OUTPUTS and has(folder.parent, _PROJECT_FILES)
    return (is_output or has(folder, _OUTPUT_MARKS)) and not has(folder, ("__init__.py",))
