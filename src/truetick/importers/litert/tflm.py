"""What TFLite Micro's profiler prints: Log, LogCsv and LogTicksPerTagCsv, in ticks of an unstated clock."""

import re
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

from truetick.analysis.samples.wraps import format_rate
from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.common.records import Operators, Recorded, damaged
from truetick.importers.common.rows import lay_out, totals_disagree
from truetick.importers.common.source import Source
from truetick.importers.common.tables import Layout, layout_of
from truetick.importers.litert.tflm_runs import doubts_of_one_run, run_length
from truetick.importers.times import plain as plain_times
from truetick.quantities import counted
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.trace import Operator

_PERIOD = 2**32
_LOGGED = re.compile(r"(.{1,200}?) took (-?\d{1,20}) ticks(?: \((\d{1,12}) ms)?")
_GARBLED = re.compile(r" took .{0,30}tic|\d ticks \(")
_COLUMNS = {"events": ("tag", "ticks", "event"), "tags": ("uniquetag", "totalticks")}
_TICKS = re.compile(r"-?(?:\d{1,3}(?:[, ]\d{3}){1,6}|\d{1,20}(?:\.0|(?:\.\d{1,20})?[eE]\+?\d\d?)?)")
_NOT_OPERATORS = {
    "of set-up": re.compile(r"GetModel|tflite::|Initiali[sz]e|AllocateTensors"),
    "that time a whole run": re.compile(r"(?i)It?erations\(|^(?:invoke|inference|total)\b"),
}
_UNREADABLE = "that could not be read"

_LoggedRun = list[tuple[str, int]]


@dataclass
class _LogBlock:
    """Rows that one call of the profiler printed, or several calls with nothing between them."""

    form: str
    rows: _LoggedRun = field(default_factory=list)
    #: Where other lines came between the rows.
    gaps: list[int] = field(default_factory=list)
    total: int | None = None
    #: Its total includes rows that are no operators.
    has_others: bool = False
    layout: Layout | None = None
    #: The number that the next row should have.
    listed: int = 0


def read(source: Source, hints: Hints) -> list[Recorded]:
    clock, skipped = hints.clock("TFLite Micro"), Counter[str]()
    blocks = _blocks(source.lines, skipped, source.name)
    tags_seen = {tag for block in blocks for tag, _ in block.rows}
    # A program's own line, such as "model took 2400 ticks", gives the time of a run.
    if len(blocks) == 1 and len(tags_seen) < 2 and not any(map(str.isupper, tags_seen)):
        return plain_times.read(source, hints)
    findings = _repair(blocks, skipped) + _check_totals(blocks, clock) + _garbled(skipped)
    # The forms repeat one another, so only the most detailed is used.
    form = next((f for f in ("events", "log", "tags") if any(b.form == f and b.rows for b in blocks)), None)
    if form is None:
        raise damaged(source.name, "a TFLite Micro log", "it has no operator's time")
    skipped["that repeat other rows' time"] = sum(len(b.rows) for b in blocks if b.form != form)
    used = [block for block in blocks if block.form == form and block.rows]
    runs = [run for block in used for run in _runs_in(block)]
    shapes = Counter(_tags(run) for run in runs)
    tags = max(shapes, key=lambda shape: (shapes[shape], len(shape)))
    whole = [run for run in runs if _tags(run) == tags]
    operators = [
        Operator(name=tag if form == "tags" else f"{tag} #{n}", type=tag) for n, tag in enumerate(tags)
    ]
    trace = lay_out(operators, [[ticks for _, ticks in run] for run in whole], clock)
    skipped["of runs with other operators, or too few"] = sum(map(len, runs)) - len(tags) * len(whole)
    trace.skipped = dict(+skipped)
    trace.truncated = _tags(runs[-1]) != tags and _tags(runs[-1]) == tags[: len(runs[-1])]
    if form == "tags" and used[-1].total is None and not trace.truncated:
        message = "The table has no total, so it is cut off and operators may be missing. Copy all of it."
        findings.append(Finding("truncated-trace", "warning", message))
    notes = ["The log has no time for a whole run, so the total is the sum of its rows."]
    if len(runs) > len(used):
        notes.append(
            f"The same {len(tags)} operators repeat, which is taken as {counted(len(whole), 'run')}."
        )
    elif form == "log" and len(runs) == 1:
        notes += doubts_of_one_run(tags, used[0].gaps)
    if others := len(runs) - len(whole) - trace.truncated:
        message = (
            f"Left out for having other operators than the rest: {others:,} of {counted(len(runs), 'run')}. "
            "The log holds several models, or lost rows. Keep only the runs that you want."
        )
        findings += [] if skipped[_UNREADABLE] else [Finding("mixed-runs", "warning", message)]
    notes += [] if hints.given else _suggested_rate(source.lines)
    return [Operators(tool="TFLite Micro log", trace=trace, notes=notes, findings=findings, hinted=True)]


def _blocks(lines: list[str], skipped: Counter[str], name: str) -> list[_LogBlock]:
    blocks = [_LogBlock("log")]
    for line in (line.strip() for line in lines if line.strip(',;\t "')):
        block = blocks[-1]
        layouts = {form: layout_of(line, wanted) for form, wanted in _COLUMNS.items()}
        if form := next((form for form in layouts if layouts[form]), None):
            blocks.append(_LogBlock(form, layout=layouts[form]))
            continue
        cells = block.layout.cells(line) if block.layout and block.total is None else None
        if match := _LOGGED.match(line):
            if block.form != "log":
                blocks.append(block := _LogBlock("log"))
            tag, ticks = match[1], int(match[2])
        elif cells and _TICKS.fullmatch(cells[1]) and all(map(_TICKS.fullmatch, cells[2:])):
            tag, ticks = cells[0], _whole(cells[1])
            number = _whole(cells[2]) if cells[2:] else None
            if number == 0 and block.rows:
                blocks.append(block := _LogBlock("events", layout=block.layout))
            if number is not None:
                # Rows are numbered, so one that was lost or garbled leaves a gap.
                skipped[_UNREADABLE] += max(0, number - block.listed)
                block.listed = number + 1
        elif cells and re.fullmatch(r"\d{1,3}(?:\.\d{3})+", cells[1]):
            raise UsageError(
                f"In {name}, the point of {cells[1][:30]!r} may be a decimal mark or may separate thousands. "
                "Save the ticks as digits alone."
            )
        else:
            in_table = block.form == "events" and re.match(rf'"?{block.listed}"?[,;\t]', line)
            block.listed += bool(in_table)
            skipped[_UNREADABLE] += bool(in_table or _GARBLED.search(line))
            block.gaps.append(len(block.rows))
            continue
        reason = next((reason for reason, sign in _NOT_OPERATORS.items() if sign.search(tag)), None)
        if tag.lower() == "total number of ticks":
            block.total = ticks
        elif reason:
            skipped[reason] += 1
            block.gaps.append(len(block.rows))
            block.has_others = True
        else:
            block.rows.append((tag, ticks))
    return blocks


def _whole(text: str) -> int:
    return int(Decimal(re.sub("[, ]", "", text)))


def _garbled(skipped: Counter[str]) -> list[Finding]:
    if not skipped[_UNREADABLE]:
        return []
    message = (
        f"{counted(skipped[_UNREADABLE], 'row')} of the profiler could not be read, so operators may be "
        "missing. Serial lines drop and garble characters: capture the log again, and leave it unedited."
    )
    return [Finding("truncated-trace", "warning", message)]


def _suggested_rate(lines: list[str]) -> list[str]:
    """Log also prints whole ms. They rest on the rate that the port declares, which is often wrong."""
    pairs = [(int(m[2]), int(m[3])) for line in lines if (m := _LOGGED.match(line)) and m[3] and int(m[3])]
    low = max((1000 * ticks / (ms + 1) for ticks, ms in pairs), default=0)
    high = min((1000 * ticks / ms for ticks, ms in pairs), default=0)
    if not 0 < low < high:
        return []
    rates = " to ".join(dict.fromkeys(format_rate(float(f"{rate:.3g}")) for rate in (low, high)))
    return [f"The log's own ms suggest a tick rate of {rates}, if the port declares its rate correctly."]


def _repair(blocks: list[_LogBlock], skipped: Counter[str]) -> list[Finding]:
    """Ticks are 32 unsigned bits, which some builds print as signed."""
    negative, unended = [], []
    for block in blocks:
        for index, (tag, ticks) in enumerate(block.rows):
            if ticks in (-1, _PERIOD - 1) or ticks < -_PERIOD // 2 or ticks >= 2**48:
                unended.append((tag, ticks))
                block.rows[index] = tag, 0
            elif ticks < 0:
                negative.append((tag, ticks))
                block.rows[index] = tag, ticks + _PERIOD
    skipped["with an impossible time"] = len(unended)
    findings = []
    if negative:
        tag, ticks = negative[0]
        message = (
            f"{tag} reads {ticks:,} ticks: a 32-bit count that overflowed a signed number. It is taken as "
            f"{ticks + _PERIOD:,} ({counted(len(negative), 'such row')}). Past {_PERIOD:,} ticks it would "
            "wrap unseen, so divide the clock."
        )
        findings.append(Finding("counter-wrap", "warning", message))
    if unended:
        message = (
            f"{unended[0][0]} reads {unended[0][1]:,} ticks, as an event that never ended does. It counts "
            f"as 0 ({counted(len(unended), 'such row')}), so the total is too low. Log after Invoke returns."
        )
        findings.append(Finding("impossible-sample", "warning", message))
    return findings


def _check_totals(blocks: list[_LogBlock], clock: Clock) -> list[Finding]:
    detailed: _LogBlock | None = None
    for block in blocks:
        if block.form != "tags":
            detailed = block if block.rows else detailed
        elif block.total is not None and not block.has_others:
            logged = [_ticks(detailed.rows), _ticks(_runs_in(detailed)[-1])] if detailed else []
            agrees = any((ticks - block.total) % _PERIOD == 0 for ticks in logged)
            if (_ticks(block.rows) - block.total) % _PERIOD:
                finding = totals_disagree(_ticks(block.rows), block.total, clock, "The rows by tag")
                evidence = finding.message.partition(". ")[0]
                sound = (
                    f"{evidence}. The operators' own rows do match it, and are used. Rows by tag go stale "
                    "when the profiler is used twice: make a new one for each table."
                )
                return [Finding(finding.code, finding.severity, sound) if agrees else finding]
            if logged and not agrees:
                return [totals_disagree(logged[0], block.total, clock, "The operators' rows")]
            detailed = None
    return []


def _ticks(run: _LoggedRun) -> int:
    return sum(ticks for _, ticks in run)


def _tags(run: _LoggedRun) -> tuple[str, ...]:
    return tuple(tag for tag, _ in run)


def _runs_in(block: _LogBlock) -> list[_LoggedRun]:
    rows = block.rows
    length = run_length(_tags(rows), block.gaps) if block.form == "log" else len(rows)
    return [rows[at : at + length] for at in range(0, len(rows), length)]
