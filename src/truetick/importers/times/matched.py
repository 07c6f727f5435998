"""Finds times in text with the user's --match. A unit is in the text or given, and never guessed."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

from truetick.analysis.compare.logs import TERMINAL_CODES
from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import OTHER_UNIT, UNCLEAR_END, UNIT, UNITS
from truetick.importers.common.text import STRAY, decode_text
from truetick.importers.times.spreads import is_before_a_spread
from truetick.importers.times.words import statistic_in
from truetick.quantities import NS_IN, counted, joined
from truetick.results.clock import NS_PER_SECOND
from truetick.results.document import Finding

#: The others only so that they are not taken for the unit that --unit gives.
_UNIT = f"({UNIT}|{OTHER_UNIT}|fps|hz|it/s|%)"
_UNIT_AFTER = re.compile(rf"""[^\S\n]*["']?[(\[]?{_UNIT}(?![^\W_])(?![_=:])""", re.IGNORECASE)
#: As in "latency (ms): 3.2", "time_ms=3.2" or "time in ms: 3.2", but not "frames_per_s=30".
_UNIT_BEFORE = re.compile(
    rf"""(?:[(\[]|(?<!per)_|\bin ){_UNIT}[)\]"']*[^\S\n]*[:=,]?[^\S\n]*["']?$""", re.IGNORECASE
)
_NUMBER = re.compile(r"[-+]?(?:\d[\d,]*\.?\d*|\.\d+)(?:[eE][-+]?\d{1,9})?")
_CUT_BEFORE = re.compile(r"(?:\d[.,:']?|[^\w.]\.|[1-9]\d*\s?(?:m|min|h) ?|\d[eE][-+]?|(?:^|[\s=:])-)\0*$")
_CUT_AFTER = re.compile(r"[.,:']?\d|[eE][-+]?\d")
_CAPTURE_AGAIN = "Have the command print UTF-8, and check its link for noise."
#: Beyond any counter's range, in any unit.
_LARGEST = Decimal(10) ** 36


def matched_times(
    content: bytes, pattern: str, hints: Hints, source: str
) -> tuple[list[tuple[Decimal, Decimal]], list[Finding]]:
    """Each time, and what its last digit is worth, in ns. There is at least one."""
    text = re.sub(r"\r\n?", "\n", TERMINAL_CODES.sub("", decode_text(content, source)))
    expression = compiled(pattern)
    matches = list(expression.finditer(text))
    times = [_time(match, hints) for match in matches]
    if (mended := re.sub(rf"\0|{STRAY}", "", text)) != text and len(expression.findall(mended)) > len(times):
        raise UsageError(f"Stray bytes in {source} hide a time from --match. {_CAPTURE_AGAIN}")
    if not times:
        last = "".join(f"\n  | {line[:200]}" for line in text.strip().splitlines()[-3:])
        raise UsageError(
            f"--match '{pattern}' finds nothing in {source}, which "
            + (f"ends with:{last}" if last else "is empty. Check --times-from.")
        )
    kinds = list(_statistics_of(matches))
    if len(set(kinds)) == 1:
        return times, []
    kept = _kind_to_keep(kinds, pattern, source)
    message = (
        f"--match also finds figures that are not runs. Of {counted(len(kinds), 'time')}, it keeps only the "
        f"{kept or 'runs'}. Narrow it to the lines that you mean."
    )
    used = [time for time, kind in zip(times, kinds, strict=True) if kind == kept]
    return used, [Finding("mixed-runs", "warning", message)]


def _statistics_of(matches: list[re.Match[str]]) -> Iterator[str | None]:
    """The one that is named last before each time, on its line and since the time before it."""
    end = 0
    for match in matches:
        start, previous = _number_span(match)[0], end
        end = start
        yield statistic_in(match.string[max(previous, start - 200) : start].rpartition("\n")[2])


def _kind_to_keep(kinds: list[str | None], pattern: str, source: str) -> str | None:
    """Statistics are never samples, but a median or a mean can stand for one start of the command."""
    counts = Counter(kinds)
    if counts[None] > max(count for kind, count in counts.items() if kind):
        return None
    for kind in ("median", "mean"):
        if counts[kind] == 1 and len(counts) > 2:
            return kind
    named = joined([kind or "plain times" for kind in counts][:6])
    raise UsageError(
        f"--match '{pattern}' finds different figures in {source} ({named}), which are not runs. Put the "
        "label of one in the pattern, or remove --match."
    )


def compiled(pattern: str) -> re.Pattern[str]:
    try:
        expression = re.compile(pattern, re.MULTILINE)
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(f"--match '{pattern}' is not a regular expression: {error}.") from None
    if expression.groups == 0:
        raise UsageError(f"--match '{pattern}' has no group. Put the number in one, as in 'took ([0-9.]+)'.")
    return expression


def _time(match: re.Match[str], hints: Hints) -> tuple[Decimal, Decimal]:
    text = match.string
    start, end = _number_span(match)
    before = text[max(0, start - 200) : start].rpartition("\n")[2]
    after = text[end : end + 200].partition("\n")[0]
    quoted = repr((before + text[start:end] + after).strip())
    named = _UNIT_AFTER.match(after)
    if re.search(rf"{STRAY}[.,]?$", before) or (not named and re.match(UNCLEAR_END, after)):
        raise UsageError(f"{quoted} has a stray byte or an unknown unit beside its time. {_CAPTURE_AGAIN}")
    # What the pattern itself spells out around the number is a separator that the user knows of.
    if (start <= match.start() and _CUT_BEFORE.search(before)) or (
        end >= match.end() and _CUT_AFTER.match(after)
    ):
        raise UsageError(f"--match takes only {text[start:end]!r} of the time in {quoted}. Widen its group.")
    if is_before_a_spread(before):
        raise UsageError(
            f"--match takes the spread {text[start:end]!r} in {quoted}, and not the time. Match the number "
            "before it, or remove --match."
        )
    value = _value(text[start:end], quoted)
    stated = match.groupdict().get("unit")
    named = _UNIT_AFTER.fullmatch(stated) if stated else named or _UNIT_BEFORE.search(before)
    unit = UNITS.get(named[1].lower(), "other") if named else stated and "other"
    scale, exponent = _ns_in(unit, hints, quoted), int(value.as_tuple().exponent)
    if abs(exponent) > 100 or abs(value) >= _LARGEST:
        raise UsageError(f"{quoted} is not a possible time. Check --match, and the command's timer.")
    return value * scale, scale.scaleb(exponent)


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


def _value(number: str, quoted: str) -> Decimal:
    if re.fullmatch(r"[1-9]\d{0,2}((,\d{3})+\.\d+|(,\d{3}){2,})", number):
        return Decimal(number.replace(",", ""))
    if "," in number and (
        re.fullmatch(r"[1-9]\d{0,2},\d{3}", number) or not re.fullmatch(r"\d+,\d+", number)
    ):
        raise UsageError(f"The comma in {quoted} can be read in two ways. Run the command with LC_ALL=C.")
    return Decimal(number.replace(",", "."))


def _ns_in(unit: str | None, hints: Hints, quoted: str) -> Decimal:
    if unit == "other":
        raise UsageError(f"{quoted} is not in s, ms, us or ns. Have --match find a time in one of them.")
    if unit and hints.unit not in (None, unit):
        raise UsageError(f"--unit is {hints.unit}, but the command says {quoted}. Remove --unit.")
    if (unit := unit or hints.unit) in NS_IN:
        return Decimal(NS_IN[str(unit)]).normalize()
    if rate := hints.tick_rate:
        return Decimal(NS_PER_SECOND * rate.denominator) / rate.numerator
    if unit == "ticks":
        raise UsageError(f"{quoted} is in ticks. Give their rate, as in --tick-rate 80MHz.")
    raise UsageError(f"{quoted} does not say its unit. Give it with --unit s, ms, us or ns.")
