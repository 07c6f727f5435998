"""The verbs that work on files: saved results, and other tools' profiles and times."""

import os

from truetick.importers.common.hints import parse_hints
from truetick.importers.detect import read_file
from truetick.results.document import Document
from truetick.results.file import Result


def load(
    path: str | os.PathLike[str],
    *,
    unit: str | None = None,
    tick_rate: float | str | None = None,
    etrecord: str | os.PathLike[str] | None = None,
    pick: str | None = None,
    rows: str | None = None,
) -> Result:
    """Read a saved result, another tool's profile or log, or a list of times. "-" is standard input.

    `unit` ("ms") or `tick_rate` ("80MHz") is for a file that does not say what its numbers are.
    `etrecord` names the source layers of an ExecuTorch ETDump. `pick` names one of several benchmarks,
    columns or kinds of time. `rows` says what a plain table's are: "runs", "operators" or "benchmarks".
    """
    record = None if etrecord is None else os.fspath(etrecord)
    return read_file(path, parse_hints(unit, tick_rate, record, pick, rows))


def show(result: Document | str | os.PathLike[str]) -> None:
    """Print a result, or the file at a path, as the command does."""
    from truetick.report.render.terminal import print_result

    print_result(result if isinstance(result, Document) else load(result))
