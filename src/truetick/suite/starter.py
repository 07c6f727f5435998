"""Writes a first truetick.toml, with comments that teach its keys."""

import re
import textwrap
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from truetick.builds.placeholders import WORKTREE
from truetick.catalog.defaults import FAIL_ABOVE, MAX_SECONDS, as_typed
from truetick.errors import UsageError
from truetick.report.render.text import printable
from truetick.results.atomic import check_writable, create
from truetick.suite.discovery import Discovery, discover

_OPENING = f"""\
# The workloads that truetick times. Paths are relative to this file's folder.
#
#   truetick check                  times each entry
#   truetick check --against main   fails if an entry is slower than on main

# These apply to every entry, unless the entry sets the same key. Most options of
# `truetick bench --help` are keys too: --before-each is before_each.
[defaults]
# Fail if an entry is confidently slower by more than this.
fail_above = "{FAIL_ABOVE:.0%}"
# Fix the thread count, so that it does not depend on the machine.
# threads = 1
# The time budget for each entry. Raise it if a result is undecided.
# max_time = "{as_typed(2 * MAX_SECONDS)}"
# Install each revision's own dependencies, so that upgrades are tested too.
# requirements = "requirements.txt"
"""


def write_starter(path: Path) -> list[Discovery]:
    """Returns what it found in the folder of `path`, which includes what it had to comment out."""
    if path.is_symlink() or path.is_file():
        raise UsageError(
            f"{path} already exists, and was left as it is. Edit it, or write another file: "
            "truetick init other.toml."
        )
    check_writable(path)
    found = [_nameable(each) for each in discover(path.parent)]
    if all(each.problem for each in found):
        reasons = "".join(f"\n  {printable(f'{each.workload}: {each.problem}')}" for each in found)
        raise UsageError(
            f"Found no model or function that is ready to time in {path.parent.absolute()}, so {path} was "
            "not written. Add a model file, or a Python function named run that takes no arguments, and "
            f"run `truetick init` again.{reasons}"
        )
    installed = {(each.name or "").lower().replace("_", "-") for each in metadata.distributions()}
    create(path, "\n".join([_OPENING, *(_entry(each, installed) for each in found)]).encode())
    return found


def _nameable(found: Discovery) -> Discovery:
    # TOML has no way to write bytes that are not UTF-8, and a check would fill in the placeholder.
    if re.search("[\ud800-\udfff]", found.workload) or WORKTREE in found.workload:
        return replace(found, problem="This file's name cannot be used in truetick.toml. Rename the file.")
    return found


def _entry(found: Discovery, installed: set[str]) -> str:
    lines = ["[[entry]]", f"workload = {_quoted(found.workload)}"]
    lines += [f"arg.{_key(name)} = ..." for name in found.arguments]
    if found.problem:
        lines = [*textwrap.wrap(printable(found.problem), 96), *lines]
        return "".join(f"# {line}\n" for line in lines)
    # A variant such as onnxruntime-gpu will do.
    if found.package and not any(f"{name}-".startswith(f"{found.package}-") for name in installed):
        lines += [
            f"# {found.package} is not installed, so truetick will install it in a cached environment.",
            f"with = {_quoted(found.package)}",
        ]
    if found.dims:
        lines += ["# The model's dynamic dimensions, at their default sizes. Set those of production."]
        lines += [f"# dim.{_key(name)} = {size}" for name, size in found.dims.items()]
    return "".join(f"{line}\n" for line in lines)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _quoted(name)


def _quoted(text: str) -> str:
    escaped = (f"\\{c}" if c in '"\\' else c if printable(c) == c else f"\\u{ord(c):04x}" for c in text)
    return f'"{"".join(escaped)}"'
