"""Sends folders of files to a board. Content that it already has does not travel again."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from truetick.errors import UsageError
from truetick.targets.remote.connection import Connection

log = logging.getLogger(__name__)

#: Paths in a tree on the board, and the files here that go there. None is an empty folder.
Tree = Mapping[str, Path | None]

_PART_BYTES = 2**18
_WORTH_A_WORD_BYTES = 5 * 10**6
#: A failure, such as a full disk, is heard of after this much more.
_UNCONFIRMED_BYTES = 2**25
_NEVER_SENT = (".git", ".hg", "__pycache__")

_digests: dict[tuple[int, ...], str] = {}


def ship(connection: Connection, tree: Tree, keep: bool) -> str:
    """The folder on the board. One that it is to `keep` is shared and must not be written to."""
    try:
        digests = {name: path and digest_of(path) for name, path in tree.items()}
        entries = sorted(digests.items())
        name = hashlib.sha256(json.dumps(entries).encode()).hexdigest()[:16] if keep else None
        if name and (kept := connection.ask("find_tree", name=name)[0]["path"]):
            return str(kept)
        files = {digests[relative]: path for relative, path in tree.items() if path}
        _send(connection, {d: files[d] for d in connection.ask("missing", hashes=list(files))[0]["hashes"]})
    except OSError as error:
        raise UsageError(f"Cannot send {error.filename}: {error.strerror}. Check its permissions.") from error
    return str(connection.ask("lay_out", entries=entries, name=name)[0]["path"])


def digest_of(path: Path) -> str:
    status = path.stat()
    stamp = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    # Two quick changes of a small file may leave the same stamp.
    if stamp not in _digests or status.st_size < _PART_BYTES:
        with path.open("rb") as file:
            _digests[stamp] = hashlib.file_digest(file, "sha256").hexdigest()
    return _digests[stamp]


def files_in(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Links are followed, as what they point to is not on the board. Virtual environments stay here."""
    real = folder.resolve()
    if real in above or (above and (folder.name in _NEVER_SENT or (folder / "pyvenv.cfg").exists())):
        return
    for path in sorted(folder.iterdir()) if os.access(folder, os.R_OK) else ():
        if path.is_dir():
            yield from files_in(path, above | {real})
        elif path.is_file():
            yield path


def tree_of(folder: Path, under: str = "") -> Tree:
    return {(under / path.relative_to(folder)).as_posix(): path for path in files_in(folder)}


def _send(connection: Connection, files: Mapping[str, Path]) -> None:
    size = sum(path.stat().st_size for path in files.values())
    if size >= _WORTH_A_WORD_BYTES:
        log.info(
            "Sending %.0f MB to %s (first use only: the target caches the files)",
            size / 1e6,
            connection.target,
        )
    unconfirmed = 0
    for digest, path in files.items():
        with path.open("rb") as file:
            first, last = True, False
            while not last:
                part = file.read(_PART_BYTES)
                last = len(part) < _PART_BYTES
                connection.post("put", [part], hash=digest, first=first, last=last)
                first, unconfirmed = False, unconfirmed + len(part)
                if unconfirmed > _UNCONFIRMED_BYTES:
                    connection.ask("ping")
                    unconfirmed = 0
