"""Notices a varied package that the workload never loads, so that both sides ran the same code."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from truetick.measure.side import LiveProcess, SideState
from truetick.quantities import joined
from truetick.results.document import Finding


class PackageWatch:
    def __init__(self, sides: Sequence[SideState], must_differ: bool) -> None:
        self._sides, self._must_differ = sides, must_differ
        #: By side. A package that it cannot tell of is absent.
        self._loaded: dict[SideState, dict[str, bool]] = {}

    def ask(self, live: LiveProcess, again: bool) -> None:
        """Once a side, and `again` of a process that has lived long enough for a late import."""
        if not all(hasattr(side, "subject") for side in self._sides):
            return
        if (live.side not in self._loaded or (again and self._unused())) and (names := self._differing()):
            self._loaded[live.side] = live.runner.loaded_packages(names)

    def doubt(self) -> str | None:
        """Why nothing at all was compared."""
        old, new = (side.subject for side in self._sides)
        are_alike = old.workload == new.workload and old.environment.python == new.environment.python
        are_alike = are_alike and replace(old.settings, with_=new.settings.with_) == new.settings
        if not (
            self._must_differ
            and are_alike
            and self._unused()
            and all(map(self._is_unused, self._differing()))
        ):
            return None
        return f"The workload never loaded {joined(self._unused())}, so both sides ran the same code."

    def findings(self) -> list[Finding]:
        if not (unused := self._unused()):
            return []
        runtime = self._sides[0].subject.runtime
        advice = (
            f"The model ran on {runtime}." if runtime else "Check that the workload imports what you vary."
        )
        message = (
            f"Neither side loaded {joined(unused)}, so this result says nothing of that change. {advice}"
        )
        return [Finding("not-used", "warning" if self._must_differ else "info", message)]

    def _differing(self) -> list[str]:
        """Installed in other versions, on account of what was asked for."""
        old, new = (side.subject for side in self._sides)
        before, after = old.environment.packages, new.environment.packages
        if old.settings.with_ == new.settings.with_:
            return []
        return [name for name in before | after if before.get(name) != after.get(name)]

    def _unused(self) -> list[str]:
        """Among those that were named, and not merely installed with them."""
        old, new = (side.subject.settings.with_ for side in self._sides)
        named = re.sub(r"[-_.]+", "-", " ".join(set(old) ^ set(new)).lower())
        return [
            name
            for name in self._differing()
            if re.search(rf"(?<![\w-]){re.escape(name.replace('.', '-'))}(?!-?[a-z])", named)
            and self._is_unused(name)
        ]

    def _is_unused(self, name: str) -> bool:
        return all(self._loaded.get(side, {}).get(name) is False for side in self._sides)
