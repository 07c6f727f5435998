"""Reads the times that a command reports. A unit is in the text or given, and never guessed."""

import math
import re

from truetick.results.errors import UsageError
from truetick.results.quantities import NS_IN
from truetick.results.subject import Settings
from truetick.workloads.request import Command, Request, name_of

_SPELLINGS = {
    "ns": r"ns|nsecs?|nanos(?:econds?)?",
    "us": r"[uµμ]s|[uµμ]secs?|micros(?:econds?)?",
    "ms": r"ms|msecs?|millis(?:econds?)?",
    "s": r"s|secs?|seconds?",
    "ticks": r"ticks?|cycles?",
    # Only so that they are not taken for the unit that --unit gives.
    "other": r"ps|min|mins|minutes?|h|hours?|fps|hz|it/s|%",
}
_UNIT = "|".join(f"(?P<{name}>{spelling})" for name, spelling in _SPELLINGS.items())
_UNIT_AFTER = re.compile(rf"""[^\S\n]*["']?[(\[]?(?:{_UNIT})(?![^\W_])(?![_=:])""", re.IGNORECASE)
#: As in "latency (ms): 3.2", "time_ms=3.2" or "time in ms: 3.2", but not "frames_per_s=30".
_UNIT_BEFORE = re.compile(
    rf"""(?:[(\[]|(?<!per)_|\bin )(?:{_UNIT})[)\]"']*[^\S\n]*[:=,]?[^\S\n]*["']?$""", re.IGNORECASE
)
_NUMBER = re.compile(r"[-+]?(?:\d[\d,]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_CUT_BEFORE = re.compile(r"(?:\d[.,:']?|[^\w.]\.|[1-9]\d*\s?(?:m|min|h) ?|\d[eE][-+]?|(?:^|[\s=:])-)$")
_CUT_AFTER = re.compile(r"[.,:']?\d|[eE][-+]?\d")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_RATE = re.compile(r"\s*(\d+\.?\d*(?:e\+?\d{1,2})?)\s*(?:([kMG]?)Hz)?\s*")


def check_reporting(request: Request) -> None:
    """Before anything is built or run."""
    settings = request.settings
    if settings.times_from is None:
        for name in ("match", "unit", "tick_rate"):
            if getattr(settings, name) is not None:
                flag = name.replace("_", "-")
                raise UsageError(f"--{flag} is for times that are read. Add --times-from, or leave it out.")
        return
    if not isinstance(request.source, Command):
        raise UsageError(
            f"--times-from reads what a command reports, and {name_of(request.source)} is none. Use --cmd."
        )
    if settings.unit is not None and settings.unit not in NS_IN:
        raise UsageError(f"--unit takes s, ms, us or ns, not {settings.unit!r}.")
    if settings.tick_rate is not None:
        _ns_in_a_tick(settings.tick_rate)
    if settings.match is not None:
        _compiled(settings.match)


def reported_times(content: bytes, settings: Settings) -> list[float]:
    """In ns, and at least one."""
    source = f"the command's {settings.times_from}"
    if settings.match is None:
        from truetick.importers.recording import read_times

        return read_times(content, source, settings.unit, settings.tick_rate)
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    try:
        text = content.decode(encoding)
    except UnicodeError:
        text = content.decode("latin-1")
    text = re.sub(r"\r\n?", "\n", _COLOUR.sub("", text))
    times = [_time(match, settings) for match in _compiled(settings.match).finditer(text)]
    if not times:
        last = "".join(f"\n  | {line[:200]}" for line in text.strip().splitlines()[-3:])
        raise UsageError(
            f"--match {settings.match!r} finds nothing in {source}, which "
            + (f"ends with:{last}" if last else "is empty. Check --times-from.")
        )
    return times


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern, re.MULTILINE)
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(f"--match {pattern!r} is not a regular expression: {error}.") from None
    if compiled.groups == 0:
        raise UsageError(f"--match {pattern!r} has no group. Put the number in one, as in 'took ([0-9.]+)'.")
    return compiled


def _time(match: re.Match[str], settings: Settings) -> float:
    text = match.string
    start, end = _number_span(match)
    line_start = text.rfind("\n", 0, start) + 1
    before, after = text[line_start:start][-200:], text[end : end + 200].partition("\n")[0]
    quoted = repr((before + text[start:end] + after).strip())
    # What the pattern itself spells out around the number is a separator that the user knows of.
    if (start <= match.start() and _CUT_BEFORE.search(before)) or (
        end >= match.end() and _CUT_AFTER.match(after)
    ):
        raise UsageError(f"--match takes only {text[start:end]!r} of the time in {quoted}. Widen its group.")
    value = _value(text[start:end], quoted)
    if "unit" in match.re.groupindex and match["unit"]:
        named = _UNIT_AFTER.fullmatch(match["unit"])
        unit = named.lastgroup if named else "other"
    else:
        named = _UNIT_AFTER.match(after) or _UNIT_BEFORE.search(before)
        unit = named and named.lastgroup
    ns = value * _ns_in(unit, settings, quoted)
    if not 0 <= ns < 2**63:
        raise UsageError(f"{quoted} is not a possible time. Check --match, and the command's timer.")
    return ns


def _number_span(match: re.Match[str]) -> tuple[int, int]:
    """In the group named `time`, or else in the only group that holds a number."""
    groups = [match.re.groupindex["time"]] if "time" in match.re.groupindex else range(1, match.re.groups + 1)
    spans = set()
    for group in (group for group in groups if match[group]):
        start = match.start(group) + len(match[group]) - len(match[group].lstrip())
        if number := _NUMBER.match(match.string, start, match.end(group)):
            rest = match.string[number.end() : match.end(group)]
            if not any(map(str.isdigit, rest)):
                spans.add((start, start + len(number[0].rstrip(",."))))
    # A group within the number, such as that of its decimals, is no second number.
    outer = [a for a in spans if not any(b != a and b[0] <= a[0] and a[1] <= b[1] for b in spans)]
    if len(outer) != 1:
        raise UsageError(
            f"--match finds {'several numbers' if outer else 'no plain number'} in {match[0][:200]!r}. "
            "Put the time alone in a group, as in (?P<time>[0-9.]+)."
        )
    return outer[0]


def _value(number: str, quoted: str) -> float:
    if re.fullmatch(r"[1-9]\d{0,2}((,\d{3})+\.\d+|(,\d{3}){2,})", number):
        return float(number.replace(",", ""))
    if "," in number and (
        re.fullmatch(r"[1-9]\d{0,2},\d{3}", number) or not re.fullmatch(r"\d+,\d+", number)
    ):
        raise UsageError(f"The comma in {quoted} can be read in two ways. Run the command with LC_ALL=C.")
    return float(number.replace(",", "."))


def _ns_in(unit: str | None, settings: Settings, quoted: str) -> float:
    if unit == "other":
        raise UsageError(f"{quoted} is not in s, ms, us or ns. Have --match find a time in one of them.")
    if unit and settings.unit not in (None, unit):
        raise UsageError(f"--unit is {settings.unit}, but the command says {quoted}. Leave --unit out.")
    if (unit := unit or settings.unit) in NS_IN:
        return NS_IN[str(unit)]
    if settings.tick_rate is not None:
        return _ns_in_a_tick(settings.tick_rate)
    if unit == "ticks":
        raise UsageError(f"{quoted} is in ticks. Give their rate, as in --tick-rate 80MHz.")
    raise UsageError(f"{quoted} does not say its unit. Give it with --unit s, ms, us or ns.")


def _ns_in_a_tick(rate: str) -> float:
    match = _RATE.fullmatch(rate)
    hertz = float(match[1]) * 1000.0 ** " kMG".index(match[2] or " ") if match else 0
    if not 0 < hertz < math.inf:
        raise UsageError(f"--tick-rate takes a rate such as 80MHz, not {rate!r}.")
    return 1e9 / hertz
