"""The summary of GPU kernels that `nsys stats` prints, as a table or as CSV. Rows are of a whole capture."""

import re
from itertools import takewhile

from truetick.errors import UsageError
from truetick.importers.chrome_trace import short_kernel_name
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import QUANTITY, floats, unit_in
from truetick.importers.common.records import Recorded, damaged, several
from truetick.importers.common.rows import Row, check_shares, from_rows
from truetick.importers.common.source import Source
from truetick.importers.common.tables import find_table, layout_of, whole_rows
from truetick.quantities import NS_IN
from truetick.results.trace import Operator

_WHAT = "the kernel summary of Nsight Systems"
_COLUMNS = ("name", "time", "totaltime", "instances")
#: The summary of NVTX ranges has the same figures, and ends in Range.
_HEADING = re.compile(r"Time ?\(%\) +(Total Time ?(?:\(\w+\))?) +Instances .* Name")
_NOTE = (
    "The whole capture is one run, as the file does not count them. Kernels that overlapped count in full."
)


def read(source: Source, hints: Hints) -> list[Recorded]:
    name, lines = source.name, source.lines
    tables = [at for at, line in enumerate(lines) if _HEADING.fullmatch(line) or layout_of(line, _COLUMNS)]
    if not tables:
        raise UsageError(
            f"{name} is from Nsight Systems, but has no summary of kernels. Provide the output of `nsys "
            "stats --report cuda_gpu_kern_sum`."
        )
    if tables[1:]:
        raise several(name, f"{len(tables)} summaries of kernels")
    if printed := _HEADING.fullmatch(lines[tables[0]]):
        heading, records = printed[1], _printed(lines[tables[0] + 1 :], name)
    else:
        layout, below = find_table(lines, _COLUMNS, name, _WHAT)
        below = list(takewhile(lambda line: layout.delimiter in line, below))
        heading, records = layout.headings[layout.places[2]], list(whole_rows(layout, below, name, _WHAT))
    # Releases that name no unit print ns.
    unit = unit_in(heading) if "(" in heading else "ns"
    if not records or unit not in NS_IN:
        raise damaged(name, _WHAT, "it has no kernels with a known unit")
    kernels, *columns = zip(*records, strict=True)
    mark = "," if any("," in share for share in columns[0]) else "."
    shares, times, counts = (floats(column, name, mark) for column in columns)
    rows = []
    for kernel, time, count in zip(kernels, times, counts, strict=True):
        short, calls = short_kernel_name(kernel), round(min(max(count, 1), 1e15))
        rows.append(Row(Operator(name=short, type=short, kernel=kernel, calls=calls), time * NS_IN[unit]))
    found = from_rows(rows, tool="Nsight Systems kernels")
    check_shares(found, shares)
    found.notes = [_NOTE]
    return [found]


def _printed(lines: list[str], name: str) -> list[list[str]]:
    records = []
    for line in filter(lambda line: line.strip("- "), lines):
        cells = re.split(r"  +", line)
        if not QUANTITY.fullmatch(cells[0]):
            break
        if len(cells) < 4:
            raise damaged(name, _WHAT, f"the row {line[:40]!r} is incomplete")
        records.append([cells[-1], *cells[:3]])
    return records
