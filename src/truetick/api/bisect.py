"""The verb that finds which commit or release made a workload slower."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec
from packaging.requirements import Requirement

from truetick.api.measuring import Duration, WorkloadArgument
from truetick.builds.cache import BuildFailed, folder_for, locked
from truetick.builds.python.releases import Releases
from truetick.builds.revisions.commits import Commits
from truetick.builds.revisions.git import Repository, ask_git
from truetick.catalog.targets import LOCAL, target_for
from truetick.measure.bisect import search as bisecting
from truetick.measure.bisect.run import BisectWorkload
from truetick.measure.bisect.saved_search import SavedSearch
from truetick.plan.batch import stamped
from truetick.plan.choices import Choices, flatten, make_request, package_choice
from truetick.plan.limits import parse_limits, parse_timeout
from truetick.plan.revisions import job_for, named_files
from truetick.plan.sides import plain_requests, sources_of
from truetick.results.bisection import Bisection, Revision
from truetick.results.errors import Error, Interrupted, UsageError
from truetick.targets.interfaces import Launcher
from truetick.targets.lock import exclusive
from truetick.targets.registry import launcher_for
from truetick.workloads.job import Job
from truetick.workloads.reported_times import check_reporting
from truetick.workloads.request import Command, Origin, Request


def bisect(
    *workloads: WorkloadArgument,
    good: str,
    bad: str,
    package: str | None = None,
    repo: str | os.PathLike[str] | None = None,
    build: str | None = None,
    cmd: str | Sequence[str] | None = None,
    artifact: str | Sequence[str] | None = None,
    scan: bool = False,
    restart: bool = False,
    max_time: Duration = None,
    runs: int | None = None,
    threshold: float | str | None = None,
    tolerance: float | str | None = None,
    explain: bool = True,
    timeout: Duration = None,
    **settings: Any,
) -> Bisection:
    """Find the releases of `package`, or the commits of `repo`, that made each workload slower.

    `scan` measures across the whole range, for a regression that was later fixed. `max_time` and `runs` are
    for each comparison. After an interruption the same call resumes, unless `restart` is set.
    """
    limits = parse_limits(max_time, None, runs, threshold, tolerance, explain)
    limit = parse_timeout(timeout, limits)
    common = flatten({"repo": repo, "build": build, **settings})
    requests = plain_requests(sources_of(workloads, cmd, artifact), common)
    if "git" in common or (package and (repo or build or artifact)):
        raise UsageError("Bisect either releases, with --package, or commits, with --repo and --build.")
    history: bisecting.History
    target = requests[0].settings.on
    for request in requests:
        check_reporting(request)
    if package:
        # A mistake in a workload is reported before the index is asked.
        for request in requests:
            job_for(request, limit)
        # On another target, --python names an interpreter that is not here.
        python = requests[0].settings.python if target_for(target) is LOCAL else None
        history = Releases(package, str(good), str(bad), python)
    else:
        if repo is None and ask_git(Path(), "rev-parse", "--git-dir") is None:
            raise UsageError("Say what to bisect: --package NAME for releases, or --repo DIR for commits.")
        history = Commits(Repository.at(repo or "."), str(good), str(bad))
    failed: dict[str, BuildFailed] = {}
    searched = [
        BisectWorkload(r.label, _Jobs(r, common, package, limit, failed).launcher_at) for r in requests
    ]
    recipe = [os.getcwd(), history.line[0].label, history.line[-1].label, len(history.line), scan]
    recipe += [{**asdict(limits), "max_time": None}, *map(_identity, requests)]
    folder = folder_for("searches", recipe)
    with locked(folder, "making the same search"), exclusive(target):
        folder.mkdir(exist_ok=True)
        saved = SavedSearch(folder, restart, [limits.max_time, limit, requests[0].settings.build_timeout])
        try:
            return stamped(bisecting.bisect(searched, history, limits, scan, saved))
        except (Error, Interrupted) as error:
            error.result = error.result and stamped(error.result)
            raise


class _Jobs:
    """One workload at each revision."""

    def __init__(
        self,
        request: Request,
        common: Choices,
        package: str | None,
        timeout: float,
        failed: dict[str, BuildFailed],
    ) -> None:
        self._source, self._common, self._package, self._timeout = request.source, common, package, timeout
        self._failed = failed
        self._jobs: dict[str, Job] = {}

    def launcher_at(self, revision: Revision) -> Launcher:
        if revision.id in self._failed:
            raise self._failed[revision.id]
        choice = package_choice(f"{self._package}=={revision.id}") if self._package else {"git": revision.id}
        try:
            if revision.id not in self._jobs:
                request = make_request(self._source, self._common | choice, revision.label)
                if self._package:
                    request = replace(request, origin=Origin(release=Requirement(self._package).name))
                self._jobs[revision.id] = job_for(request, self._timeout)
            return launcher_for(self._jobs[revision.id])
        except BuildFailed as error:
            # The other workloads need not wait for it to fail again.
            self._failed[revision.id] = error
            raise


def _identity(request: Request) -> object:
    """Changes when a file that it names does, so that evidence on another workload is not resumed."""
    names = [*named_files(request), *request.settings.input.values()]
    paths = [*names, *(os.path.join(request.settings.repo or ".", name) for name in names)]
    stamps = [(s.st_size, s.st_mtime_ns) for s in map(os.stat, filter(os.path.isfile, paths))]
    settings = msgspec.structs.replace(request.settings, build_timeout=None)
    arrays = [hashlib.sha256(array.tobytes()).hexdigest() for array in request.arrays.values()]
    return [request.label, isinstance(request.source, Command), msgspec.to_builtins(settings), stamps, arrays]
