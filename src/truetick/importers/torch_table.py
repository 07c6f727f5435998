"""The table of torch.profiler's key_averages(). Rows are sums over the whole profile, each with its unit."""

import re
from typing import NamedTuple

from truetick.errors import UsageError
from truetick.importers.chrome_trace import short_kernel_name
from truetick.importers.common.hints import Hints
from truetick.importers.common.records import Operators, Recorded, damaged, several
from truetick.importers.common.rows import Row, from_rows
from truetick.importers.common.source import Source
from truetick.quantities import NS_IN, counted, format_time
from truetick.results.trace import Operator

_WHAT = "torch.profiler's table"
_TIME = re.compile(r"(-?\d{1,15}\.\d{1,9})([mun]?s)")
_SHARE = re.compile(r"-?[\d.]+%|NaN")
_TOTAL = re.compile(r"(?m)^(?:Self )?(\w+) time total: (\S+)$")
_CALLS = ("# of Calls", "Number of Calls")
_STEP = "ProfilerStep"
#: Operators, calls of a GPU's runtime and Python's frames. Any other row is the user's label.
_NO_LABEL = re.compile(r"::|^(?:cu|hip|xpu|<)|\.py\(\d")
#: Each figure has three decimals in its own unit, so it is off by up to a part in 2,000.
_ROUNDING = 0.001


class _Average(NamedTuple):
    name: str
    calls: int
    #: In ns, by heading.
    times: dict[str, float]


def read(source: Source, hints: Hints) -> list[Recorded]:
    name, totals = source.name, _TOTAL.findall(source.text)
    if len(totals) > len(dict(totals)):
        raise several(name, "several tables")
    total_of = {device: _ns(text, name) for device, text in totals}
    averages = _averages(source.lines, name)
    if not averages or "CPU" not in total_of:
        raise damaged(name, _WHAT, "it ends before its total")
    lowest = min(averages, key=lambda row: row.times["Self CPU"])
    if lowest.times["Self CPU"] < -_ROUNDING * total_of["CPU"]:
        raise UsageError(
            f"{name} gives {lowest.name[:60]!r} a negative self time, so the other rows are too long. "
            "with_stack=True can cause this. Profile without it."
        )
    root = _root(averages, total_of["CPU"])
    on_host = [row for row in averages if row.times["CPU total"] or row.times["Self CPU"]]
    found = [_profile(on_host, "CPU", total_of.pop("CPU"), root)]
    for device, total in total_of.items():
        # An operator repeats the time of its kernels, and a label has a row on each side.
        hosts = {row.name for row in on_host}
        timed = [row for row in averages if row.times.get(f"Self {device}")]
        kernels = [row for row in timed if row.name not in hosts and not row.name.startswith(_STEP)]
        # A label whose row on the host was cut can only be told by its size.
        kernels = [row for row in kernels if row.times[f"Self {device}"] <= (1 + _ROUNDING) * total]
        if total and timed:
            found[0].aside = True
            rows = kernels or [row for row in timed if row.times["CPU total"]]
            found.insert(0, _profile(rows, device, total, root))
    return [*found]


def _averages(lines: list[str], name: str) -> list[_Average]:
    averages, headings = [], list[str]()
    for line in lines:
        cells = re.split(r"  +", line)
        if cells[0] == "Name" and "Self CPU" in line:
            # Old releases head the own time "Self CPU total".
            headings = [
                re.sub(r"^(Self \w+) total$", r"\1", cell) for cell in cells if cell != "Overload Name"
            ]
        # Lines of a stack trace have no figures.
        elif headings and (first := next((i for i, c in enumerate(cells) if _SHARE.fullmatch(c)), 0)):
            row = dict(zip(headings[1:], cells[first:], strict=False))
            calls = next((row[key] for key in _CALLS if key in row), "")
            if not (calls.isdecimal() and len(calls) < 16 and {"Self CPU", "CPU total"} <= row.keys()):
                raise damaged(name, _WHAT, f"the row of {cells[0][:60]!r} is incomplete")
            times = {key: _ns(row[key], name) for key in row if re.fullmatch(r"Self \w+|CPU total", key)}
            averages.append(_Average(" ".join(cells[:first]), int(calls), times))
    return averages


def _root(averages: list[_Average], total: float) -> _Average | None:
    """The row whose calls are the runs: the steps, or a label around most of the work."""
    on_host = [row for row in averages if row.calls and row.times["CPU total"]]
    labels = [row for row in on_host if not _NO_LABEL.search(row.name)]
    if steps := [row for row in labels if row.name.startswith(_STEP)]:
        # Without key_averages each step has its own row, and row_limit may have dropped some.
        whole = sum(row.times["Self CPU"] for row in averages) >= (1 - _ROUNDING) * total
        return (
            steps[0]._replace(calls=sum(row.calls for row in steps)) if whole or steps[0].calls > 1 else None
        )
    outer = max(labels, key=lambda row: row.times["CPU total"], default=None)
    if outer is None or 2 * outer.times["CPU total"] < total:
        return None
    # A label inside the model is called more often than something around it.
    return None if any(row.calls < outer.calls for row in on_host if "::" in row.name) else outer


def _profile(averages: list[_Average], device: str, total: float, root: _Average | None) -> Operators:
    runs = root.calls if root else 1
    rows = []
    for average in averages:
        name = (
            average.name if device == "CPU" or "aten::" in average.name else short_kernel_name(average.name)
        )
        operator = Operator(name=name, type=name, calls=max(1, round(average.calls / runs)))
        rows.append(Row(operator, max(0, average.times[f"Self {device}"]) / runs))
    rest = total / runs - sum(row.time for row in rows)
    if rest > _ROUNDING * total / runs:
        rows.append(Row(Operator(name="rows that the table leaves out", type="not listed"), rest))
    found = from_rows(rows, total / runs, total / runs, count=root and runs, tool="torch.profiler table")
    whole = f"The table's own {device} time is {format_time(total, digits=5)}"
    found.label = device
    found.notes.append(
        f"{whole}, over {counted(runs, 'run')}: one for each call of {root.name}."
        if root
        else f"{whole}. The table does not count its runs, so this is the time of all of them together. For "
        "the time of one, put record_function around each run, and print key_averages()."
    )
    return found


def _ns(text: str, name: str) -> float:
    if not (match := _TIME.fullmatch(text)):
        raise damaged(name, _WHAT, f"it has {text[:40]!r} where a time belongs")
    return float(match[1]) * NS_IN[match[2]]
