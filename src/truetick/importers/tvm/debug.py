"""The table that TVM's debug executor prints, in microseconds."""

import re

from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import NUMBER, floats
from truetick.importers.common.records import Recorded, damaged, several
from truetick.importers.common.rows import Row, from_rows, totals_disagree
from truetick.importers.common.source import Source
from truetick.importers.tvm.report import kernel_type
from truetick.results.trace import Operator

_HEADING = re.compile(r"Node Name\s+Ops\s+Time\(us\)")


def read(source: Source, hints: Hints) -> list[Recorded]:
    _, *tables = _HEADING.split(source.text)
    if tables[1:]:
        raise several(source.name, f"{len(tables)} tables")
    heading, *lines = tables[0].split("\n")
    has_shares = "Time(%)" in heading
    rows: list[Row] = []
    total, percent, repeats, outputs_left = None, 0.0, 0, 0
    for line in lines:
        cells = re.split(r"\s{2,}|\t", line.strip())
        if not line.strip() or line.startswith("---"):
            continue
        if len(cells) < 4 or not re.fullmatch(NUMBER, cells[2]):
            break
        time = 1000 * floats([cells[2]], source.name, ".")[0]
        if cells[0] == "Total_time":
            total = time
            break
        shape = re.search(r"\(([\d, ]{0,200})\)\s+\d+\s+(\d{1,4})\b", line)
        # A node is listed once for each of its outputs, with its whole time.
        if outputs_left and (rows[-1].operator.name, rows[-1].time) == (cells[0], time):
            repeats, outputs_left = repeats + 1, outputs_left - 1
            continue
        outputs_left = max(0, int(shape[2]) - 1) if shape else 0
        sizes = [[int(size) for size in re.findall(r"\d{1,15}", shape[1])]] if shape else []
        kernel = cells[1] if cells[1] != cells[0] else None
        operator = Operator(name=cells[0], type=kernel_type(cells[1]), kernel=kernel, output_shapes=sizes)
        rows.append(Row(operator, time))
        percent += floats([cells[3]], source.name, ".")[0] if has_shares else 0
    if not rows:
        raise damaged(source.name, "the table of TVM's debug executor", "it has no rows")
    skipped = {"that repeat a node for its other outputs": repeats}
    found = from_rows(rows, stated_sum=total, rounding=5, tool="TVM debug executor", skipped=skipped)
    summed = found.trace.runs[0].end
    if total is None and 0.001 < percent < 1e9 and abs(percent - 100) > 0.5 + len(rows) / 200:
        found.findings.append(totals_disagree(summed, summed * 100 / percent))
    return [found]
