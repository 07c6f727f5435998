"""The line that ncnn prints for each layer when it is built with NCNN_BENCHMARK, in milliseconds."""

import re

from truetick.importers.common.hints import Hints
from truetick.importers.common.records import Recorded, damaged
from truetick.importers.common.rows import Row, from_runs
from truetick.importers.common.source import Source
from truetick.results.trace import Operator

_LAYER = re.compile(r"(\w+) +(\S+) +(\d{1,12}\.\d\d)ms +\|")


def read(source: Source, hints: Hints) -> list[Recorded]:
    rows = []
    for line in source.lines:
        if match := _LAYER.match(line):
            rows.append(Row(Operator(name=match[2], type=match[1]), 1e6 * float(match[3])))
        elif re.search(r"(?i)ms +\||\d\.\d\dms", line):
            raise damaged(source.name, "ncnn's layer times", f"the line {line[:60]!r} is incomplete")
    if not rows:
        raise damaged(source.name, "ncnn's layer times", "none of its lines is complete")
    # A model's layers have unique names, so the first one marks each run.
    names = [row.operator.name for row in rows]
    return [from_runs(rows, [*names, names[0]].index(names[0], 1), source.name, "ncnn layers")]
