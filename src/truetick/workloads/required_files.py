"""The files here that a workload needs when it runs on another machine.

A relative path that names something here is taken to mean that. An absolute one is the other machine's own,
unless it is the workload itself or lies in a revision's worktree.
"""

import ast
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from truetick.workloads.job import Job
from truetick.workloads.request import split_function

_LONGEST_PATH = 1000
_PYTEST_FILES = (
    "conftest.py",
    "__init__.py",
    "pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)


def required_files(job: Job, command_words: Iterable[str]) -> list[Path]:
    """Files and folders, by absolute path."""
    settings, directory = job.settings, job.directory or Path.cwd()
    given = [*settings.arg.values(), *settings.option.values()]
    given += [part for value in settings.env.values() for part in value.split(os.pathsep)]
    named = [*given, *command_words]
    found = [
        *job.files,
        *(path for name in named for path in _here(name, [directory]) if _is_part(path, directory)),
    ]
    functions = [job.before_each, job.source if job.workload.kind == "function" else None]
    scripts = [Path(split_function(text)[0]) for text in functions if isinstance(text, str)]
    if job.runtime == "pytest":
        folders = [folder for folder in scripts[-1].parents if folder.is_relative_to(directory)]
        found += [path for name in _PYTEST_FILES for path in _here(name, folders)]
    scripts += [path for path in found if path.suffix == ".py" and path.is_file()]
    for script in scripts:
        found += with_imports(script, [script.parent, directory])
    if job.origin and job.origin.worktree:
        tree = job.origin.worktree
        uses_tree = job.workload.kind != "model" or any(tree in text for text in given)
        found += [Path(tree)] if uses_tree else []
    return list(dict.fromkeys(found))


def _is_part(path: Path, directory: Path) -> bool:
    """A mere `.` or `..` must not send a whole home folder."""
    return not directory.is_relative_to(path)


def _here(name: str, folders: Iterable[Path]) -> Iterator[Path]:
    if 0 < len(name) < _LONGEST_PATH and not os.path.isabs(name):
        paths = (os.path.normpath(folder / name) for folder in folders)
        yield from map(Path, filter(os.path.exists, paths))


def with_imports(script: Path, roots: list[Path]) -> list[Path]:
    """It, the modules and packages beside it that it imports, and the files that their strings name."""
    found = {script: None}
    unread = [script]
    while unread:
        source = unread.pop()
        for path in _mentioned(source, roots):
            if path not in found:
                found[path] = None
                unread += path.rglob("*.py") if path.is_dir() else [path] if path.suffix == ".py" else []
    return list(found)


def _mentioned(source: Path, roots: list[Path]) -> Iterator[Path]:
    try:
        nodes = ast.walk(ast.parse(source.read_bytes()))
    except (SyntaxError, ValueError, OSError, RecursionError):
        return  # The worker will say what is wrong with it.
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            absolute = [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
            for module in [alias.name for alias in node.names] if isinstance(node, ast.Import) else absolute:
                top = str(module).partition(".")[0]
                yield from _here(f"{top}.py", roots)
                yield from (path for path in _here(top, roots) if next(path.rglob("*.py"), None))
        elif name := _spelled(node):
            # Not hidden files: those that code merely mentions, such as .env, tend to hold secrets.
            files = _here(name, [source.parent, *roots])
            yield from (path for path in files if path.is_file() and not path.name.startswith("."))


def _spelled(node: ast.AST) -> str:
    """The constant end of a path, also of `HERE / "data" / "a.npy"` and `join(HERE, "data", "a.npy")`."""
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else ""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        return os.path.join(_spelled(node.left), _spelled(node.right))
    if isinstance(node, ast.Call) and len(node.args) > 1:
        return os.path.join(*(_spelled(part) if isinstance(part, ast.Constant) else "" for part in node.args))
    return ""
