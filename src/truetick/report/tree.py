"""Folds names such as /encoder/layer.3/attention/MatMul into a tree of times."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

#: Runtimes often drop the path of an operator that they fused, so it cannot be put in its layer.
NO_PATH = "no layer in the name"
NO_MODULE = "in no submodule"
_INDEX = re.compile(r"(?<![^._])\d+$")
_DEEPEST = 6
#: The levels of the tree by layer, where no level is numbered.
_PLAIN_DEPTH = 3

Path = tuple[str, ...]
_wanted = ContextVar("tree", default=False)


class Branch(NamedTuple):
    depth: int
    name: str
    operators: int
    time: float
    #: The names of the branches that it is in.
    within: Path = ()


@contextmanager
def as_tree() -> Iterator[None]:
    """For `--tree`. It is no part of the result, and holds for every form in which that is written."""
    token = _wanted.set(True)
    try:
        yield
    finally:
        _wanted.reset(token)


def wants_tree() -> bool:
    return _wanted.get()


def path_of(name: str) -> Path:
    """The layers that an operator is in. An index stays with its name, as in layer.3."""
    parts = name.split("/") if "/" in name else re.split(r"\.(?!\d)", name)
    return tuple(filter(None, parts))[:-1][:_DEEPEST]


def module_path(module: str | None) -> Path:
    return tuple(module.split(".")) if module else ()


def by_layer(path: Path) -> Path:
    """Down to the blocks of the first numbered layer."""
    return path[: next((at + 2 for at, part in enumerate(path) if _INDEX.search(part)), _PLAIN_DEPTH)]


def by_block(path: Path) -> Path:
    """Without the numbers, so that the same block of every layer adds up."""
    return tuple(_INDEX.sub("*", part) for part in path)


def branches(
    times: Iterable[tuple[Path, float]], least: float, joint: str = "/", within: Path = ()
) -> Iterator[Branch]:
    """Largest first, each before its own. Those under `least` are summed, so that every level adds up."""
    groups: dict[Path, list[tuple[Path, float]]] = {}
    for path, time in times:
        groups.setdefault(path[:1], []).append((path[1:], time))
    rest = groups.pop((), [])
    depth, is_split = len(within), not within
    for (name,), members in sorted(groups.items(), key=lambda group: -_total(group[1])):
        if _total(members) < least:
            rest += members
            continue
        # A level with one branch would only repeat its figures.
        while members[0][0] and all(path[:1] == members[0][0][:1] for path, _ in members):
            name, members = f"{name}{joint}{members[0][0][0]}", [(path[1:], time) for path, time in members]
        is_split = True
        yield Branch(depth, name, len(members), _total(members), within)
        yield from branches(members, least, joint, (*within, name))
    if rest and is_split:
        yield Branch(depth, "other operators", len(rest), _total(rest))


def _total(members: Sequence[tuple[Path, float]]) -> float:
    return sum(time for _, time in members)
