"""TVM's BenchmarkResult: its repr, which has each time in seconds, or its printed summary in ms."""

import re

from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import floats
from truetick.importers.common.records import Recorded, Statistics, damaged
from truetick.importers.common.source import Source
from truetick.importers.times.column import Column
from truetick.importers.times.values import times_of

_TOOL = "TVM benchmark"
_RESULTS = re.compile(r"BenchmarkResult\([^\[\]]{0,500}?results=[(\[]((?:[^()\[\]]|\([^()]*\))*+)[)\]]")
_SUMMARY = re.compile(r"(mean \(ms\)(?:[ \t]+\w+ \(ms\)){1,9})\s*\n[#\s]*(.*)")
_NOTE = "Each of TVM's results is the mean of `number` calls, which the file does not state."


def read(source: Source, hints: Hints) -> list[Recorded]:
    found: list[Recorded] = []
    for listed in _RESULTS.findall(source.text):
        cells = [cell.rpartition("(")[2].strip(") \n") for cell in listed.split(",") if cell.strip()]
        found.append(times_of(Column("s", cells, "."), source.name, Hints()))
    for heading, line in [] if found else _SUMMARY.findall(source.text):
        keys, cells = re.findall(r"(\w+) \(ms\)", heading), line.split()
        if len(keys) != len(cells) or not {"mean", "median", "min", "max"} <= set(keys):
            raise damaged(source.name, "TVM's benchmark result", "its row of figures is incomplete")
        ns = {key: 1e6 * ms for key, ms in zip(keys, floats(cells, source.name, "."), strict=True)}
        found.append(Statistics(ns["mean"], ns["median"], ns["min"], ns["max"]))
    if not found:
        raise damaged(source.name, "TVM's benchmark result", "it is cut off")
    for number, recorded in enumerate(found, 1):
        recorded.tool, recorded.label = _TOOL, f"result {number}"
        recorded.notes.append(_NOTE)
    return found
