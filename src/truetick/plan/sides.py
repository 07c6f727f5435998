"""Expands workloads, `--vary` and `--side` into the comparisons to make."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from truetick.builds.placeholders import split_option
from truetick.catalog.settings import SETTINGS
from truetick.catalog.targets import target_for
from truetick.errors import UsageError
from truetick.plan.choices import (
    Choices,
    FlagText,
    as_list,
    canonical_key,
    describe_value,
    flatten,
    make_request,
    package_choice,
)
from truetick.workloads.request import Artifact, Command, InstalledFirmware, Request, WorkloadSource, name_of

#: A label, and the settings that make the side.
_Variant = tuple[str, Choices]
# Commas inside brackets belong to the value, as in arg.size=(1,2),(3,4).
_VALUE = re.compile(r"(?:\([^)]*\)|\[[^\]]*\]|\{[^}]*\}|[^,])+")
_PACKAGE = re.compile(r"((?:conda:)?[A-Za-z0-9][\w.\[\]-]*)==(.*)", re.DOTALL)


def sources_of(workloads: Sequence[Any], cmd: Any, artifact: Any = None) -> list[WorkloadSource]:
    sources: list[WorkloadSource] = []
    for workload in workloads:
        if not isinstance(workload, (str, os.PathLike)) and not callable(workload):
            raise UsageError(
                "A workload is a model file, 'file.py:function' or a callable, not a "
                f"{type(workload).__name__}."
            )
        sources.append(workload if callable(workload) else str(workload))
    sources += [Command(str(line)) for line in as_list(cmd)]
    return sources + [Artifact(str(path)) for path in as_list(artifact)]


def plain_requests(sources: Sequence[WorkloadSource], common: Choices) -> list[Request]:
    if not sources and target_for(common.get("on")).holds_firmware:
        sources = [InstalledFirmware(common["on"])]
    if not sources:
        raise UsageError("Give a workload: a model file, file.py:function or --cmd 'COMMAND'.")
    labels = _distinct([name_of(source) for source in sources])
    return [make_request(source, common, label) for source, label in zip(sources, labels, strict=True)]


def comparison_groups(
    sources: Sequence[WorkloadSource], common: Choices, vary: Any, side: Any
) -> list[list[Request]]:
    """In each group, every request is to be compared with the first."""
    requests = plain_requests(sources, common)
    if not (vary or side):
        if len(requests) < 2:
            raise UsageError(
                "compare needs two workloads or settings. Give a second workload, --vary KEY=A,B or --side "
                "twice."
            )
        return [requests]
    grid = combinations(vary, side)
    if len(grid) < 2:
        raise UsageError(
            "compare needs two values of a setting. Give --vary two values, as in threads=1,2, or give "
            "--side twice."
        )
    return [[make_request(source, common | cell, label) for label, cell in grid] for source in sources]


def combinations(vary: Any, side: Any = None) -> list[_Variant]:
    axes = [[_side(entry) for entry in as_list(side)]] if side else []
    axes += [_axis(entry) for entry in (vary.items() if isinstance(vary, Mapping) else as_list(vary))]
    keys = Counter(key for axis in axes for key in {key for _, choices in axis for key in choices})
    for key in (key for key, count in keys.items() if count > 1):
        raise UsageError(f"{key} is varied twice. List all its values in one --vary.")
    grid = list(product(*axes))
    labels = _distinct([" ".join(label for label, _ in cell if label) or "defaults" for cell in grid])
    cells = [{key: value for _, choices in cell for key, value in choices.items()} for cell in grid]
    return list(zip(labels, cells, strict=True))


def _axis(entry: Any) -> list[_Variant]:
    if isinstance(entry, tuple):
        key, values = entry
        is_package = key.partition(".")[0].rstrip("_") not in SETTINGS and all(
            isinstance(value, str) and value[:1].isdigit() for value in as_list(values)
        )
        return [_variant(f"{key}==" if is_package else key, value) for value in as_list(values)]
    key, text = _split(str(entry), "--vary takes KEY=A,B or PACKAGE==1.0,2.0")
    return [_variant(key, FlagText(value.strip())) for value in _VALUE.findall(text)]


def _side(entry: Any) -> _Variant:
    if isinstance(entry, Mapping):
        choices = flatten(entry)
        return " ".join(label_of(key, value) for key, value in choices.items()), choices
    try:
        words = split_option(str(entry))
    except ValueError as error:
        raise UsageError(f"--side {entry!r} cannot be parsed: {error}. Check its quotes.") from None
    parts = [_variant(*_split(word, "--side takes 'KEY=VALUE PACKAGE==VERSION ...'")) for word in words]
    return " ".join(label for label, _ in parts), {k: v for _, choices in parts for k, v in choices.items()}


def _split(text: str, usage: str) -> tuple[str, str]:
    """The key, which ends in == for a package, and what follows it."""
    if package := _PACKAGE.fullmatch(text):
        return f"{package[1]}==", package[2]
    key, equals, value = text.partition("=")
    if not equals or not key:
        raise UsageError(f"{usage}, not {text!r}.")
    if key.partition(".")[0].replace("-", "_") not in SETTINGS and re.match(r"\d+\.\d", value):
        raise UsageError(f"{key!r} is not a setting. For a package, write {key}=={value}.")
    return key, FlagText(value)


def _variant(key: str, value: Any) -> _Variant:
    if key.endswith("=="):
        if key[:-2] in SETTINGS:
            raise UsageError(f"{key[:-2]} is a setting, not a package. Write it with one equals sign.")
        return f"{key}{value}", package_choice(f"{key}{value}")
    key = canonical_key(key)
    return (str(value), package_choice(value)) if key == "with" else (label_of(key, value), {key: value})


def label_of(key: str, value: Any) -> str:
    table, _, name = key.partition(".")
    if table == "with":
        return str(value)
    shown = name if name and table not in ("input", "shape") else key.removesuffix(".*")
    return f"{shown}={describe_value(value)}"


def _distinct(labels: list[str]) -> list[str]:
    counts, seen = Counter(labels), Counter[str]()
    distinct = []
    for label in labels:
        seen[label] += 1
        distinct.append(label if counts[label] == 1 else f"{label} #{seen[label]}")
    return distinct
