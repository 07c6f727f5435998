"""What TFLite Micro's profiler prints: Log, LogCsv and LogTicksPerTagCsv, in ticks of an unstated clock."""

import re
from collections import Counter
from dataclasses import dataclass, field

from truetick.importers.hints import Hints
from truetick.importers.recorded import Operators, Recorded, damaged
from truetick.importers.rows import lay_out, totals_disagree
from truetick.importers.source import Source
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.quantities import counted
from truetick.results.trace import Operator

_PERIOD = 2**32
_NEXT = r'"?\s*[,;\t]\s*"?'
_TICKS = r'(-?\d{1,20})"?[,;\s]*'
_LOGGED = re.compile(r"(.{1,200}?) took (-?\d{1,20}) ticks")
_EVENT = re.compile(rf'"?(\d{{1,9}}){_NEXT}(.{{1,200}}?){_NEXT}{_TICKS}')
_TAGGED = re.compile(rf'"?(.{{1,200}}?){_NEXT}{_TICKS}')
_EVENTS_HEADING = re.compile(rf"Event{_NEXT}Tag{_NEXT}Ticks")
_NOT_OPERATORS = {
    "of set-up": re.compile(r"GetModel|tflite::|Initiali[sz]e|AllocateTensors"),
    "that time a whole run": re.compile(r"(?i)It?erations\(|^(?:invoke|inference|total)\b"),
}
_SHORTEST_REPEAT = 3

_Run = list[tuple[str, int]]


@dataclass
class _Block:
    """Rows that one call of the profiler printed, or several calls with nothing between them."""

    form: str
    rows: _Run = field(default_factory=list)
    #: Where other lines came between the rows.
    gaps: list[int] = field(default_factory=list)
    total: int | None = None
    #: Its total includes rows that are no operators.
    has_others: bool = False


def read(source: Source, hints: Hints) -> list[Recorded]:
    clock, skipped = hints.clock("TFLite Micro"), Counter[str]()
    blocks = _blocks(source.lines, skipped)
    findings = _repair(blocks, skipped) + _check_totals(blocks, clock)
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
    return [Operators(tool="TFLite Micro log", trace=trace, notes=notes, findings=findings, hinted=True)]


def _blocks(lines: list[str], skipped: Counter[str]) -> list[_Block]:
    blocks = [_Block("log")]
    for line in filter(None, map(str.strip, lines)):
        block = blocks[-1]
        if _EVENTS_HEADING.search(line) or "Unique Tag" in line:
            blocks.append(_Block("tags" if "Unique Tag" in line else "events"))
            continue
        if match := _LOGGED.match(line):
            if block.form != "log":
                blocks.append(block := _Block("log"))
            tag, ticks = match.groups()
        elif block.form == "events" and (match := _EVENT.fullmatch(line)):
            number, tag, ticks = match.groups()
            if int(number) == 0 and block.rows:
                blocks.append(block := _Block("events"))
        elif block.form == "tags" and block.total is None and (match := _TAGGED.fullmatch(line)):
            tag, ticks = match.groups()
        else:
            block.gaps.append(len(block.rows))
            continue
        reason = next((reason for reason, sign in _NOT_OPERATORS.items() if sign.search(tag)), None)
        if tag == "total number of ticks":
            block.total = int(ticks)
        elif reason:
            skipped[reason] += 1
            block.gaps.append(len(block.rows))
            block.has_others = True
        else:
            block.rows.append((tag, int(ticks)))
    return blocks


def _repair(blocks: list[_Block], skipped: Counter[str]) -> list[Finding]:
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


def _check_totals(blocks: list[_Block], clock: Clock) -> list[Finding]:
    detailed: _Block | None = None
    for block in blocks:
        if block.form in ("log", "events"):
            detailed = block if block.rows else detailed
        elif block.form == "tags" and block.total is not None and not block.has_others:
            summed, logged = (sum(ticks for _, ticks in b.rows) if b else None for b in (block, detailed))
            last_run = sum(ticks for _, ticks in _runs_in(detailed)[-1]) if detailed else None
            agrees = block.total % _PERIOD in [t % _PERIOD for t in (logged, last_run) if t is not None]
            if summed is not None and (summed - block.total) % _PERIOD:
                finding = totals_disagree(summed, block.total, clock, "The rows by tag")
                evidence = finding.message.partition(". ")[0]
                sound = (
                    f"{evidence}. The operators' own rows do match it, and are used. Rows by tag go stale "
                    "when the profiler is used twice: make a new one for each table."
                )
                return [Finding(finding.code, finding.severity, sound) if agrees else finding]
            if logged is not None and not agrees:
                return [totals_disagree(logged, block.total, clock, "The operators' rows")]
            detailed = None
    return []


def _tags(run: _Run) -> tuple[str, ...]:
    return tuple(tag for tag, _ in run)


def _runs_in(block: _Block) -> list[_Run]:
    """Log marks no runs. They show as a repeat of the same operators, best with other lines between."""
    rows, tags = block.rows, _tags(block.rows)
    if block.form == "log":
        marked = [gap for gap in block.gaps if 0 < gap < len(rows)][:1]
        unmarked = [_period(tags)]
        for length in marked + [n for n in unmarked if len(set(tags[:n])) >= _SHORTEST_REPEAT]:
            if 0 < length < len(tags) and tags[length:] == tags[:-length]:
                ends_like_a_model = tags[length - 1] not in tags[: length - 1] or 2 * length <= len(tags)
                if length in marked or (ends_like_a_model and len(tags) - length >= _SHORTEST_REPEAT):
                    return [rows[at : at + length] for at in range(0, len(rows), length)]
    return [rows]


def _period(tags: tuple[str, ...]) -> int:
    """The shortest shift under which the sequence matches itself (Knuth, Morris and Pratt)."""
    borders = [0] * len(tags)
    for index in range(1, len(tags)):
        length = borders[index - 1]
        while length and tags[index] != tags[length]:
            length = borders[length - 1]
        borders[index] = length + (tags[index] == tags[length])
    return len(tags) - borders[-1]
