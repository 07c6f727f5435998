"""The CSV of ExecuTorch's Inspector: a row for each event, as they ended, with its time in each run."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from truetick.analysis.operators.unit_fit import SLACK
from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import floats, unit_in
from truetick.importers.common.records import FILE_CLOCK, Operators, Recorded, damaged, several
from truetick.importers.common.rows import lay_out
from truetick.importers.common.source import Source
from truetick.importers.common.tables import find_table, layout_of, whole_rows
from truetick.importers.executorch.runs import kind_of
from truetick.quantities import NS_IN
from truetick.results.trace import Operator

_WHAT = "the table of ExecuTorch's Inspector"
_COLUMNS = ("eventname", "eventblockname", "raw", "isdelegatedop", "p50")
_RUN = "Method::execute"


class _Listed(NamedTuple):
    name: str
    delegated: bool
    #: In ns, for each run.
    times: list[int]


def read(source: Source, hints: Hints) -> list[Recorded]:
    name = source.name
    if not any(layout_of(line, _COLUMNS) for line in source.lines):
        raise UsageError(
            f"{name} is part of {_WHAT}, whose rows lie inside one another. Provide all of "
            "to_dataframe().to_csv(), or the ETDump."
        )
    layout, lines = find_table(source.lines, _COLUMNS, name, _WHAT)
    unit = unit_in(layout.headings[layout.places[-1]])
    if unit not in NS_IN:
        raise UsageError(
            f"{name} does not give its times in s, ms, us or ns. Open the ETDump instead, with --tick-rate."
        )
    records = list(whole_rows(layout, lines, name, _WHAT))
    blocks = [block for event, block, *_ in records if event == _RUN]
    if not blocks:
        raise damaged(name, _WHAT, f"it has no row {_RUN}")
    if blocks[1:]:
        raise several(name, f"{len(blocks)} methods or kinds of run")
    events = [
        _Listed(event, delegated.lower() == "true", _times(raw, NS_IN[unit], name))
        for event, block, raw, delegated, _ in records
        if block == blocks[0]
    ]
    (whole,) = (event.times for event in events if event.name == _RUN)
    skipped = Counter({"of loading the model": len(records) - len(events)})
    kept = _innermost([event for event in events if event.name != _RUN], skipped)
    in_all = [event for event in kept if len(event.times) == len(whole)]
    skipped["that are not in every run"] = len(kept) - len(in_all)
    runs = [[event.times[run] for event in in_all] for run in range(len(whole))]
    trace = lay_out([_operator(event.name) for event in in_all], runs, FILE_CLOCK)
    start = 0
    for run, length in zip(trace.runs, whole, strict=True):
        if run.end - run.start > SLACK * length:
            raise damaged(name, _WHAT, f"its operators outlast {_RUN}")
        for event in run.events:
            event.start, event.end = (start + min(at - run.start, length) for at in (event.start, event.end))
        run.start, run.end = start, start + length
        start += length
    trace.skipped = dict(+skipped)
    return [Operators(tool="ExecuTorch Inspector", trace=trace)]


def _times(raw: str, size: int, name: str) -> list[int]:
    cells = re.sub(r"np\.\w+\(|[()\[\] ]", "", raw).split(",")
    times = floats(cells, name, ".") if raw.endswith("]") else [-1]
    if not all(0 <= time < 1e9 * (3600 * 24) / size for time in times):
        raise damaged(name, _WHAT, f"the times {raw[:40]!r} are cut off or impossible")
    return [round(time * size) for time in times]


def _innermost(events: list[_Listed], skipped: Counter[str]) -> list[_Listed]:
    """A kernel stands for the call around it, and so do a delegate's operators where they fit in it."""
    kept, inside = [], list[_Listed]()
    for before, event in pairwise([_Listed("", False, []), *events]):
        if event.delegated:
            if reason := kind_of(event.name.encode(), True, 0, 0).left_out:
                skipped[reason] += 1
            else:
                inside.append(event)
        elif event.name == "DELEGATE_CALL":
            fit = inside and sum(sum(each.times) for each in inside) <= sum(event.times)
            kept += inside if fit else [event]
            skipped["that do not fit their delegate call"] += 0 if fit else len(inside)
            inside = []
        elif not (event.name == "OPERATOR_CALL" and before.name.startswith("native_call_")):
            kept.append(event)
    skipped["outside any delegate call"] += len(inside)
    return kept


def _operator(label: str) -> Operator:
    name = label.removeprefix("native_call_")
    return Operator(name=name, type=re.sub(r"\.\w+$| #\d+$", "", name))
