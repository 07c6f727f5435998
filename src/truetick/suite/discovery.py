"""Finds the models and functions in a folder. It only reads files: nothing is imported, run or unpickled."""

import ast
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from truetick.catalog.runtimes import FORMATS, ModelFormat
from truetick.errors import UsageError
from truetick.results.subject import Settings
from truetick.workloads.model_formats import inspect_model
from truetick.workloads.request import Request
from truetick.workloads.resolve import resolve

log = logging.getLogger(__name__)

_INSTALLED = ("site-packages", "dist-packages", "node_modules", "__pycache__")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_TEST_FILE = re.compile(r"(test_.*|.*_test|conftest|setup)\.py")
#: A check calls a function many times, so only a name that says it may be timed will do: never `main`.
_TIMED_NAME = re.compile(r"(run_)?(bench|benchmark|infer|inference|predict)(_\w+)?|run")
#: These make a function into a program or a server's handler, which cannot simply be called.
_ENTRY_POINT = re.compile(r"\b(command|group|route|get|post|task|fixture)\b")


@dataclass(frozen=True)
class Discovery:
    workload: str
    #: Why it cannot be measured as it is.
    problem: str | None = None
    #: The distribution that provides its runtime.
    package: str | None = None
    #: Its named dynamic dimensions, with the sizes that they get by default.
    dims: dict[str, int] = field(default_factory=dict)
    #: The arguments that it must be given.
    arguments: list[str] = field(default_factory=list)


def discover(root: Path) -> Iterator[Discovery]:
    for path in _own_files(root):
        name, form = path.relative_to(root).as_posix(), FORMATS.get(path.suffix.lower())
        name = f"./{name}" if name.startswith("~") else name  # Else it would name a home folder.
        try:
            if path.suffix == ".py" and not _TEST_FILE.fullmatch(path.name):
                yield from _functions(path, name)
            elif form and _may_be_model(path, form):
                log.debug("reading %s", name)
                yield _model(root, name)
        except OSError as error:
            log.warning("Skipped %s, which cannot be read: %s", name, error.strerror)


def _own_files(root: Path) -> Iterator[Path]:
    def is_own(folder: Path) -> bool:
        is_environment = any(os.path.exists(folder / mark) for mark in _ENVIRONMENT_MARKS)
        return not (folder.name.startswith(".") or folder.name in _INSTALLED or is_environment)

    for folder, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if is_own(Path(folder, name)))
        paths = (Path(folder, name) for name in sorted(files) if not name.startswith("."))
        yield from filter(os.path.isfile, paths)


def _may_be_model(path: Path, form: ModelFormat) -> bool:
    """Most libraries and XML files are none."""
    with path.open("rb") as file:
        tells = not form.telltale or re.search(re.escape(form.telltale) + rb"\b", file.read(4096))
    return bool(tells) and not form.is_code


def _model(root: Path, name: str) -> Discovery:
    """It meets the checks that `check` will make before it starts a runtime."""
    try:
        job = resolve(Request(name, Settings(), name, directory=root), timeout=0)
        signature = inspect_model(root / name, name).signature or []
        inputs = job.inputs.feed(signature).inputs
    except UsageError as error:
        return Discovery(name, str(error))
    named = {size for spec in signature for size in spec.shape}
    dims = {dim: size for each in inputs for dim, size in each.defaulted.items() if dim in named}
    return Discovery(name, package=job.runtime_package, dims=dims)


def _functions(path: Path, name: str) -> Iterator[Discovery]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Such as for a bad escape, which is not our affair.
            module = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        log.warning("Skipped %s, which is not valid Python", name)
        return
    defined = {
        node.name: node for node in module.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    for function in defined.values():
        decorators = (ast.unparse(node).partition("(")[0] for node in function.decorator_list)
        if _TIMED_NAME.fullmatch(function.name) and not any(map(_ENTRY_POINT.search, decorators)):
            needed = _required(function.args)
            problem = _import_problem(module, path)
            if needed and not problem:
                problem = "The function needs arguments. Give each a value with arg.NAME, or a default."
            yield Discovery(f"{name}:{function.name}", problem, arguments=needed)


def _import_problem(module: ast.Module, path: Path) -> str | None:
    """Looking up a top-level name imports nothing. What may change `sys.path` ends the search."""
    folders = [str(folder) for folder in path.absolute().parents]
    for node in module.body:
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            names = [node.module or ""] if isinstance(node, ast.ImportFrom) else [n.name for n in node.names]
            for top in (name.partition(".")[0] for name in names):
                if not (top in sys.modules or PathFinder.find_spec(top, folders) or find_spec(top)):
                    return (
                        f"The file imports {top}, which is not installed here. Install the package, or set "
                        "the key requirements or python."
                    )
        elif any(isinstance(inner, ast.Attribute) and inner.attr == "path" for inner in ast.walk(node)):
            break
    return None


def _required(arguments: ast.arguments) -> list[str]:
    positional = [*arguments.posonlyargs, *arguments.args]
    keywords = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    required = positional[: len(positional) - len(arguments.defaults)]
    return [each.arg for each in (*required, *(keyword for keyword, default in keywords if default is None))]
