"""Reads a tool's labelled statistics, by its row in the table of formats."""

import re
from dataclasses import replace
from decimal import Decimal

from truetick.errors import UsageError
from truetick.importers.benchmarks.formats import FORMATS, Format
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import UNITS, parse_numbers, whole_number
from truetick.importers.common.records import Recorded, Statistics, damaged
from truetick.importers.common.source import Source
from truetick.importers.common.stated import stated_in
from truetick.importers.common.text import STRAY
from truetick.quantities import NS_IN

#: Wide enough to take in a damaged number or unit, which is then refused and not cut short.
_VALUE = (
    r'[ \t":=;,]{0,80}(?P<number>-?\d[^\s";)}]{0,40}?)(?: ?(?P<unit>[^\W\d]{1,12}))?'
    rf'(?!{STRAY})(?=,*(?:[\s";)}}]|$))'
)
_PLAIN = re.compile(r"-?\d[\d.,]*(?:[eE][-+]?\d{1,2})?", re.ASCII)
_Figures = dict[str, re.Match[str]]


def read(source: Source, hints: Hints) -> list[Recorded]:
    known = next(each for each in FORMATS if re.search(each.sign, source.text, re.MULTILINE))
    found = summaries_in(source.text, known, source.name)
    if all(summary.aside for summary in found):
        raise damaged(source.name, f"the output of {known.tool}", "it has no summary of its runs")
    return [*found]


def summaries_in(text: str, known: Format, name: str) -> list[Statistics]:
    about = Statistics(tool=known.tool, named=bool(known.name))
    for sign, weight, message in known.remarks:
        if match := re.search(sign, text, re.MULTILINE):
            if weight == "refusal":
                raise UsageError(f"{name} {message}")
            if weight == "warning":
                about.warn("tool-warning", message.format(*match.groups()))
            else:
                about.notes.append(message.format(*match.groups()))
    found = []
    for place, (label, pattern) in enumerate(known.parts or [("Latency", "")]):
        part = "\n".join(re.findall(pattern, text, re.MULTILINE)) if pattern else text
        groups = _grouped(part, known)
        # A run with its profiler on may count its queries and leave out the rest.
        for figures in groups if any(each.keys() != {"count"} for each in groups) else []:
            summary = replace(about, label=label, aside=place > 0)
            summary.notes, summary.findings = list(about.notes), list(about.findings)
            _fill(summary, figures, known, name)
            found.append(summary)
    main = [summary for summary in found if not summary.aside]
    if len(main) == 1:
        main[0].metrics = stated_in(text, known.metrics)
    return found


def _grouped(text: str, known: Format) -> list[_Figures]:
    patterns = {key: f"(?i:{label}){_VALUE}" for key, label in known.labels.items()}
    patterns |= {"name": known.name} if known.name else {}
    matches = [(m, key) for key, each in patterns.items() for m in re.finditer(each, text, re.MULTILINE)]
    groups: list[_Figures] = []
    for match, key in sorted(matches, key=lambda pair: pair[0].start()):
        if not groups or key in groups[-1]:
            # Named benchmarks share the count that stands above them.
            count = groups[-1].get("count") if groups and key == "name" else None
            groups.append({"count": count} if count and count.start() < groups[-1][key].start() else {})
        groups[-1][key] = match
    return groups


def _fill(summary: Statistics, figures: _Figures, known: Format, name: str) -> None:
    what = f"the output of {known.tool}"
    for need in [*known.needs.split(), *(["name"] if known.name else [])]:
        if figures.keys().isdisjoint(need.split("|")):
            raise damaged(name, what, f"a summary in it has no {need.replace('|', ' or ')}")
    if label := figures.pop("name", None):
        summary.label = label[1]
    for key, match in figures.items():
        unit = UNITS.get(match["unit"].lower()) if match["unit"] else known.unit
        if not _PLAIN.fullmatch(match["number"]) or (key != "count" and unit not in NS_IN):
            raise damaged(name, what, f"{match[0].strip()[-60:]!r} is not a number with a known unit")
    if count := figures.pop("count", None):
        summary.count = whole_number(count["number"])
    numbers = parse_numbers([match["number"] for match in figures.values()], name)
    steps = []
    for (key, match), number in zip(figures.items(), numbers, strict=True):
        size = Decimal(NS_IN[UNITS[(match["unit"] or known.unit or "").lower()]])
        setattr(summary, key, float(number * size))
        steps.append(float(size.scaleb(int(number.as_tuple().exponent))))
    # Tools drop zeros at the end, so the finest figure tells.
    summary.step = min(steps)
