"""Reads settings, which have one set of names in flags, `--vary`, `--side` and Python."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from packaging.utils import canonicalize_name

from truetick.catalog.settings import SETTINGS
from truetick.errors import UsageError, unknown
from truetick.quantities import format_shape
from truetick.results.subject import Settings
from truetick.secrecy import note_secrets
from truetick.worker.literals import parse_literal
from truetick.workloads.input_files import ALL_INPUTS
from truetick.workloads.request import Request, WorkloadSource, name_of
from truetick.workloads.request import split_function as split_function

#: Settings by flat key, such as `threads`, `option.optimization` or `with.onnxruntime`.
Choices = dict[str, Any]


class FlagText(str):
    """A value cut from text such as `arg.n=5`, where a Python caller's own string would stay a string."""


def is_table(name: str) -> bool:
    return name in SETTINGS and SETTINGS[name].is_table


def canonical_key(key: str) -> str:
    """The flat key for a setting as the user spelled it."""
    head, dot, name = key.partition(".")
    head = head.lstrip("-").replace("-", "_").rstrip("_")
    if head not in SETTINGS:
        raise unknown("setting", key, [f"{n}.NAME" if s.is_table else n for n, s in SETTINGS.items()])
    if is_table(head) and not name and head != "input":
        raise UsageError(f"{head} needs a name, as in {head}.NAME=VALUE.")
    if dot and not is_table(head) and head != "with":
        raise UsageError(f"{head} takes no name. Write {head}=VALUE.")
    return f"input.{ALL_INPUTS}" if key == "input" else head + dot + name


def package_choice(requirement: object) -> Choices:
    """Keyed by the package, so that a side's version replaces the common one."""
    name = re.match(r"(conda:)?[A-Za-z0-9][\w.-]*(?=\s*($|[=<>!~\[@;]))", str(requirement))
    return {f"with.{canonicalize_name(name[0]) if name else requirement}": str(requirement)}


def flatten(keywords: Mapping[str, Any]) -> Choices:
    """Tables may be mappings, or `KEY=VALUE` strings as on the command line."""
    choices: Choices = {}
    for keyword, value in keywords.items():
        if value is None:
            continue
        if is_table(keyword):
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
    note_secrets(name_of(source))
    settings = Settings()
    arrays, arguments = {}, {}
    for key, value in choices.items():
        table, _, name = key.partition(".")
        setting = SETTINGS[table]
        # The name of a package or a tensor, such as google-auth or token, says nothing of its value.
        note_secrets(value, name if table in ("env", "arg", "option") else "")
        if table == "with":
            settings.with_.append(str(value))
        elif table == "input" and not isinstance(value, (str, os.PathLike)):
            arrays[name] = np.asarray(value)
            settings.input[name] = "an array"
        elif table == "arg":
            arguments[name] = parse_literal(str(value)) if isinstance(value, FlagText) else value
            settings.arg[name] = describe_value(value) if callable(source) else _literal(name, value)
        elif setting.is_table:
            getattr(settings, table)[name] = setting.parse(value, f"{setting.flag} {name}")
        else:
            setattr(settings, table, setting.parse(value, setting.flag))
    hook, score = (given if callable(given := choices.get(key)) else None for key in ("before_each", "score"))
    return Request(source, settings, label, arrays, arguments, hook, score)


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
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise UsageError(
            f"arg {name} is a {type(value).__name__}, which cannot be sent to another process. Pass a "
            "Python literal, pass an array as input=, or pass the function itself instead of "
            "'file.py:function'."
        ) from None
    return repr(value)
