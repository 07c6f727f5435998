"""Tells what a column beside the times is for, from its heading and its cells."""

import re
from itertools import pairwise
from typing import Literal

from truetick.importers.common.numerals import QUANTITY, TIME_WORD, unit_in, whole_number
from truetick.importers.times import words
from truetick.importers.times.column import Column
from truetick.importers.times.values import MISSING
from truetick.importers.times.words import says, says_only, words_of

#: What a column beside the times does:
#: - `run` and `index` count the runs or stamp them, and `input` names the data of each;
#: - `operator` and `benchmark` name the rows;
#: - `name` and `number` tell rows apart in some way that is not known;
#: - `reading` and `counter` look harmless, as a temperature or a step does, but may be what was varied.
Role = Literal["run", "index", "input", "operator", "benchmark", "name", "number", "reading", "counter"]

_STAMP = re.compile(r"\b\d\d?:\d\d\b|\dT\d\d:\d\d")
_HASH = re.compile(r"[\da-f-]{7,64}")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}")
_MODEL = re.compile(r"(?i)\.(?:onnx|tflite|pte?|pth|gguf|xml|engine|plan|param|so)$|^\d+(?:x\d+)+$")
_FINE = re.compile(r"[-+]?(?:[1-9]\d*[.,]\d+[1-9]|0[.,]\d{2,}[1-9])")
RATE = re.compile(r"(?i)throughput|fps|qps|(?:/|per[ _]?)s(?:ec(?:ond)?)?\b")
_FILE = re.compile(r"(?i)\.(?:jpe?g|png|bmp|wav|flac|mp[34]|npy)\b")
_COUNTED = re.compile(r"([^\W\d_]{0,12})[\W_]{0,3}(\d{1,15})(?:/\d{1,15})?:?")
_AMOUNT = re.compile(r"(?i)[\d.,]{1,30} ?(?:%|[kmg]i?b|fps)")
#: Up to here, 1, 2, 3 under such a heading as "batch" may as well be sizes.
LONGEST_SWEEP = 4


def titles_name_rows(titles: Column) -> bool:
    """As "model: a" and "model: b" do, each above one time."""
    naming = words.BENCHMARK | words.OPERATOR | {"name"}
    bare = {
        _COUNTED.sub(lambda m: "" if says(m[1], words.RUN | words.COUNTER | words.INPUT) else m[0], cell)
        for cell in titles.cells[:99]
    }
    return len(bare) == len(titles.cells[:99]) and all(says(cell, naming) for cell in bare)


def holds_statistics(column: Column) -> bool:
    labels = set(column.cells)
    # Under a heading such as "sparsity", 50% is no median.
    shares = all(label[:1].isdigit() and label.endswith("%") for label in labels)
    if shares and words.subject_of(column.heading):
        return False
    if column.heading == "statistic" or 1 < len(labels) < 100:
        return 2 * sum(map(words.names_a_statistic, labels)) > len(labels)
    return False


def role_of(column: Column) -> Role:
    heading, cells = column.heading, [cell for cell in column.cells if not MISSING.fullmatch(cell)]
    if says(heading, words.BENCHMARK) and all(map(_AMOUNT.fullmatch, cells)):
        return "benchmark"
    if not says(heading, words.BENCHMARK):
        if all(map(_STAMP.search, cells)):
            return "index"
        if all(map(_AMOUNT.fullmatch, cells)) or all(map(_DATE.fullmatch, cells)):
            return "reading"
    if all(map(QUANTITY.fullmatch, cells)):
        role = _role_of_numbers(heading, cells)
        return "reading" if role == "number" and column.trailing else role
    counted = [_COUNTED.fullmatch(cell) for cell in cells]
    if all(counted) and len(stems := {match[1] for match in counted if match}) == 1:
        role = _role_of_numbers(stems.pop() or heading, [match[2] for match in counted if match])
        naming = says(heading, words.OPERATOR | words.BENCHMARK)
        if role in ("run", "index", "counter", "input", "operator") and not naming:
            return role
    if says(heading, words.OPERATOR):
        return "operator"
    if says(heading, words.BENCHMARK) or all(map(_MODEL.search, cells)):
        return "benchmark"
    identifies = "id" in words_of(heading) and says_only(heading, words.RUN | {"id"})
    if identifies and (says(heading, words.RUN) or all(map(_HASH.fullmatch, cells))):
        return "counter"
    if all(map(_FILE.search, cells)):
        return "input"
    return "reading" if says(heading, words.INPUT) and not words.are_layers(cells) else "name"


def _role_of_numbers(heading: str, cells: list[str]) -> Role:
    numbers = set(map(whole_number, cells))
    whole = [] if None in numbers else sorted(number or 0 for number in numbers)
    counts_up = bool(whole) and sum(b - a == 1 for a, b in pairwise(whole)) >= 0.8 * (len(whole) - 1)
    spoken = set(words_of(heading))
    if whole and spoken & words.RUN and spoken <= words.RUN | words.INDEX | words.COUNTER | words.TIMING:
        return "run" if counts_up else "counter"
    if counts_up and spoken <= words.INDEX:
        return "index"
    if whole and spoken - {"column"} and spoken <= words.INDEX | words.COUNTER:
        if not spoken & {"batch", "test", "n"}:
            return "counter" if counts_up else "reading"
        if counts_up and len(whole) == len(cells) and (whole[0] == 0 or len(whole) > LONGEST_SWEEP):
            return "counter"
    if says_only(heading, frozenset({"column"})) and not unit_in(heading):
        return "index" if _is_a_clock(cells) else "reading" if cells[0][-1].isalpha() else "number"
    if re.search(r"(?i)stamp|^ts$", heading):
        return "index" if _is_a_clock(cells) else "counter"
    measured = unit_in(heading) or TIME_WORD.search(heading) or RATE.search(heading) or "%" in heading
    if measured or says(heading, words.READING):
        return "index" if says(heading, words.TIMING) and _is_a_clock(cells) else "reading"
    if says(heading, words.BENCHMARK):
        return "benchmark"
    if counts_up and spoken & words.OPERATOR:
        return "operator"
    if says(heading, words.INPUT):
        return "input" if counts_up else "reading"
    # Settings are round.
    fine = 2 * sum(map(bool, map(_FINE.fullmatch, cells))) > len(cells)
    return "reading" if fine or cells[0][-1].isalpha() else "number"


def _is_a_clock(cells: list[str]) -> bool:
    """Rising, and with more digits than a setting has."""
    if not all(re.fullmatch(r"\d{1,18}(?:\.\d+)?", cell) for cell in cells):
        return False
    fine = any(len(cell.replace(".", "").strip("0")) > 3 and float(cell) % 8 for cell in cells)
    return fine and all(float(a) <= float(b) for a, b in pairwise(cells))
