"""What a bisection has learned so far, kept so that the same command resumes."""

import logging
from pathlib import Path

import msgspec
from msgspec import Struct, field

from truetick.analysis.search import Evidence
from truetick.results.atomic import write_atomically
from truetick.results.bisection import Skip
from truetick.results.comparison import Comparison

log = logging.getLogger(__name__)

_VERSION = 1


class Trail(Struct):
    """One workload along one line of revisions. Places count from its oldest."""

    evidence: list[Evidence] = field(default_factory=list)
    skipped: dict[int, Skip] = field(default_factory=dict)
    ends: Comparison | None = None
    #: By the newer one's place.
    confirmations: dict[int, Comparison] = field(default_factory=dict)


class _State(Struct):
    format: str
    version: int
    trails: dict[str, Trail]


class Journal:
    """Without a folder, it keeps nothing."""

    def __init__(self, folder: Path | None = None, restart: bool = False) -> None:
        self._folder = folder
        self._state = _State("truetick-bisect", _VERSION, {})
        if folder is None or restart or not (folder / "state.json").exists():
            return
        try:
            state = msgspec.json.decode((folder / "state.json").read_bytes(), type=_State)
        except (OSError, msgspec.DecodeError, UnicodeError):
            state = None
        if state and (state.format, state.version) == (self._state.format, _VERSION):
            log.info("Resuming the search that was interrupted (--restart begins it again)")
            self._state = state
        else:
            log.info("The saved search is damaged or from another truetick, so it begins again")

    def trail(self, key: str) -> Trail:
        return self._state.trails.setdefault(key, Trail())

    def save(self) -> None:
        if self._folder:
            write_atomically(self._folder / "state.json", msgspec.json.encode(self._state))

    def keep_log(self, name: str, text: str) -> str | None:
        if self._folder is None:
            return None
        path = self._folder / f"{name}.log"
        write_atomically(path, text.encode(errors="replace") + b"\n")
        return str(path)

    def forget(self) -> None:
        """The logs stay."""
        self._state.trails.clear()
        if self._folder:
            (self._folder / "state.json").unlink(missing_ok=True)
