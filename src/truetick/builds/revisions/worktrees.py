"""Turns a commit into a built copy of its files, in the cache."""

import logging
import math
import os
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from truetick.builds.cache import BuildFailed, cached
from truetick.builds.placeholders import in_shell, words_of
from truetick.builds.revisions.git import GitError, Repository, ask_git, git, git_environment, listed
from truetick.builds.revisions.untracked_files import copy_into, is_model
from truetick.builds.tools import run_tool
from truetick.catalog import defaults
from truetick.secrecy import without_secrets
from truetick.worker.system import system

log = logging.getLogger(__name__)

_GITLINK = "160000"
#: With other values of these, the same command builds something else.
_BUILD_VARIABLES = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_ARGS", "RUSTFLAGS")
#: As GCC, Clang, MSVC and rustc write it. CMake gives the reason on the next line.
_COMPILER_ERROR = re.compile(
    r"^(.*: )?(fatal )?error(\[\w+\]| \w+)?: .*|^CMake Error.*(\n  .*)?", re.MULTILINE
)


@dataclass(frozen=True)
class Build:
    repository: Repository
    command: str | None
    #: For each of its steps.
    timeout: float | None
    #: Where in the tree the command runs.
    subfolder: Path
    #: What it is meant to make, and so must never be taken from the checkout.
    artifacts: Sequence[str] = ()


def worktree_for(commit: str, build: Build) -> Path:
    root = build.repository.root
    named = [_git_name(build.subfolder / word) for word in words_of(build.command or "")]
    made = {_git_name(build.subfolder / artifact) for artifact in build.artifacts}
    models = [
        name
        for name in named
        if is_model(root / name)
        and name not in made
        and not (Path(name).anchor or name.startswith(".."))
        and (root / name).is_file()
        if ask_git(root, "cat-file", "-e", f"{commit}:{name}") is None
    ]
    recipe: dict[str, object] = {"repository": str(build.repository.storage), "commit": commit}
    if build.command:
        recipe |= {
            "build": build.command,
            "in": str(build.subfolder),
            "variables": {name: os.environ[name] for name in _BUILD_VARIABLES if name in os.environ},
            "tools": [_stamp(shutil.which(tool)) for tool in ("cc", "c++", "python3")],
            "models": [_stamp(root / name) for name in models],
        }

    def make(folder: Path) -> None:
        # Without a build it is quick, and worth no more than a passing status.
        log.log(logging.INFO if build.command else logging.DEBUG, "Building %s", commit[:10])
        tree, build_log = folder / "tree", folder / "build.log"

        def run(command: list[str], cwd: Path) -> None:
            _run_step(command, cwd, build_log, commit[:10], build.timeout or defaults.BUILD_SECONDS)

        try:
            _check_out(build.repository, commit, tree, run)
        except GitError as error:
            with build_log.open("a", errors="replace") as file:
                print(error, file=file)
            raise BuildFailed(f"{commit[:10]} cannot be checked out: {error}.", build_log) from None
        if build.command:
            # Never links: the build may write the model anew, which must not reach the checkout.
            copy_into(root, tree, models, copy_bytes=math.inf)
            (tree / build.subfolder).mkdir(parents=True, exist_ok=True)
            run(system.shell(in_shell(build.command, tree)), tree / build.subfolder)

    return cached("revisions", recipe, make, lambda folder: (folder / "tree").is_dir()) / "tree"


def _git_name(path: Path) -> str:
    return Path(os.path.normpath(path)).as_posix()


def _run_step(command: list[str], cwd: Path, build_log: Path, title: str, timeout: float) -> None:
    what, shown = ("checkout", None) if command[0] == "git" else ("build", command[-1])
    what, env = f"The {what} of {title}", git_environment() | {"PWD": str(cwd)}

    def remind(seconds: float) -> None:
        log.info("%s has run for %.0f s of its --build-timeout. See %s", what, seconds, build_log)

    status, printed = run_tool(
        command, env, log=build_log, shown=shown, cwd=cwd, timeout=timeout, as_tree=True, remind=remind
    )
    if status is None:
        raise BuildFailed(
            f"{what} did not finish in {timeout:.4g} s, and was stopped. If it needs longer, raise "
            "--build-timeout.",
            build_log,
        )
    if status:
        cause = _cause_in(without_secrets(printed))
        raise BuildFailed(f"{what} failed with status {status}{cause and ': '}{cause}.", build_log)


def _cause_in(printed: str) -> str:
    """A compiler's first error, or else the last line. make, Ninja and CMake end by saying only "failed"."""
    first = _COMPILER_ERROR.search(printed)
    line = first[0] if first else printed.strip().rpartition("\n")[2]
    return " ".join(line.split())[:200].rstrip(".")


def _stamp(path: str | Path | None) -> str | None:
    if path is None:
        return None
    status = os.stat(path)
    return f"{os.path.realpath(path)} {status.st_size} {status.st_mtime_ns}"


def _check_out(source: Repository, commit: str, tree: Path, run: Callable[[list[str], Path], None]) -> None:
    """A repository of its own that reads the source's objects. `git worktree` would write to the source."""
    tree.mkdir(parents=True, exist_ok=True)
    git(tree, "init", "--quiet", "--template=", *(["--object-format=sha256"] if len(commit) > 40 else []))
    (tree / ".git/objects/info/alternates").write_bytes(os.fsencode(f"{source.storage.as_posix()}/objects\n"))
    if source.is_shallow:
        shutil.copy(source.storage / "shallow", tree / ".git")
    if ask_git(source.root, "config", "--get-regexp", r"remote\..*\.promisor"):
        # A partial clone fetches what it lacks when it is asked for the contents.
        nothing = git(source.root, "hash-object", "-t", "tree", os.devnull)
        run(["git", "diff", "--shortstat", nothing, commit], source.root)
    # Builds ask `git describe` for their version, and submodules' addresses may be relative to the origin.
    tags = git(source.root, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    (tree / ".git/packed-refs").write_bytes(os.fsencode(tags + "\n" if tags else ""))
    origin = ask_git(source.root, "config", "remote.origin.url") or str(source.root)
    git(tree, "config", "remote.origin.url", origin)
    if tree.drive:
        git(tree, "config", "core.longpaths", "true")  # The cache's folder is deeper than most checkouts.
    run(["git", "-c", f"core.hooksPath={os.devnull}", "checkout", "--quiet", "--detach", commit], tree)
    declared = listed(ask_git(tree, "config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$"))
    names = {
        path: key[len("submodule.") : -len(".path")] for key, _, path in (e.partition("\n") for e in declared)
    }
    for entry in listed(git(tree, "ls-files", "-z", "--stage", "--", *names)) if names else ():
        details, _, path = entry.partition("\t")
        mode, pinned, _ = details.split()
        if mode != _GITLINK or path not in names:
            continue
        if local := _holding(pinned, [source.root / path, source.storage / "modules" / names[path]]):
            _check_out(local, pinned, tree / path, run)
        else:
            run(["git", "submodule", "update", "--init", "--recursive", "--", path], tree)


def _holding(commit: str, folders: Sequence[Path]) -> Repository | None:
    """The user's own copy of a submodule spares a download for every revision."""
    found = (f for f in folders if f.is_dir() and ask_git(f, "cat-file", "-e", commit) is not None)
    return next(map(Repository.at, found), None)
