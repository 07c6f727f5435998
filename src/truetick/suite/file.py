"""Reads truetick.toml into entries, each with one workload and one value of every setting."""

import glob
import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

from truetick.catalog.defaults import FAIL_ABOVE
from truetick.catalog.runtimes import runtime_named
from truetick.catalog.settings import SETTINGS
from truetick.catalog.targets import target_for
from truetick.errors import UsageError, unknown
from truetick.measure.goals import Goals
from truetick.plan.choices import Choices, as_list, flatten, is_table, make_request, split_function
from truetick.plan.goals import parse_goals, refuse_unmeasurable
from truetick.plan.limits import parse_limits, parse_timeout
from truetick.secrecy import masked
from truetick.workloads.language import is_elsewhere
from truetick.workloads.request import Artifact, Command, WorkloadSource

SourceKind = Literal["workload", "cmd", "artifact"]

_KINDS: tuple[SourceKind, ...] = ("workload", "cmd", "artifact")
_LIMITS = ("max_time", "runs", "soak", "threshold", "tolerance", "explain", "functions")
_BOUNDS, _OUTPUTS = ("fail_above", "budget"), "fail_if_outputs_differ"
#: Keys that are no setting of a workload.
_OPTIONS = (*_LIMITS, "timeout", *_BOUNDS, _OUTPUTS, "requirements", "board")
#: `check` chooses the revisions itself, in the repository that holds the file.
_SETTINGS = tuple(name for name in SETTINGS if name not in ("git", "repo"))
_LISTS = ("requirements", *_KINDS, *(name for name, setting in SETTINGS.items() if setting.takes_list))
_FLAG = rf"--({'|'.join(key.replace('_', '-') for key in (*_SETTINGS, *_OPTIONS))})(?![\w-])"


@dataclass(frozen=True)
class SuiteEntry:
    name: str
    kind: SourceKind
    source: str
    #: Settings and options by flat key: its own, and those of `[defaults]`.
    own: Choices
    defaults: Choices

    @property
    def values(self) -> Choices:
        # A count and a time exclude each other, so the entry's choice of either replaces both.
        replaced = ("runs", "max_time") if self.own.keys() & {"runs", "max_time"} else ()
        return {key: value for key, value in self.defaults.items() if key not in replaced} | self.own

    @property
    def file(self) -> str | None:
        return split_function(self.source)[0] if self.kind == "workload" else None


def settings_in(values: Choices) -> Choices:
    return {key: value for key, value in values.items() if key.partition(".")[0] not in _OPTIONS}


def goals_in(values: Choices) -> Goals:
    """The metric that the entry goes by always has a limit."""
    fail_above, budget = (
        [v for key, v in values.items() if key.partition(".")[0] == table] for table in _BOUNDS
    )
    return parse_goals(values.get("metric"), [FAIL_ABOVE, *fail_above], budget, values.get(_OUTPUTS, False))


def source_of(kind: SourceKind, text: str) -> WorkloadSource:
    return Command(text) if kind == "cmd" else Artifact(text) if kind == "artifact" else text


def limits_in(values: Choices) -> dict[str, Any]:
    return {key: values[key] for key in _LIMITS if key in values}


def naming_keys(message: str) -> str:
    """`check` has no such flags. Only plain advice is reworded, as the rest may quote the workload."""
    return re.sub(
        rf"\b(raise|Check) {_FLAG}\.",
        lambda found: f"{found[1]} {_spelled(found[2])} in truetick.toml.",
        message,
    )


def parse_suite(content: bytes, name: str, check_files: bool = True) -> list[SuiteEntry]:
    """Patterns are matched in the current folder. `name` is the file's, for messages."""
    try:
        text = content.decode("utf-8-sig")
        document = tomllib.loads(text)
    except UnicodeError:
        raise UsageError(f"{name} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].strip() if place else ""
        # Secrets are known as NAME=value, and this value may lack a quotation mark.
        line = masked(line, [line, re.sub(r"""['"]?\s*=\s*['"]*""", "=", line)])
        # Quoted, so that a no-break space shows.
        shown = f" The line is {line[:100]!r}." if line else ""
        raise UsageError(f"{name} is not valid TOML: {error}.{shown}") from None
    with _place(name):
        for key in document.keys() - {"defaults", "entry"}:
            if _spelled(key) in (*_SETTINGS, *_OPTIONS):
                raise UsageError(f"{key} is outside any table. Put it under [defaults].")
            raise unknown("table", key, ["defaults", "entry"])
        tables = document.get("entry")
        if not tables or not isinstance(tables, list) or not all(isinstance(t, dict) for t in tables):
            raise UsageError(
                'The file lists no entries. Add [[entry]], and under it workload = "model.onnx".'
            )
    with _place(f"{name}, [defaults]"):
        shared = _with_known(document.get("defaults", {}), ["matrix"])
        matrix = _axes(shared.pop("matrix", {}))
        defaults = _read_values(shared)
    entries: list[SuiteEntry] = []
    for number, table in enumerate(tables, 1):
        with _place(f"{name}, [[entry]] {number}"):
            entries += _expand(table, defaults, matrix, check_files)
    for repeated in (label for label, count in Counter(e.name for e in entries).items() if count > 1):
        raise UsageError(f"{name} lists {repeated!r} twice. Give each entry a name of its own.")
    return entries


def _expand(
    given: dict[str, Any], defaults: Choices, matrix: dict[str, list[Any]], check_files: bool
) -> Iterator[SuiteEntry]:
    table = _with_known(given, ["name", "matrix", *_KINDS])
    kinds = [kind for kind in _KINDS if kind in table]
    if len(kinds) != 1:
        raise UsageError("Give exactly one of workload, cmd and artifact.")
    kind, name, written = kinds[0], table.pop("name", None), table.pop(kinds[0])
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise UsageError(f"name takes text, not {name!r}.")
    if not as_list(written) or not all(isinstance(text, str) and text.strip() for text in as_list(written)):
        raise UsageError(f"{kind} takes text or a list of texts, not {written!r}.")
    own_axes = _axes(table.pop("matrix", {}))
    own = _read_values(table)
    axes = {key: values for key, values in matrix.items() if key not in own} | own_axes
    sources = as_list(written)
    if kind == "workload":
        built = "build" in defaults | own
        sources = [match for pattern in sources for match in _matches(pattern, check_files, built)]
    for source, cell in product(dict.fromkeys(sources), product(*axes.values())):
        varied = dict(zip(axes, cell, strict=True))
        words = [name or source, source if name and source != written else None]
        words += [f"on={own['on']}"] if "on" in own and not name else []
        words += [_cell_label(key, value) for key, value in varied.items()]
        entry = SuiteEntry(" ".join(filter(None, words)), kind, source, own | _read_values(varied), defaults)
        try:
            goals = parse_limits(**limits_in(entry.values), goals=goals_in(entry.values)).goals
            if check_files:
                request = make_request(source_of(kind, source), settings_in(entry.values), entry.name)
                refuse_unmeasurable(goals, [request])
        except UsageError as error:
            raise UsageError(re.sub(_FLAG, lambda flag: _spelled(flag[1]), str(error))) from None
        yield entry


def _cell_label(key: str, value: Any) -> str:
    return " ".join(map(str, as_list(value))) if key == "with" else f"{key}={value}"


def _matches(pattern: str, check_files: bool, built: bool) -> list[str]:
    file, function = split_function(pattern)
    path = os.path.expanduser(file)
    if "\0" in path:
        raise UsageError(f"workload {pattern!r} is not a valid file name. Remove the null character.")
    if os.path.exists(path) or "{worktree}" in file or is_elsewhere(file):
        return [pattern]
    if not re.search(r"[*?[]", file):
        if check_files and not built:
            raise UsageError(
                f"workload {file} does not exist. Check the path, which is relative to this file's folder."
            )
        return [pattern]
    found = sorted(filter(os.path.isfile, glob.glob(path, recursive=True)))
    if check_files and not found:
        raise UsageError(
            f"workload {file} matches no file. Check the pattern, which is relative to this file's folder."
        )
    return [match + function for match in found]


def _spelled(key: str) -> str:
    head, dot, rest = key.partition(".")
    return head.replace("-", "_") + dot + rest


def _with_known(table: Any, extra: list[str]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise UsageError(f"Expected a table of keys and values, not {table!r}.")
    known, spelled = [*_SETTINGS, *_OPTIONS, *extra], {}
    for key, value in table.items():
        if key not in known and _spelled(key) not in known and not _takes_names(key):
            raise unknown("key", key, known)
        if _spelled(key) in spelled:
            raise UsageError(f"{key} is given twice, in two spellings. Remove one.")
        spelled[_spelled(key)] = value
    return spelled


def _takes_names(key: str) -> bool:
    head = _spelled(key).partition(".")[0]
    return is_table(head) or head in _BOUNDS


def _dotted(table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """TOML nests `option.session.x = 1`, though the option's own name has the dot in it."""
    for key, value in table.items():
        if isinstance(value, dict) and not key.startswith("arg."):
            yield from _dotted({f"{key}.{name}": inner for name, inner in value.items()})
        else:
            yield key, value


def _axes(matrix: Any) -> dict[str, list[Any]]:
    with _place("matrix"):
        axes = dict(_dotted(_with_known(matrix, [])))
        for key, values in axes.items():
            if not isinstance(values, list) or not values:
                raise UsageError(f"{key} takes a list of values, such as [1, 2], not {values!r}.")
            for value in values:
                _read_values({key: value})
    return axes


def _read_values(table: dict[str, Any]) -> Choices:
    values: Choices = {}
    for key, value in _dotted(table):
        head = key.partition(".")[0]
        takes_list = head in _LISTS or is_table(key)
        if isinstance(value, list) and not takes_list:
            raise UsageError(
                f"{key} takes one value. To measure each of several, write matrix.{key} = [...]."
            )
        if head != key and not _takes_names(key):
            raise UsageError(f"{head} takes a value, not a table.")
        if isinstance(value, bool) and head not in ("arg", "explain", "functions", _OUTPUTS):
            value = str(value).lower()
        try:
            values |= _read_value(key, value)
        except UsageError as error:
            # The readers speak of flags.
            flag = re.match(r"--[\w-]+( \S+(?= takes))?", str(error))
            raise UsageError(key + str(error)[flag.end() :] if flag else f"{key}: {error}") from None
    return values


def _read_value(key: str, value: Any) -> Choices:
    head, _, name = key.partition(".")
    if key in ("with", "requirements", "board") and not all(isinstance(text, str) for text in as_list(value)):
        raise UsageError(f"{key} takes text, not {value!r}.")
    if head in _BOUNDS:
        # As text, 0.5 is as ambiguous here as on the command line.
        text = f"{name}={value}" if name else str(value)
        parse_goals(name or None, *((text, None) if head == "fail_above" else (None, text)))
        return {key: text}
    if key not in _OPTIONS:
        choices = flatten({key: value})
        settings = make_request("", choices, "").settings
        target_for(settings.on)
        if settings.runtime is not None:
            runtime_named(settings.runtime)
        return choices
    if key in ("explain", "functions", _OUTPUTS) and not isinstance(value, bool):
        raise UsageError(f"{key} takes true or false, not {value!r}.")
    if key == "threshold":
        value = str(value)
    if key == "timeout":
        parse_timeout(value, parse_limits())
    elif key in _LIMITS:
        parse_limits(**{key: value})
    return {key: value}


@contextmanager
def _place(where: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None
