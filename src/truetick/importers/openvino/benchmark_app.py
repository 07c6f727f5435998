"""The counters that OpenVINO's benchmark_app reports, in milliseconds."""

from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import ungrouped_floats, unit_in
from truetick.importers.common.records import Recorded, damaged
from truetick.importers.common.rows import Row, from_rows
from truetick.importers.common.source import Source
from truetick.importers.common.tables import find_table, layout_of, whole_rows
from truetick.quantities import NS_IN, counted
from truetick.results.trace import Operator

#: OpenVINO says NOT_RUN of all three alike.
NOT_TIMED = "of layers that were fused away, were not run or took under 1 us"
_WHAT = "OpenVINO's counters"
_COLUMNS = ("layername", "execstatus", "layertype", "exectype", "realtime")


def read(source: Source, hints: Hints) -> list[Recorded]:
    layout, lines = find_table(source.lines, _COLUMNS, source.name, _WHAT)
    records, total = [], None
    for record in whole_rows(layout, lines, source.name, _WHAT):
        if record[0].lower() == "total" and not record[1]:
            total = record[4]
            break
        records.append(record)
    texts = [record[4] for record in records] + ([] if total is None else [total])
    size = NS_IN.get(unit_in(layout.headings[layout.places[4]]) or "", NS_IN["ms"])
    times = [size * number for number in ungrouped_floats(texts, source.name)]
    rows = [
        Row(Operator(name=name, type=kind, kernel=kernel), time)
        for (name, status, kind, kernel, _), time in zip(records, times, strict=False)
        if time or "EXECUTED" in status.upper()
    ]
    if not rows:
        raise damaged(source.name, _WHAT, "no layer in it ran")
    stated_sum, skipped = times[-1] if total else None, {NOT_TIMED: len(records) - len(rows)}
    found = from_rows(rows, None, stated_sum, rounding=size / 2000, tool="OpenVINO counters", skipped=skipped)
    if total is None:
        message = "The table has no Total row, so it is cut off and layers may be missing. Copy all of it."
        found.warn("truncated-trace", message)
    elif others := sum(1 for line in lines if layout_of(line, _COLUMNS)):
        found.notes.append(f"Left out: the counters of {counted(others, 'more request')}.")
    found.notes.append("On a CPU these counters are means over every inference so far, warm-up included.")
    return [found]
