"""What `--with` accepts: a requirement, a URL, or the path of a wheel or a project."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Specifier
from packaging.utils import canonicalize_name

from truetick.results.errors import UsageError

_NOT_SOURCE = ("build", "dist", "__pycache__", "target", "node_modules")


@dataclass(frozen=True)
class Requirement:
    text: str
    #: None where only a build would tell.
    name: str | None
    #: For a local path, changes when what is there does: a stale copy must never be timed.
    fingerprint: str | None = None


def parse_requirement(text: str) -> Requirement:
    if text.endswith((".whl", ".tar.gz")) or text.startswith((".", "/", "~")):
        path = Path(text).expanduser().absolute()
        if path.exists():
            name = canonicalize_name(path.name.partition("-")[0]) if path.suffix == ".whl" else None
            return Requirement(str(path), name, _fingerprint(path))
        if "://" not in text:
            raise UsageError(f"--with {text}: there is no such file or folder.")
    try:
        return Requirement(text, canonicalize_name(Specifier(text).name))
    except InvalidRequirement:
        if "://" in text and not text.startswith("-"):
            return Requirement(text, None)
        raise UsageError(
            f"--with {text!r} is not a requirement. Write it like onnxruntime==1.21.0."
        ) from None


def _fingerprint(path: Path) -> str:
    files = [path] if path.is_file() else []
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(f for f in folders if f not in _NOT_SOURCE and "." not in f)
        files += [Path(folder, name) for name in sorted(names)]
    stamps = [(str(file), file.lstat().st_size, file.lstat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()
