"""The counters that OpenVINO's benchmark_app reports, in milliseconds."""

import re

from truetick.importers.hints import Hints
from truetick.importers.numerals import floats, split_cells, unit_in
from truetick.importers.recorded import Recorded, damaged
from truetick.importers.rows import Row, from_rows
from truetick.importers.source import Source
from truetick.results.document import Finding
from truetick.results.quantities import NS_IN, counted
from truetick.results.trace import Operator

_WHAT = "OpenVINO's counters"
_HEADING = re.compile(r'(?i)layerName"?\s*?([;,\t])\s*"?execStatus')


def read(source: Source, hints: Hints) -> list[Recorded]:
    lines = source.lines
    starts = [(index, match[1]) for index, line in enumerate(lines) if (match := _HEADING.search(line))]
    if not starts:
        raise damaged(source.name, _WHAT, "its headings are broken")
    first, delimiter = starts[0]
    headings = [heading.lower() for heading in split_cells(lines[first], delimiter)]
    wanted = ("layername", "execstatus", "layertype", "exectype", "realtime")
    columns = [next((i for i, h in enumerate(headings) if h.startswith(word)), -1) for word in wanted]
    if -1 in columns:
        raise damaged(source.name, _WHAT, "a column is missing")
    records, total = [], None
    for line in lines[first + 1 :]:
        cells = split_cells(line, delimiter)
        if not any(cells) or _HEADING.search(line):
            continue
        if len(cells) <= max(columns):
            raise damaged(source.name, _WHAT, f"the row {line[:40]!r} is not whole")
        # Names are written as they are, so one may hold the delimiter.
        surplus = max(0, len(cells) - len(headings) - (not cells[-1] and bool(headings[-1])))
        cells[: surplus + 1] = [delimiter.join(cells[: surplus + 1])]
        record = [cells[column] for column in columns]
        if record[0].lower() == "total" and not record[1]:
            total = record[4]
            break
        records.append(record)
    texts = [record[4] for record in records] + ([total] if total else [])
    size = NS_IN.get(unit_in(headings[columns[4]]) or "", NS_IN["ms"])
    times = [size * number for number in floats(texts, source.name, _decimal_mark(texts))]
    rows = [
        Row(Operator(name=name, type=kind, kernel=kernel), time)
        for (name, status, kind, kernel, _), time in zip(records, times, strict=False)
        if time or "EXECUTED" in status.upper()
    ]
    if not rows:
        raise damaged(source.name, _WHAT, "no layer in it ran")
    found = from_rows(rows, stated_sum=times[-1] if total else None, rounding=size / 2000)
    if len(rows) < len(records):
        found.trace.skipped["of layers that were fused away or not run"] = len(records) - len(rows)
    if total is None:
        message = "The table has no Total row, so it is cut off and layers may be missing. Copy all of it."
        found.findings.append(Finding("truncated-trace", "warning", message))
    elif starts[1:]:
        found.notes.append(f"Left out: the counters of {counted(len(starts) - 1, 'more request')}.")
    found.tool = "OpenVINO counters"
    found.notes.append("On a CPU these counters are means over every inference so far, warm-up included.")
    return [found]


def _decimal_mark(texts: list[str]) -> str | None:
    """The tool never separates thousands, so a lone comma is a spreadsheet's decimal mark."""
    return None if any("." in text for text in texts) else ","
