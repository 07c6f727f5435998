"""llama-bench's JSON, JSON lines, CSV and Markdown. A run is a whole test, such as a prompt of 512 tokens."""

import json
import re
from collections import defaultdict
from decimal import Decimal
from typing import Any

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import floats
from truetick.importers.common.records import Recorded, Statistics, Times, damaged
from truetick.importers.common.source import Source
from truetick.importers.common.tables import find_table, split_cells

_WHAT = "llama-bench's output"
_TEST = re.compile(r"(?=pp|tg)(?:pp ?(\d{1,9}))?\+?(?:tg ?(\d{1,9}))?(?: ?@ ?d(\d{1,9}))?")
_SIZES = ("n_prompt", "n_gen", "n_depth")
#: Results, and what only follows from the model or the build.
_NO_SETTING = re.compile(
    r"(?:avg|stddev|samples)_|build_|test|t/s|(?:model_)?(?:size|n?_?params)$|model_type"
)
#: The table's short headings, so that its tests have the names that they have in the other formats.
_FIELDS = {"fa": "flash_attn", "threads": "n_threads", "ngl": "n_gpu_layers", "mmap": "use_mmap"}
_OBJECT = re.compile(r'(?m)(?:^|[\[,])[ \t]{0,9}(?=\{\s{0,99}(?:"|\Z))')
#: Two files that differ in these still have the same tests, so each result says what it had.
_SHOWN = ("model", "model_type", "backend", "backends", "n_threads", "n_gpu_layers", "flash_attn")
_Row = dict[str, Any]


def read_json(source: Source, hints: Hints) -> list[Recorded]:
    # The backends' messages come before and between the tests, where stderr was captured too.
    rows, decoder, end = [], json.JSONDecoder(strict=False), 0
    while start := _OBJECT.search(source.text, end):
        try:
            row, end = decoder.raw_decode(source.text, start.end())
        except ValueError as error:
            raise damaged(source.name, _WHAT, "a test in it is cut off or damaged") from error
        rows.append(row)
    found = _tests(rows, source.name)
    if re.search(r"(?m)^\[", source.text) and "]" not in source.text[end:]:
        found[-1].warn("truncated-trace", "The file is cut off, so tests may be missing. Copy all of it.")
    return found


def read_csv(source: Source, hints: Hints) -> list[Recorded]:
    layout, lines = find_table(source.lines, ("nprompt", "ngen", "avgns"), source.name, _WHAT)
    keys = [re.sub(r"\W", "_", heading.lower()) for heading in layout.headings]
    table = [split_cells(line, layout.delimiter) for line in lines]
    table = [cells for cells in table if cells[1:] and cells[: len(keys)] != layout.headings]
    if any(len(cells) < len(keys) or any(cells[len(keys) :]) for cells in table):
        raise damaged(source.name, _WHAT, "a row is incomplete")
    # A row of totals that someone added would read as one more test.
    named = [at for at, key in enumerate(keys) if key in ("build_commit", "model_filename", "test_time")]
    if any(len({bool(cells[at].strip()) for cells in table}) > 1 for at in named):
        raise UsageError(
            f"{source.name} has a row with no build, model or date, such as a total. Delete that row."
        )
    return _tests([dict(zip(keys, cells, strict=False)) for cells in table], source.name)


def read_table(source: Source, hints: Hints) -> list[Recorded]:
    """Its columns are the settings that were varied or changed, so each table has its own."""
    rows, keys = [], list[str]()
    for line in source.lines:
        cells = [cell.strip(" *") for cell in line.strip("|").split("|")]
        if "test" in cells and "t/s" in cells:
            keys = [_FIELDS.get(cell, cell) for cell in cells]
        elif keys and "|" in (line[:1], line[-1:]) and line.strip("|-: "):
            row: _Row = dict(zip(keys, cells, strict=False))
            test, rate = _TEST.fullmatch(row.get("test", "")), re.match(r"[\d.,]+(?= |$)", row.get("t/s", ""))
            if len(cells) != len(keys) or not (test and rate and line.endswith("|")):
                raise damaged(source.name, _WHAT, f"the row that ends in {line[-40:]!r} is incomplete")
            rows.append(row | dict(zip(_SIZES, test.groups("0"), strict=True)) | {"t/s": rate[0]})
    return _tests(rows, source.name)


def _tests(rows: list[_Row], name: str) -> list[Recorded]:
    if not rows:
        raise damaged(name, _WHAT, "it has no results")
    if not all({"n_prompt", "n_gen"} <= row.keys() for row in rows):
        raise UsageError(
            f"{name} has llama-bench's figures without the names of their tests. Provide llama-bench's "
            "whole output."
        )
    sizes = [[round(_number(row.get(key, 0), name)) for key in _SIZES] for row in rows]
    tests = [_test_name(*own) for own in sizes]
    values: defaultdict[str, set[str]] = defaultdict(set)
    for row in rows:
        for key in row:
            if key not in _SIZES and not _NO_SETTING.match(key):
                values[key].add(str(row[key]))
    varied = [key for key, seen in values.items() if len(seen) > 1]
    found = []
    for row, test, (prompt, new, _) in zip(rows, tests, sizes, strict=True):
        recorded = _recorded(row, prompt + new, name)
        recorded.tool, recorded.named = "llama-bench", True
        recorded.label = " ".join([test, *(f"{key}={_setting(row[key])}" for key in varied if key in row)])
        recorded.notes.append("A run is a whole test, with all of its tokens.")
        shown = [f"{key}={_setting(row[key])}" for key in _SHOWN if key in row and key not in varied]
        recorded.notes += [f"It ran with {', '.join(shown)}."] if shown else []
        found.append(recorded)
    return found


def _recorded(row: _Row, tokens: int, name: str) -> Recorded:
    if isinstance(samples := row.get("samples_ns"), list):
        return Times(values=[Decimal(repr(_number(sample, name))) for sample in samples])
    advice = "For the time of each run, and an interval, run llama-bench with -o json."
    if "t/s" not in row:
        return Statistics(_number(row.get("avg_ns"), name), notes=[advice])
    if not (rate := _number(row["t/s"], name)):
        raise damaged(name, _WHAT, "a test has a rate of zero")
    note = "The mean is the token count divided by the mean rate, so it is too low if runs vary."
    return Statistics(1e9 * tokens / rate, step=1e9 * tokens / rate * 0.01 / rate, notes=[note, advice])


def _test_name(prompt: int, new: int, depth: int) -> str:
    parts = [f"pp{prompt}" * bool(prompt), f"tg{new}" * bool(new)]
    return "+".join(filter(None, parts)) + f" @ d{depth}" * bool(depth)


def _setting(value: object) -> str:
    """As the CSV has it."""
    return str(int(value) if isinstance(value, bool) else value)


def _number(value: object, name: str) -> float:
    (number,) = floats([str(value)], name)
    if not 0 <= number < 2**63:
        raise damaged(name, _WHAT, f"it has the figure {number:g}")
    return number
