"""What every result has: a format version, findings, and a way to be saved."""

import os
from datetime import UTC, datetime
from pathlib import Path
from pkgutil import resolve_name
from typing import Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType, field

from truetick import __version__
from truetick.results.atomic import write_atomically

FORMAT_VERSION = 1

Format = Literal[
    "json",
    "html",
    "markdown",
    "csv",
    "trace",
    "speedscope",
    "collapsed",
    "junit",
    "bencher",
    "github_benchmark",
]
_FORMATS_BY_SUFFIX: dict[str, Format] = {".html": "html", ".htm": "html", ".md": "markdown", ".csv": "csv"}


def format_of(path: Path) -> Format:
    return _FORMATS_BY_SUFFIX.get(path.suffix.lower(), "json")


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
    created: str | None = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    #: The release of truetick that made it.
    truetick: str | None = __version__
    #: The command line that made it, quoted for a shell and without secrets.
    command: str | UnsetType = UNSET

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def mark_partial(self, failure: str) -> None:
        message = f"This result has only what was measured before a failure. {failure}"
        self.findings.insert(0, Finding("workload-failed", "error", message))

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    # These two look their views up when they are called, as views import records and not the reverse.
    def save(self, path: str | os.PathLike[str], format: Format | None = None) -> None:
        """Write the result, whole or not at all. Only "json" can be loaded again.

        Without `format`, a name that ends in .html, .md or .csv gets that, and any other gets JSON.
        """
        render = resolve_name("truetick.report.formats:render")
        write_atomically(Path(path), render(self, format or format_of(Path(path))))

    def _repr_html_(self) -> str:
        return str(resolve_name("truetick.report.render.html.page:as_frame")(self))

    def __repr__(self) -> str:
        # The raw readings would fill a notebook.
        return f"<truetick {self.kind}: {getattr(self, 'summary', '')!r:.400}; see truetick.show()>"
