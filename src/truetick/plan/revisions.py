"""Moves a request from the user's checkout into a revision's worktree, so that it runs that code."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from truetick.builds.cache import cache_root
from truetick.builds.placeholders import WORKTREE, in_shell, in_text, words_of
from truetick.builds.revisions.git import Repository, ask_git, note_uncommitted
from truetick.builds.revisions.guards import refuse_its_libraries, refuse_shared_install, refuse_the_checkout
from truetick.builds.revisions.layout import import_roots, packages_in
from truetick.builds.revisions.untracked_files import (
    add_to_worktree,
    is_model,
    untracked_models,
    with_neighbours,
)
from truetick.builds.revisions.worktrees import Build, worktree_for
from truetick.catalog.settings import Setting, given
from truetick.errors import UsageError, WorkloadError
from truetick.plan.choices import split_function
from truetick.results.subject import Settings
from truetick.worker.system import system
from truetick.workloads.job import Job
from truetick.workloads.language import is_elsewhere
from truetick.workloads.model_formats import inspect_model
from truetick.workloads.reported_times import check_reporting
from truetick.workloads.request import (
    Artifact,
    Command,
    InstalledFirmware,
    Origin,
    Request,
    WorkloadSource,
    name_of,
)
from truetick.workloads.resolve import is_runnable, resolve

_SEARCH_PATHS = ("PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD", system.library_path)


def job_for(request: Request, timeout: float) -> Job:
    """Builds the request's revision first, if it names one."""
    settings = request.settings
    if settings.git is None:
        if settings.repo or settings.build or settings.build_timeout:
            raise UsageError(
                "--repo and --build need revisions to compare. Add --vary git=A,B, or remove those options."
            )
        return resolve(request, timeout)
    if callable(request.source) or isinstance(request.source, InstalledFirmware):
        raise UsageError(
            f"{name_of(request.source)} is already loaded, so it is the same at every revision. "
            "Give 'file.py:function', a command or an artifact."
        )
    check_reporting(request)
    if settings.build_timeout == 0:
        raise UsageError("--build-timeout must be above zero. Give a duration such as 2h.")
    refuse_shared_install(settings.build or "")
    move = WorktreeRequest(request)
    moved = move.request()
    try:
        job = resolve(moved, timeout)
    except UsageError as error:
        # Its advice must name the user's files, not their copies in the cache.
        raise UsageError(str(error).replace(f"{moved.directory}{os.sep}", "")) from None
    move.check_use()
    # People know it by the name that they gave it, which is the same at every revision.
    workload = msgspec.structs.replace(job.workload, name=name_of(request.source))
    return replace(
        job, workload=workload, notes=(*job.notes, *move.notes), size=job.size or move.artifact_size
    )


def named_files(request: Request) -> list[str]:
    """Whatever in it may name a file, relative to the current folder."""
    source, settings = request.source, request.settings
    words = (
        words_of(source.line) if isinstance(source, Command) else [source] if isinstance(source, str) else []
    )
    words += filter(None, [settings.before_each, *settings.arg.values(), *settings.env.values()])
    files = (split_function(word)[0] for word in words)
    return [file for file in files if file != settings.times_from and len(file) < 1000]


def _within_worktree(file: str) -> str:
    return file.removeprefix(f"{WORKTREE}/").removeprefix(WORKTREE + os.sep)


def _filled(value: Any, setting: Setting, tree: Path) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, setting, tree) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, setting, tree) for item in value]
    return (in_shell if setting.worktree == "command" else in_text)(value, tree)


class WorktreeRequest:
    def __init__(self, request: Request) -> None:
        self._request = request
        settings, source = request.settings, request.source
        assert settings.git
        repository = Repository.at(settings.repo or ".")
        self._root = repository.root
        self._copied: set[str] = set()
        self.notes: list[str] = []
        self.artifact_size: int | None = None
        self._commit = repository.commit(settings.git, "git=")
        if settings.git != self._commit:
            note_uncommitted(repository, self._commit)
        self._from_inside = Path.cwd().is_relative_to(self._root)
        self._subfolder = Path.cwd().relative_to(self._root) if self._from_inside else Path()
        self._artifacts = [_within_worktree(source.path)] if isinstance(source, Artifact) else []
        # A build is written for the folder that --repo names, as `git -C` would take it.
        named = Path(settings.repo or ".").expanduser().resolve()
        self._built_in = named.relative_to(self._root) if named.is_relative_to(self._root) else Path()
        build = Build(repository, settings.build, settings.build_timeout, self._built_in, self._artifacts)
        self._tree = worktree_for(self._commit, build)

    def request(self) -> Request:
        request, tree = self._request, self._tree
        if not self._artifacts:
            named = [name for file in named_files(request) if (name := self._in_repository(file))]
            # Every untracked model, since only the workload's code knows which it opens.
            weights = [file for name in named for file in self._weights_of(name)]
            wanted = with_neighbours(self._root, named) + weights + untracked_models(self._root)
            self._copied = add_to_worktree(self._root, tree, wanted)
            if taken := sorted(self._copied.intersection(named + weights)):
                self.notes.append(
                    f"These files came from your checkout, not from the revision: {', '.join(taken)}. If "
                    "each revision should make its own, add --build."
                )
        directory = tree / self._subfolder
        if isinstance(request.source, Command) and not self._from_inside and self._names_files_here():
            directory = Path.cwd()
        directory.mkdir(parents=True, exist_ok=True)
        return replace(
            request,
            source=self._source(directory),
            settings=self._settings(),
            directory=directory,
            origin=self._origin(directory),
        )

    def check_use(self) -> None:
        """A model runs none of the project's code unless it is told to."""
        if self._runs_python() or self._artifacts or self._mentions_worktree():
            return
        source = name_of(self._request.source)
        name = self._in_repository(source)
        is_tracked = name and ask_git(self._root, "log", "-1", "--all", "--format=%H", "--", name)
        # As when the build makes it, or a submodule holds it.
        is_own = name and name not in self._copied
        if not is_tracked and not is_own:
            raise UsageError(
                f"Neither {source} nor its runtime is in the repository, so every revision would measure "
                f"the same thing. Point to the revision's runtime with --env PYTHONPATH={WORKTREE}/FOLDER "
                f"or --with {WORKTREE}, or use --artifact."
            )

    def _in_repository(self, file: str) -> str | None:
        """Its name from the top. From outside the repository, one that is not here is sought there."""
        if (inside := _within_worktree(file)) != file:
            path = self._root / inside
        elif not os.path.lexists(path := Path(os.path.expanduser(file)).absolute()):
            path = path if self._from_inside else self._root / self._built_in / file
        path = Path(os.path.realpath(path.parent), path.name)
        return (
            path.relative_to(self._root).as_posix() if path.is_relative_to(self._root) and path.name else None
        )

    def _weights_of(self, name: str) -> list[str]:
        """A model may keep them in files of any name."""
        try:
            files = inspect_model(self._root / name, name).external_files
        except (UsageError, OSError):
            return []  # The revision's own may be whole.
        return [found for file in files if (found := self._in_repository(str(file)))]

    def _moved(self, reference: str) -> str:
        file, function = split_function(reference)
        name = self._in_repository(file)
        if name is None:
            return os.path.abspath(os.path.expanduser(file)) + function
        if os.path.exists(self._tree / name):
            return str(self._tree / name) + function
        if is_model(self._root / name) or not (self._root / name).is_file():
            raise UsageError(f"{file} is neither in {self._commit[:10]} nor in the checkout. Check the path.")
        raise UsageError(
            f"{file} is not in {self._commit[:10]}. Generate the file with --build, and name it with "
            "--artifact."
        )

    def _source(self, directory: Path) -> WorkloadSource:
        source = self._request.source
        if isinstance(source, Command):
            refuse_the_checkout(source.line, self._request.settings, directory, self._root, self._tree)
            return self._command(in_shell(source.line, self._tree))
        if isinstance(source, Artifact):
            top = self._tree if source.path.startswith(WORKTREE) else self._tree / self._built_in
            path = Path(os.path.normpath(top / self._artifacts[0]))
            if not path.is_relative_to(self._tree):
                raise UsageError(f"--artifact {source.path} is outside the worktree. Give a relative path.")
            if not path.is_file():
                message = f"The build of {self._commit[:10]} made no {source.path}. Check --artifact."
                raise WorkloadError(f"{message} See {self._tree.with_name('build.log')}.")
            self.artifact_size = path.stat().st_size
            is_model_file = is_runnable(path.name) or self._request.settings.runtime
            return (
                str(path)
                if is_model_file or not system.is_program(str(path))
                else self._command(system.quote(str(path)))
            )
        return source if is_elsewhere(str(source)) else self._moved(str(source))

    def _command(self, line: str) -> Command:
        name = system.library_path
        inline = re.search(rf"\b{name}=(\S+)", line)
        outer = self._request.settings.env.get(name, os.environ.get(name, ""))
        paths = re.sub("['\"]", "", inline[1]) if inline else in_text(outer, self._tree)
        refuse_its_libraries(name, paths, self._root, self._tree)
        return Command(line)

    def _names_files_here(self) -> bool:
        return any(not os.path.isabs(f) and os.path.isfile(f) for f in named_files(self._request))

    def _mentions_worktree(self) -> bool:
        chosen = given(self._request.settings)
        return any(s.worktree in ("code", "command") and WORKTREE in str(value) for s, value in chosen)

    def _runs_python(self) -> bool:
        return isinstance(self._request.source, Command) or ".py:" in name_of(self._request.source)

    def _installs_itself(self) -> bool:
        settings = self._request.settings
        return any(WORKTREE in text for text in (*settings.with_, settings.python or ""))

    def _settings(self) -> Settings:
        asked, tree = self._request.settings, self._tree
        filled = {s.attribute: _filled(value, s, tree) for s, value in given(asked) if s.worktree}
        settings = msgspec.structs.replace(asked, git=self._commit, **filled)
        settings.before_each = asked.before_each and self._moved(asked.before_each)
        if self._runs_python() and not self._installs_itself():
            # Ahead of site-packages, where an editable install points to the checkout.
            roots = map(str, import_roots(tree / self._built_in))
            paths = [settings.env.get("PYTHONPATH"), *roots, os.environ.get("PYTHONPATH")]
            settings.env = settings.env | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
        return settings

    def _origin(self, directory: Path) -> Origin:
        settings = self._request.settings
        searches_the_tree = any(WORKTREE in settings.env.get(name, "") for name in _SEARCH_PATHS)
        expects_its_packages = (self._runs_python() or searches_the_tree) and not self._installs_itself()
        # A command that runs elsewhere, and is not told of the worktree, can reach it only through Python.
        is_told = self._mentions_worktree() or WORKTREE in name_of(self._request.source)
        runs_elsewhere = not directory.is_relative_to(self._tree) and not is_told
        is_runtime = searches_the_tree and not self._runs_python() and not self._installs_itself()
        return Origin(
            worktree=str(self._tree),
            foreign=[str(self._root), str(self._tree.parent.parent)],
            exempt=[str(cache_root() / "environments")],
            packages=packages_in(self._tree) if expects_its_packages else [],
            must_load=(is_runtime and not self._artifacts) or runs_elsewhere,
        )
