"""The table of torch.profiler's key_averages(). Rows are sums over the whole profile, each with its unit."""

import re
from typing import NamedTuple

from truetick.importers.chrome_trace import short_kernel_name
from truetick.importers.common.hints import Hints
from truetick.importers.common.records import Operators, Recorded, damaged, several
from truetick.importers.common.rows import Row, from_rows
from truetick.importers.common.source import Source
from truetick.quantities import NS_IN, counted, format_time
from truetick.results.trace import Operator

_WHAT = "torch.profiler's table"
_TIME = re.compile(r"(\d{1,15}\.\d{1,9})([mun]?s)")
_SHARE = re.compile(r"[\d.]+%|NaN")
_TOTAL = re.compile(r"(?m)^(?:Self )?(\w+) time total: (\S+)$")
_CALLS = ("# of Calls", "Number of Calls")
_STEP = "ProfilerStep"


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
    root = _root(averages, total_of["CPU"])
    on_host = [row for row in averages if row.times["CPU total"] or row.times["Self CPU"]]
    found = [_profile(on_host, "CPU", total_of.pop("CPU"), root)]
    for device, total in total_of.items():
        # An operator repeats the time of its kernels, and a label has a row on each side.
        hosts = {row.name for row in on_host}
        timed = [row for row in averages if row.times.get(f"Self {device}")]
        kernels = [row for row in timed if row.name not in hosts and not row.name.startswith(_STEP)]
        # A label whose row on the host was cut can only be told by its size.
        kernels = [row for row in kernels if row.times[f"Self {device}"] <= 1.001 * total]
        if total and timed:
            found[0].aside = True
            found.insert(
                0, _profile(kernels or [row for row in timed if row in on_host], device, total, root)
            )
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
                raise damaged(name, _WHAT, f"the row of {cells[0][:60]!r} is not whole")
            times = {key: _ns(row[key], name) for key in row if re.fullmatch(r"Self \w+|CPU total", key)}
            averages.append(_Average(" ".join(cells[:first]), int(calls), times))
    return averages


def _root(averages: list[_Average], total: float) -> _Average | None:
    """The row whose calls are the runs: the steps, or a label around most of the work."""
    on_host = [row for row in averages if row.calls and row.times["CPU total"]]
    labels = [row for row in on_host if not re.search(r"::|^(?:cu|hip|xpu)", row.name)]
    if steps := [row for row in labels if row.name.startswith(_STEP)]:
        return steps[0]._replace(calls=sum(row.calls for row in steps))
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
        rows.append(Row(operator, average.times[f"Self {device}"] / runs))
    # Each figure has three decimals in its own unit, so it is off by up to a part in 2,000.
    rest = total / runs - sum(row.time for row in rows)
    if rest > total / runs / 1000:
        rows.append(Row(Operator(name="rows that the table leaves out", type="not listed"), rest))
    found = from_rows(rows, total / runs, total / runs, count=root and runs, tool="torch.profiler table")
    whole = f"The table's own {device} time is {format_time(total, digits=5)}"
    found.label = device
    found.notes.append(
        f"{whole}, over {counted(runs, 'run')}: one for each call of {root.name}."
        if root
        else f"{whole}. It marks no runs, so all of it is one. Put record_function around each to have means."
    )
    return found


def _ns(text: str, name: str) -> float:
    if not (match := _TIME.fullmatch(text)):
        raise damaged(name, _WHAT, f"it has {text[:40]!r} where a time belongs")
    return float(match[1]) * NS_IN[match[2]]
