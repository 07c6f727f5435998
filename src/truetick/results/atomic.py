"""Writes a file so that no reader ever sees half of it."""

import os
from pathlib import Path

from truetick.errors import UsageError


def write_atomically(path: Path, content: bytes) -> None:
    try:
        if path.exists() and not path.is_file():
            # A pipe or /dev/stdout must be written to, not replaced.
            path.write_bytes(content)
        else:
            _replace(path.resolve(), content)
    except OSError as error:
        raise _unwritten(path, error) from error


def create(path: Path, content: bytes) -> None:
    """Never replaces a file, even one that appeared a moment ago."""
    try:
        path.touch(exist_ok=False)
        try:
            _replace(path, content)
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        raise _unwritten(path, error) from error


def check_writable(path: Path) -> None:
    """Refuse a path now, rather than after minutes of measuring."""
    folder = path.resolve().parent
    if path.is_dir():
        raise UsageError(f"Cannot write {path}: it is a folder. Give a file name.")
    if path.exists() and not path.is_file():
        return
    if not folder.is_dir():
        raise UsageError(f"Cannot write {path}: the folder {folder} does not exist. Create it first.")
    if not os.access(folder, os.W_OK):
        raise UsageError(f"Cannot write {path}: no permission for {folder}. Choose another path.")


def _unwritten(path: Path, error: OSError) -> UsageError:
    return UsageError(f"Cannot write {path}: {error.strerror}. Choose another path.")


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".truetick-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
