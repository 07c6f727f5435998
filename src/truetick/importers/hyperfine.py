"""hyperfine's exports, in seconds: JSON with the time of each run, and CSV with a summary."""

import re
from decimal import Decimal
from itertools import filterfalse

import msgspec

from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import ungrouped_floats
from truetick.importers.common.records import Recorded, Statistics, Times, damaged, too_new
from truetick.importers.common.source import Source
from truetick.importers.common.stated import stated
from truetick.importers.common.tables import find_table, whole_rows
from truetick.quantities import counted

_WHAT = "hyperfine's export"
_TOTAL = re.compile(r"(?i)(?:grand )?(?:totals?|sum|mean|average):?")


class _HyperfineCommand(msgspec.Struct):
    command: str
    times: list[float]
    exit_codes: list[int | None] = []
    #: Means of a run.
    user: float | None = None
    system: float | None = None


class _Export(msgspec.Struct):
    results: list[_HyperfineCommand]


def read(source: Source, hints: Hints) -> list[Recorded]:
    if re.search(r'"schema_version"\s*:\s*(?!1\b)\d', source.text):
        raise too_new(source.name, "from a newer hyperfine")
    commands = source.parse_json(_Export, _WHAT).results
    if not commands:
        raise damaged(source.name, _WHAT, "it has no results")
    found: list[Recorded] = []
    for command in commands:
        values = [Decimal(repr(seconds)).scaleb(9) for seconds in command.times]
        failed = sum(code != 0 for code in command.exit_codes)
        times = Times(tool="hyperfine", label=command.command, values=values)
        if command.user is not None and command.system is not None:
            times.metrics = [stated("cpu", command.user + command.system, "s")]
        if failed:
            message = (
                f"The command failed in {counted(failed, 'run')} of {len(values):,}, whose times are "
                "included. A run that fails often ends early: fix the command, and record again."
            )
            times.warn("mixed-runs", message)
        found.append(times)
    return found


def read_csv(source: Source, hints: Hints) -> list[Recorded]:
    layout, lines = find_table(source.lines, ("command", "mean", "median", "min", "max"), source.name, _WHAT)
    if not lines:
        raise damaged(source.name, _WHAT, "it has no results")
    found: list[Recorded] = []
    # The tool writes no total, but people add one. A command may have such a name too, so that is said.
    added = [line for line in lines[1:] if _TOTAL.fullmatch((layout.cells(line) or [""])[0])]
    notes = [f"Left out: {counted(len(added), 'row')} of totals, such as {added[0][:30]!r}."] if added else []
    lines[1:] = filterfalse(set(added).__contains__, lines[1:])
    for command, *cells in whole_rows(layout, lines, source.name, _WHAT):
        mean, median, low, high = (1e9 * seconds for seconds in ungrouped_floats(cells, source.name))
        found.append(Statistics(mean, median, low, high, tool="hyperfine", label=command, notes=list(notes)))
    return found
