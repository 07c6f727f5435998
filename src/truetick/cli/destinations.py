"""Settles where each form of a result will go, before any time is spent on measuring it."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from truetick.errors import UsageError
from truetick.results.atomic import check_writable

if TYPE_CHECKING:
    from truetick.results.document import Format

#: The result itself is written first, as the others can be drawn from it.
FLAGS: dict["Format", str] = {
    "json": "-o",
    "markdown": "--markdown",
    "csv": "--csv",
    "trace": "--trace",
    "speedscope": "--speedscope",
    "collapsed": "--collapsed",
    "html": "--html",
    "junit": "--junit",
    "bencher": "--bencher",
    "github_benchmark": "--github-benchmark",
}
_STDOUT = "-"


def destinations(
    paths: dict["Format", str | None], as_json: bool, arguments: Iterable[object]
) -> tuple[dict["Format", str], "Format | None"]:
    """The files to write, and the format that is printed in the table's place."""
    printed: dict[str, Format] = {"--json": "json"} if as_json else {}
    printed |= {f"{FLAGS[format]} {_STDOUT}": format for format, path in paths.items() if path == _STDOUT}
    if len(printed) > 1:
        raise UsageError(f"{' and '.join(printed)} would share standard output. Give all but one a file.")
    files = {format: path for format, path in paths.items() if path is not None and path != _STDOUT}
    read = {os.path.realpath(name) for name in _file_names(arguments)} if files else set()
    written: dict[str, str] = {}
    for format, path in files.items():
        flag, real = FLAGS[format], os.path.realpath(path)
        _check_name(format, path)
        if real in read:
            raise UsageError(f"{flag} {path} would overwrite an input file. Choose another name.")
        if real in written and real != os.devnull:
            raise UsageError(f"{written[real]} and {flag} both name {path}. Give each a file of its own.")
        written[real] = flag
    return files, next(iter(printed.values()), None)


def _check_name(format: "Format", path: str) -> None:
    from truetick.results.document import format_of

    flag = FLAGS[format]
    if not path or path.startswith("--"):
        raise UsageError(f"{flag} needs a file name, and was given {path!r}.")
    if format == "json" and (meant := format_of(Path(path))) != "json":
        raise UsageError(
            f"-o saves JSON, but {path} has another format's extension. Use {FLAGS[meant]} {path}."
        )
    check_writable(Path(path))


def _file_names(arguments: Iterable[object]) -> Iterator[str]:
    """The files that the other arguments name: alone, as FILE.py:FUNCTION or as NAME=FILE."""
    for argument in arguments:
        if isinstance(argument, tuple | list):
            yield from _file_names(argument)
        elif isinstance(argument, str | os.PathLike):
            text = str(argument)
            yield from filter(
                os.path.isfile,
                (text, text.rpartition(":")[0], text.partition("::")[0], text.partition("=")[2]),
            )
