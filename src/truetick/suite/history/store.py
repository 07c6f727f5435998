"""The files of a history. Each has one writer and a name of its own, so jobs and git merges never collide."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Raw, Struct

from truetick import __version__
from truetick.errors import UsageError
from truetick.quantities import counted
from truetick.results.atomic import write_atomically
from truetick.results.document import Finding
from truetick.results.suite import StepCause
from truetick.results.values import Array

STORE_VERSION = 1
RATIOS, ACCEPTED = "ratios", "accepted"

CommitId = Annotated[str, Meta(pattern="^[0-9a-f]{40,64}$")]
_Ratio = Annotated[float, Meta(gt=1e-9, lt=1e9)]


class _StoredFile(Struct, kw_only=True):
    format: Literal["truetick-history"] = "truetick-history"
    version: int = STORE_VERSION
    created: str = msgspec.field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="microseconds"))
    truetick: str = __version__


class StoredEntry(Struct, kw_only=True, frozen=True):
    name: str
    #: A hash of its workload and settings, by which a renamed entry is known.
    identity: str
    machine: str
    #: The arguments of `truetick bisect` that measure the same, quoted for a shell.
    arguments: str
    #: The unit of each metric, in the order of its numbers.
    metrics: dict[str, str]
    #: The metrics for which a ratio above one is better.
    higher: list[str] = []


class StoredCauses(Struct, omit_defaults=True):
    operators: list[StepCause] = []
    functions: list[StepCause] = []


class RatiosFile(_StoredFile, kw_only=True):
    """One commit over an older one, as one job measured it. The numbers are in columns, which read fast."""

    commit: CommitId
    base: CommitId
    is_anchor: bool = False
    subject: str = ""
    #: First parents that no earlier file gave, so that the commits can be ordered without the repository.
    parents: dict[CommitId, CommitId]
    #: The names of all the suite's entries at that time, measured or not.
    suite: Raw
    #: A list of `StoredEntry`. It seldom changes, and is parsed only when it does.
    entries: Raw
    ratios: list[_Ratio]
    errors: list[Annotated[float, Meta(ge=0, lt=100)]]
    values: list[float]
    causes: dict[str, StoredCauses] = {}


class AcceptedStep(Struct):
    name: str
    metric: str
    ratio: _Ratio


class AcceptedFile(_StoredFile, kw_only=True):
    commit: CommitId
    reason: str | None = None
    steps: list[AcceptedStep]


@dataclass(frozen=True)
class LoadedRatios:
    """A file of ratios, as it is held in memory."""

    file: RatiosFile
    suite: frozenset[str]
    #: Files with equal entries share this list.
    entries: list[StoredEntry]
    #: Rows of ratios, errors and values.
    numbers: Array

    @classmethod
    def of(cls, file: RatiosFile) -> "LoadedRatios":
        entries, count = _entries_in(bytes(file.entries))
        if {len(file.ratios), len(file.errors), len(file.values)} != {count}:
            raise msgspec.ValidationError("it has not one number for each metric")
        numbers = np.array(
            [np.fromiter(row, float, count) for row in (file.ratios, file.errors, file.values)]
        )
        rest = msgspec.structs.replace(file, suite=Raw(), entries=Raw(), ratios=[], errors=[], values=[])
        return cls(rest, _names_in(bytes(file.suite)), entries, numbers)


@lru_cache(maxsize=256)
def _entries_in(text: bytes) -> tuple[list[StoredEntry], int]:
    entries = msgspec.json.decode(text, type=list[StoredEntry])
    return entries, sum(len(entry.metrics) for entry in entries)


@lru_cache(maxsize=256)
def _names_in(text: bytes) -> frozenset[str]:
    return msgspec.json.decode(text, type=frozenset[str])


_File = TypeVar("_File", bound=_StoredFile)


class _Versioned(Struct):
    version: int = 0


@dataclass
class HistoryStore:
    folder: Path
    #: Oldest first, by when they were made.
    records: list[LoadedRatios] = field(default_factory=list)
    accepted: list[AcceptedFile] = field(default_factory=list)
    _damaged: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> "HistoryStore":
        store = cls(folder)
        for path, file in store._files(f"{RATIOS}/*/*.json", RatiosFile):
            try:
                store.records.append(LoadedRatios.of(file))
            except (msgspec.DecodeError, UnicodeError) as error:
                store._damaged.append(f"{path}: {error}")
        store.records.sort(key=lambda record: record.file.created)
        store.accepted = [file for _, file in store._files(f"{ACCEPTED}/*.json", AcceptedFile)]
        return store

    def findings(self) -> list[Finding]:
        if not self._damaged:
            return []
        message = (
            f"{counted(len(self._damaged), 'file')} of the history could not be read, and so did not count. "
            f"Restore or delete each. The first is {self._damaged[0]}."
        )
        return [Finding("history-damaged", "warning", message)]

    def new_path(self, kind: str, commit: str) -> Path:
        folder = self.folder / kind / (commit[:2] if kind == RATIOS else "")
        return folder / f"{commit[:12]}-{os.urandom(6).hex()}.json"

    def write(self, path: Path, file: _StoredFile) -> None:
        make_folder(path.parent)
        fields = msgspec.structs.asdict(file).items()
        # A field on each line, for whoever reads it in git.
        lines = (b'"%s": %s' % (name.encode(), msgspec.json.encode(value)) for name, value in fields)
        write_atomically(path, b"{\n" + b",\n".join(lines) + b"\n}\n")

    def _files(self, pattern: str, kind: type[_File]) -> Iterator[tuple[Path, _File]]:
        decoder = msgspec.json.Decoder(kind)
        # Hidden files are the system's own, such as the ._ files of macOS.
        for path in sorted((p for p in self.folder.glob(pattern) if not p.name.startswith(".")), key=str):
            try:
                content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
                try:
                    file = decoder.decode(content)
                except msgspec.ValidationError:
                    _refuse_newer(path, msgspec.json.decode(content, type=_Versioned).version)
                    raise
                _refuse_newer(path, file.version)
                yield path, file
            except (OSError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
                self._damaged.append(f"{path}: {error}")


def _refuse_newer(path: Path, version: int) -> None:
    if version > STORE_VERSION:
        raise UsageError(
            f"{path} has history format {version}, and this truetick reads up to {STORE_VERSION}. "
            "Upgrade truetick."
        )


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot make the folder {folder}: {error.strerror}. Choose another.") from None
    if not os.access(folder, os.W_OK):
        raise UsageError(f"There is no permission to write in {folder}. Choose another folder.")
