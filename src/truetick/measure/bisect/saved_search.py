"""What a bisection has learned so far, kept so that the same command resumes."""

import logging
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct, field

from truetick.analysis.bisect.planner import SegmentEvidence
from truetick.results.atomic import write_atomically
from truetick.results.comparison import Comparison
from truetick.results.outgoing import outgoing
from truetick.results.searches.bisection import Skip

log = logging.getLogger(__name__)

_FORMAT = "truetick-bisect"
#: Raise it whenever `SearchState`, or the meaning of a reading, changes.
_VERSION = 1


class SearchState(Struct):
    """One workload along one line of revisions. Places count from its oldest."""

    evidence: list[SegmentEvidence] = field(default_factory=list)
    skipped: dict[int, Skip] = field(default_factory=dict)
    ends: Comparison | None = None
    #: The ends may not show whether it is the same or faster, and still rule out a slowdown.
    ruled_out: bool = False
    #: By the newer one's place.
    confirmations: dict[int, Comparison] = field(default_factory=dict)

    def reset_undecided(self) -> None:
        """Forgets each outcome that may have come of a time limit, and keeps the readings."""
        self.skipped.clear()
        if self.ends and self.ends.summary.comparisons[0].leading_verdict == "undecided":
            self.ends = None
        for evidence in self.evidence:
            evidence.exhausted = False
            if evidence.verdict == "undecided" or evidence.span[1] - evidence.span[0] > 1:
                evidence.verdict = None


class _SavedHeader(Struct):
    format: str
    version: int


class _SavedFile(_SavedHeader):
    #: The time limits that it was gathered under.
    limits: list[float | None]
    trails: dict[str, SearchState]


class SavedSearch:
    """Without a folder, it keeps nothing."""

    def __init__(
        self, folder: Path | None = None, restart: bool = False, limits: Sequence[float | None] = ()
    ) -> None:
        self._folder = folder
        saved = None if folder is None or restart else _read(folder / "state.json")
        self._state = _SavedFile(_FORMAT, _VERSION, list(limits), saved.trails if saved else {})
        if saved and saved.trails:
            log.info("Resuming the interrupted search (add --restart to start over)")
        for state in saved.trails.values() if saved and saved.limits != self._state.limits else ():
            state.reset_undecided()

    def state_of(self, key: str) -> SearchState:
        return self._state.trails.setdefault(outgoing(key), SearchState())

    def save(self) -> None:
        if self._folder:
            write_atomically(self._folder / "state.json", msgspec.json.encode(outgoing(self._state)))

    def keep_log(self, name: str, text: str) -> str | None:
        if self._folder is None:
            return None
        path = self._folder / f"{name}.log"
        write_atomically(path, outgoing(text).encode() + b"\n")
        return str(path)

    def forget(self) -> None:
        """The logs stay."""
        self._state.trails.clear()
        if self._folder:
            (self._folder / "state.json").unlink(missing_ok=True)


def _read(path: Path) -> _SavedFile | None:
    try:
        content = path.read_bytes()
        header = msgspec.json.decode(content, type=_SavedHeader)
        if (header.format, header.version) == (_FORMAT, _VERSION):
            return outgoing(msgspec.json.decode(content, type=_SavedFile))
        reason = f"has format {header.version}, and this truetick reads {_VERSION}"
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError, UnicodeError):
        reason = "is damaged"
    log.info("The saved search %s, so the search starts over. Cached builds are kept", reason)
    return None
