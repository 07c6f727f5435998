"""What every result has: a format version, findings, and a way to be saved."""

import os
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from truetick.results.atomic import write_atomically

FORMAT_VERSION = 1


class Finding(Struct, frozen=True, omit_defaults=True):
    """Something that the reader should know: evidence in numbers, the likely cause and the next step."""

    code: str
    severity: Literal["info", "warning", "error"]
    message: str
    #: The workload or side that it concerns, in a result with several.
    about: str | None = None


class Failure(Struct, frozen=True):
    """A workload that could not be measured, in a result that holds others."""

    workload: str
    message: str


class Document(Struct, kw_only=True, tag_field="kind"):
    format: Literal["truetick"] = "truetick"
    version: int = FORMAT_VERSION
    findings: list[Finding] = []
    #: Cut short by Ctrl-C.
    interrupted: bool = False
    #: UTC, ISO 8601.
    created: str | None = None
    #: The release of truetick that measured it.
    truetick: str | None = None

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result as JSON. The file appears whole or not at all."""
        write_atomically(Path(path), msgspec.json.encode(self) + b"\n")

    def __repr__(self) -> str:
        # The raw readings would fill a notebook.
        return f"<truetick {self.kind}: {getattr(self, 'summary', '')!r:.400}; see truetick.show()>"
