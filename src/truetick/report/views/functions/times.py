"""Which functions hold a profile's time."""

from collections.abc import Iterable, Iterator

from truetick.quantities import counted
from truetick.report.blocks import Bar, Block, Findings, Report, Table
from truetick.report.charts import FlameGraph
from truetick.report.numbers import Cell, Number, Scale
from truetick.report.views.common.shorthand import GAP, headline, next_step, notes, on_page
from truetick.report.views.common.wording import context_line, input_lines
from truetick.results.functions import FunctionTime, SampledRun, brief_name, is_address_range
from truetick.results.profile import Profile

#: In a terminal: beside operators, and on their own.
_FEW, _MANY = 6, 12
#: With fewer samples than this, a share is not known to within five points.
_FEWEST_SAMPLES = 400
_SLIGHT = 0.005
_NOTICEABLE = 1.25


def functions_alone(result: Profile, run: SampledRun) -> Report:
    """The whole report, for a workload that has no operators."""
    summary, subject = result.summary, result.subject
    scale = Scale(run.total, "ns")
    top = (summary.functions or [])[:1]
    places = [(f"in {brief_name(row.name)} ({row.module})", row.time) for row in top]
    places += [
        ("system time", run.system),
        ("waiting", run.waiting),
        ("in code that was not sampled", run.unsampled),
    ]
    place, time = max(places, key=lambda entry: entry[1])
    latency = scale.alone(summary.latency or run.total)
    takes = f"{subject.label} takes {latency} per run (median, without sampling)"
    whole = "the time of all threads" if run.overlap > 0.02 * run.total else "the sampled time"
    blocks = [
        headline(f"{takes}; {_share(time, run)} of {whole} is {place}."),
        *notes([context_line(subject)]),
        *function_blocks(result),
        *notes([*subject.notes, *input_lines(subject)]),
        next_step("change the largest functions, then test the change with truetick compare."),
        Findings(result.findings),
    ]
    return Report(blocks, result.findings)


def function_blocks(result: Profile) -> Iterator[Block]:
    summary, samples = result.summary, result.samples
    if not summary.sampling:
        return
    functions, run = summary.functions or [], summary.sampling

    def pictured() -> Iterator[Block]:
        from truetick.analysis.functions.flame import flame_of  # It needs numpy, which is slow to import.

        yield from [FlameGraph(flame_of(samples), is_differential=False)] if samples else ()
        yield _table(functions, run, len(functions))

    visible = sum(function.time >= _SLIGHT * (run.total + run.overlap) for function in functions)
    yield on_page(pictured, [GAP, _table(functions, run, min(visible, _FEW if summary.operators else _MANY))])
    yield from (
        GAP,
        *notes([_how_sampled(run, summary.latency), range_note(f.name for f in functions[:visible])]),
    )


def _table(functions: list[FunctionTime], run: SampledRun, most: int) -> Table:
    scale, shown, rest = Scale(run.total, "ns", digits=3), functions[:most], functions[most:]
    others = [
        (counted(len(rest), "other function"), sum(function.time for function in rest)),
        ("not sampled", run.unsampled),
        ("system time", run.system),
        ("waiting", run.waiting),
    ]
    named = brief_name if rest else str
    entries = [(named(f.name), f.time, f.module, f.within or "", f.executes or "") for f in shown]
    entries += [
        (name, time, "", "", "") for name, time in others if time or name in ("system time", "waiting")
    ]
    rows: list[list[Cell]] = [
        [name, scale.cell(time), _share(time, run), *more] for name, time, *more in entries
    ]
    closing = [("minus overlap of threads", -run.overlap)] * (run.overlap > 0.005 * run.total)
    rows += [
        [name, scale.cell(time), "", "", "", ""] for name, time in (*closing, ("sampled run", run.total))
    ]
    longest = max(entry[1] for entry in entries) or 1
    marks = [Bar(0, entry[1] / longest, "time" if entry[2] else "idle") for entry in entries]
    return Table(
        ["function", scale.name, "share", "module", "within", "executes"],
        rows,
        "lrrlll",
        dim_from=len(shown),
        optional=["executes", "within"],
        title="By function",
        marks=[*marks, *[None] * (len(rows) - len(marks))],
        searchable=True,
        paged=True,
    ).without_empty_columns()


def _share(time: float, run: SampledRun) -> Number:
    return Number(time / (run.total + run.overlap or 1), "{:.0%}".format)


def range_note(names: Iterable[str]) -> str:
    is_needed = any(map(is_address_range, names))
    return "A range of addresses is a native function that has no symbol." * is_needed


def _how_sampled(run: SampledRun, latency: float | None) -> str:
    source = f"from {counted(run.samples, 'sample')}" if run.samples else "from the system's counters"
    text = f"The functions' table shows self time: the mean of {counted(run.runs, 'run')}, {source}."
    if 0 < run.samples < _FEWEST_SAMPLES:
        text += " With so few samples, shares are rough."
    if latency and not 1 / _NOTICEABLE < run.total / latency < _NOTICEABLE:
        text += f" Sampled runs took {run.total / latency:.1f}x the median, so go by the shares."
        text += " They leave out waits for a busy core." * (run.total < latency)
    return text
