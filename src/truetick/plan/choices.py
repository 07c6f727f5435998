"""Reads settings, which have one set of names in flags, `--vary`, `--side` and Python."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from packaging.utils import canonicalize_name

from truetick.results.errors import UsageError, unknown
from truetick.results.quantities import format_shape, parse_seconds
from truetick.results.subject import Settings
from truetick.worker.literals import parse_literal
from truetick.workloads.input_files import ALL_INPUTS
from truetick.workloads.request import Request, WorkloadSource

#: Settings by flat key, such as `threads`, `option.optimization` or `with.onnxruntime`.
Choices = dict[str, Any]

TABLES = ("option", "env", "arg", "input", "shape", "dim")


class FlagText(str):
    """A value cut from text such as `arg.n=5`, where a Python caller's own string would stay a string."""


def whole_number(value: object, flag: str, least: int = 1) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,12}\s*", str(value)) or int(str(value)) < least:
        raise UsageError(f"{flag} takes a whole number of at least {least}, not {value!r}.")
    return int(str(value))


def _device(value: object) -> str:
    if not re.fullmatch(r"cpu|(cuda|rocm|opencl)(:\d+)?", str(value)):
        raise UsageError(f"--device takes cpu, cuda:N, rocm:N or opencl:N, not {value!r}.")
    return str(value)


def _cpus(value: Any) -> list[int]:
    text = ",".join(map(str, value)) if isinstance(value, (list, tuple, set, range)) else str(value)
    ranges = [re.fullmatch(r"\s*(\d{1,4})(?:-(\d{1,4}))?\s*", part) for part in text.split(",")]
    cpus = {cpu for r in ranges if r for cpu in range(int(r[1]), int(r[2] or r[1]) + 1)}
    if not all(ranges) or not cpus:
        raise UsageError(f"--cpus takes cores such as 0,2 or 4-7, not {value!r}.")
    return sorted(cpus)


def _metric(value: object) -> str:
    if value not in ("wall", "device"):
        raise UsageError(f"--metric takes wall or device, not {value!r}.")
    return str(value)


def _switch(value: object, name: str) -> bool:
    words = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}
    if str(value).lower() not in words:
        raise UsageError(f"{name} takes on or off, not {value!r}.")
    return words[str(value).lower()]


def _shape(value: Any, name: str) -> list[int]:
    text = "x".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
    sizes = re.split(r"\s*[x×X,]\s*", text.strip("[]() ")) if text not in ("", "scalar") else []  # noqa: RUF001
    if not all(re.fullmatch(r"[0-9]{1,12}", size) for size in sizes):
        raise UsageError(f"--shape {name} takes sizes such as 1x3x224x224, not {value!r}.")
    return [int(size) for size in sizes]


_SCALARS: dict[str, Callable[[Any], object]] = {
    "runtime": str,
    "threads": lambda value: whole_number(value, "--threads"),
    "device": _device,
    "before_each": lambda value: getattr(value, "__name__", str(value)) if callable(value) else str(value),
    "python": str,
    "on": str,
    "pause": lambda value: parse_seconds(value, "--pause"),
    "cold": lambda value: _switch(value, "cold"),
    "cpus": _cpus,
    "flash": str,
    "git": str,
    "repo": str,
    "build": str,
    "build_timeout": lambda value: parse_seconds(value, "--build-timeout"),
    "times_from": str,
    "match": lambda value: str(getattr(value, "pattern", value)),
    "unit": str,
    "tick_rate": str,
    "metric": _metric,
    "keep_on_device": lambda value: _switch(value, "keep_on_device"),
    "runner": str,
}
NAMES = (*_SCALARS, *TABLES, "with")


def canonical_key(key: str) -> str:
    """The flat key for a setting as the user spelled it."""
    head, dot, name = key.partition(".")
    head = head.lstrip("-").replace("-", "_").rstrip("_")
    if head not in NAMES:
        raise unknown("setting", key, [*_SCALARS, "with", *(f"{table}.NAME" for table in TABLES)])
    if head in TABLES and not name and head != "input":
        raise UsageError(f"{head} needs a name, as in {head}.NAME=VALUE.")
    if head in _SCALARS and dot:
        raise UsageError(f"{head} takes no name. Write {head}=VALUE.")
    return f"input.{ALL_INPUTS}" if key == "input" else head + dot + name


def package_choice(requirement: object) -> Choices:
    """Keyed by the package, so that a side's version replaces the common one."""
    name = re.match(r"[A-Za-z0-9][\w.-]*(?=\s*($|[=<>!~\[@;]))", str(requirement))
    return {f"with.{canonicalize_name(name[0]) if name else requirement}": str(requirement)}


def flatten(keywords: Mapping[str, Any]) -> Choices:
    """Tables may be mappings, or `KEY=VALUE` strings as on the command line."""
    choices: Choices = {}
    for keyword, value in keywords.items():
        if value is None:
            continue
        if keyword in TABLES:
            entries = value.items() if isinstance(value, Mapping) else _entries(keyword, as_list(value))
            choices |= {f"{keyword}.{name}": entry for name, entry in entries}
        elif canonical_key(keyword) == "with":
            for requirement in as_list(value):
                choices |= package_choice(requirement)
        else:
            choices[canonical_key(keyword)] = value
    return choices


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple, range)) else [] if value is None else [value]


def split_function(reference: str) -> tuple[str, str]:
    """`file.py:run` as `file.py` and `:run`. Anything else is all file."""
    file, colon, function = reference.rpartition(":")
    return (file, colon + function) if file.endswith(".py") else (reference, "")


def _entries(table: str, items: Iterable[Any]) -> Iterable[tuple[str, Any]]:
    for item in items:
        name, equals, value = item.partition("=") if isinstance(item, str) else ("", "", item)
        if equals and name:
            yield name, FlagText(value)
        elif table == "input":
            yield ALL_INPUTS, item
        else:
            raise UsageError(f"--{table} takes NAME=VALUE, not {item!r}.")


def make_request(source: WorkloadSource, choices: Choices, label: str) -> Request:
    settings = Settings()
    arrays, arguments = {}, {}
    for key, value in choices.items():
        table, _, name = key.partition(".")
        if table in _SCALARS:
            setattr(settings, table, _SCALARS[table](value))
        elif table == "with":
            settings.with_.append(str(value))
        elif table == "shape":
            settings.shape[name] = _shape(value, name)
        elif table == "dim":
            settings.dim[name] = whole_number(value, f"--dim {name}", least=0)
        elif table == "input" and not isinstance(value, (str, os.PathLike)):
            arrays[name] = np.asarray(value)
            settings.input[name] = "an array"
        elif table == "arg":
            arguments[name] = parse_literal(str(value)) if isinstance(value, FlagText) else value
            settings.arg[name] = describe_value(value) if callable(source) else _literal(name, value)
        else:
            getattr(settings, table)[name] = str(value)
    hook = choices.get("before_each")
    return Request(source, settings, label, arrays, arguments, hook if callable(hook) else None)


def describe_value(value: object) -> str:
    """Short text for a label or a record."""
    if isinstance(value, np.ndarray):
        return f"array {format_shape(value.shape)}"
    return str(getattr(value, "__name__", value))[:200]


def _literal(name: str, value: object) -> str:
    """Text is read as on the command line. Any other value must survive the trip as text."""
    from ast import literal_eval

    if isinstance(value, (str, os.PathLike)):
        return str(value)
    try:
        literal_eval(repr(value))
    except (ValueError, SyntaxError):
        raise UsageError(
            f"arg {name} is a {type(value).__name__}, which cannot be sent to another process. "
            "Pass a literal, an array as input=, or the function itself instead of its file."
        ) from None
    return repr(value)
