"""Marks the cached folders that a command uses, so that no other removes them.

A hold is a shared lock on a file beside the folder, so it ends even with a command that is killed.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from truetick.worker.system import system

_Holds = tuple[set[Path], ExitStack]
#: Outside a verb, they last as long as the process.
_current: ContextVar[_Holds] = ContextVar("holds", default=(set(), ExitStack()))


@contextmanager
def keeping_builds() -> Iterator[None]:
    """Whatever is held within it is let go at its end."""
    with ExitStack() as stack:
        stack.callback(_current.reset, _current.set((set(), stack)))
        yield


def hold(folder: Path) -> None:
    """Waits for a removal that is under way, so look at the folder only afterwards."""
    held, until = _current.get()
    # A cache that cannot be written still serves what it has.
    with suppress(OSError):
        if folder not in held:
            folder.parent.mkdir(parents=True, exist_ok=True)
            system.lock(_opened(folder, until), until, wait=True, shared=True)
            held.add(folder)
        os.utime(folder)  # Its last use.


@contextmanager
def if_unused(folder: Path) -> Iterator[bool]:
    """Where it gives True, nobody can take a hold until the end."""
    with ExitStack() as until:
        yield system.lock(_opened(folder, until), until, wait=False)


def _opened(folder: Path, until: ExitStack) -> int:
    file = system.open_shared(str(folder.with_suffix(".use")))
    until.callback(os.close, file)
    return file
