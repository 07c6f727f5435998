"""Turns pytest's options and tests into the entries of a check."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from truetick.builds.revisions.git import ask_git
from truetick.catalog.defaults import SUITE_FILE
from truetick.errors import UsageError
from truetick.suite.file import SuiteEntry, parse_suite

#: Of `[defaults]`, what says how a revision is built. The other keys are meant for the file's own entries.
_INHERITED = ("build", "build_timeout", "requirements", "python", "with", "env")
_OPTIONS = "the --truetick options"
_SWITCHES = {"true": True, "false": False}


def workload_of(test: pytest.Item) -> str:
    """Its id, from the folder that pytest was started in."""
    file = Path(os.path.relpath(test.path, test.config.invocation_params.dir)).as_posix()
    return f"{file}::{test.nodeid.partition('::')[2]}"


def project_folder(config: pytest.Config) -> str:
    """Where builds run and imports start: pytest's root folder, if the current one lies within that."""
    root = config.rootpath.resolve()
    is_above = config.invocation_params.dir.resolve().is_relative_to(root) and not os.path.isfile(SUITE_FILE)
    is_usable = is_above and ask_git(root, "rev-parse", "--show-toplevel")
    return os.path.relpath(root, config.invocation_params.dir.resolve()) if is_usable else os.curdir


def entries_for(config: pytest.Config, workloads: Sequence[str]) -> list[SuiteEntry]:
    shared = _keys(config)
    tables = ({"workload": workload} | shared for workload in workloads)
    # As the text of a suite file, so that every key is read and checked as it is there.
    text = "".join(f"[[entry]]\n{''.join(map(_line, table.items()))}" for table in tables)
    try:
        entries = parse_suite(text.encode(errors="replace"), _OPTIONS, check_files=False)
    except UsageError as error:
        raise UsageError(re.sub(rf"^{_OPTIONS}, \[\[entry]] \d+", f"In {_OPTIONS}", str(error))) from None
    if len(entries) != len(workloads):
        raise UsageError("--truetick-set takes no matrix. Give the cases with pytest.mark.parametrize.")
    inherited = _inherited(Path(SUITE_FILE))
    folder = {"repo": project_folder(config)}
    return [
        replace(entry, name=entry.source, own=entry.own | folder, defaults=inherited) for entry in entries
    ]


def _line(item: tuple[str, Any]) -> str:
    return " = ".join(json.dumps(part, ensure_ascii=False) for part in item) + "\n"


def _keys(config: pytest.Config) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for text in config.option.truetick_fail_above or ():
        metric, _, limit = text.rpartition("=")
        keys[f"fail_above.{metric}" if metric else "fail_above"] = limit
    for text in config.option.truetick_set or ():
        key, equals, value = text.partition("=")
        if not equals or key in ("name", "workload"):
            raise UsageError(f"--truetick-set takes a setting as KEY=VALUE, such as threads=1; not {text!r}.")
        is_list = key in ("with", "requirements")
        keys[key] = [*keys.get(key, ()), value] if is_list else _SWITCHES.get(value, value)
    if passed_on := list(_options_for_workers(config.invocation_params.args, config.option.file_or_dir)):
        own = keys.get("env.PYTEST_ADDOPTS", os.environ.get("PYTEST_ADDOPTS", ""))
        keys["env.PYTEST_ADDOPTS"] = f"{own} {shlex.join(passed_on)}".strip()
    return keys


def _options_for_workers(arguments: Sequence[object], paths: Sequence[str]) -> Iterator[str]:
    """A test may need any of them, such as a conftest.py's `--run-slow`, but none that chooses tests."""
    words = map(str, arguments)
    for word in words:
        is_ours = word.startswith("--truetick-")
        if word in ("-k", "-m") or (is_ours and "=" not in word and word != "--truetick-strict"):
            next(words, None)
        elif not is_ours and word not in (*paths, "--pyargs", "--"):
            yield word


def _inherited(file: Path) -> dict[str, Any]:
    if not file.is_file():
        return {}
    defaults = parse_suite(file.read_bytes(), SUITE_FILE, check_files=False)[0].defaults
    return {key: value for key, value in defaults.items() if key.partition(".")[0] in _INHERITED}
