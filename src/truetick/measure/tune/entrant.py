"""One set of settings in a race, with what has been learnt of it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, cast

from msgspec.structs import replace

from truetick.errors import Error, TargetError
from truetick.results.comparison import OutputCheck, Side
from truetick.results.searches.tuning import CandidateStatus, Tuned
from truetick.targets.interfaces import Launcher, Runner


@dataclass(eq=False)
class Entrant:
    label: str
    settings: Tuned
    #: Each match has launchers of its own.
    new_launcher: Callable[[], Launcher]
    #: Its runtime says so. Others are found out when they run.
    changes_precision: bool = False
    #: The change that it adds to `parent`. One that did not help is not tried on top of others.
    step: Hashable = None
    parent: "Entrant | None" = None
    #: Set once it cannot win.
    out: CandidateStatus | None = None
    reason: str | None = None
    outputs: OutputCheck | None = None
    sides: list[Side] = field(default_factory=list)

    @property
    def pooled(self) -> Side:
        """Its processes from every match."""
        clocks = {clock.name: clock for side in self.sides for clock in side.subject.clocks}
        subject = replace(self.sides[-1].subject, clocks=list(clocks.values()))
        return Side(subject=subject, processes=[process for side in self.sides for process in side.processes])

    @contextmanager
    def launcher(self) -> Iterator[Launcher]:
        """Its errors, and those of its runners, become `EntrantFailed` when they leave this."""
        raised: list[Error] = []
        try:
            with closing(cast(Launcher, _Watched(self, raised).new_launcher())) as launcher:
                yield launcher
        except Error as error:
            if error in raised and not isinstance(error, TargetError):
                raise EntrantFailed(self, error) from None
            raise


class EntrantFailed(Exception):
    def __init__(self, entrant: Entrant, error: Error) -> None:
        super().__init__(entrant, error)
        self.entrant, self.error = entrant, error


class _Watched:
    """Notes the errors of a launcher and its runners, as a pairing does not say which side failed."""

    def __init__(self, inner: object, raised: list[Error]) -> None:
        self.inner, self._raised = inner, raised

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.inner, name)
        if not callable(found) or name == "now":
            return found

        def call(*arguments: Any, **keywords: Any) -> Any:
            try:
                returned = found(*(a.inner if isinstance(a, _Watched) else a for a in arguments), **keywords)
            except Error as error:
                self._raised.append(error)
                raise
            return _Watched(returned, self._raised) if isinstance(returned, Launcher | Runner) else returned

        return call
