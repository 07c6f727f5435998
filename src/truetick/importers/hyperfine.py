"""hyperfine's exports, in seconds: JSON with the time of each run, and CSV with a summary."""

from decimal import Decimal

import msgspec

from truetick.importers.hints import Hints
from truetick.importers.numerals import floats, split_cells
from truetick.importers.recorded import Recorded, Statistics, Times, damaged
from truetick.importers.source import Source
from truetick.results.clock import Clock
from truetick.results.quantities import counted

_WHAT = "hyperfine's export"


class _Command(msgspec.Struct):
    command: str
    times: list[float]
    exit_codes: list[int | None] = []


class _Export(msgspec.Struct):
    results: list[_Command]


def read(source: Source, hints: Hints) -> list[Recorded]:
    try:
        commands = msgspec.json.decode(source.text, type=_Export).results
    except msgspec.DecodeError as error:
        raise damaged(source.name, _WHAT, f"it cannot be read ({error})") from error
    if not commands:
        raise damaged(source.name, _WHAT, "it has no results")
    found: list[Recorded] = []
    for command in commands:
        values = [Decimal(repr(seconds)).scaleb(9) for seconds in command.times]
        failed = sum(code != 0 for code in command.exit_codes)
        notes = (
            [f"The command failed in {counted(failed, 'run')}, whose times are included."] if failed else []
        )
        found.append(
            Times(
                tool="hyperfine", label=command.command, clock=Clock(name="file"), values=values, notes=notes
            )
        )
    return found


def read_csv(source: Source, hints: Hints) -> list[Recorded]:
    lines = source.text[source.text.index("command,mean,") :].split("\n")
    headings, *rows = (split_cells(line, ",") for line in lines if line)
    if not rows or any(len(row) != len(headings) for row in rows) or not {"min", "max"} <= set(headings):
        raise damaged(source.name, _WHAT, "its rows are not whole")
    found: list[Recorded] = []
    for row in rows:
        cells = [row[headings.index(key)] for key in ("mean", "median", "min", "max")]
        mean, median, low, high = (1e9 * seconds for seconds in floats(cells, source.name, "."))
        found.append(
            Statistics(
                tool="hyperfine", label=row[0], mean=mean, median=median, min=low, max=high, count=None
            )
        )
    return found
