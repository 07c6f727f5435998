"""Sets a bisection up: its history, its jobs at each revision, and the saved search that it resumes."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import msgspec
from packaging.requirements import Requirement

from truetick.builds.cache import BuildFailed, folder_for, locked
from truetick.builds.conda import CondaReleases, is_conda
from truetick.builds.python.releases import Releases
from truetick.builds.revisions.commits import Commits
from truetick.builds.revisions.git import Repository, ask_git
from truetick.catalog.targets import LOCAL, target_for
from truetick.errors import UsageError
from truetick.measure.bisect.run import BisectWorkload
from truetick.measure.bisect.saved_search import SavedSearch
from truetick.measure.bisect.search import History, bisect
from truetick.measure.goals import Goals
from truetick.measure.limits import Limits
from truetick.plan.choices import Choices, make_request, package_choice
from truetick.plan.revisions import job_for, named_files
from truetick.results.bisection import Bisection, Revision
from truetick.targets.interfaces import Launcher
from truetick.targets.lock import exclusive
from truetick.targets.registry import launcher_for
from truetick.workloads.job import Job
from truetick.workloads.reported_times import check_reporting
from truetick.workloads.request import Command, Origin, Request

#: A search is saved under a hash of these. Listing another would orphan every saved one.
_KEYED_LIMITS = ("max_time", "min_time", "runs", "threshold", "alpha", "tolerance", "explain", "seed")


def history_for(
    requests: Sequence[Request], package: str | None, good: str, bad: str, timeout: float
) -> History:
    settings = requests[0].settings
    for request in requests:
        check_reporting(request)
    if package:
        # A mistake in a workload is reported before the index is asked.
        for request in requests:
            job_for(request, timeout)
        if is_conda(package):
            return CondaReleases(package, good, bad)
        # On another target, --python names an interpreter that is not here.
        return Releases(package, good, bad, settings.python if target_for(settings.on) is LOCAL else None)
    if settings.repo is None and ask_git(Path(), "rev-parse", "--git-dir") is None:
        raise UsageError("Say what to bisect: --package NAME for releases, or --repo DIR for commits.")
    return Commits(Repository.at(settings.repo or "."), good, bad)


def run_bisection(
    requests: Sequence[Request],
    common: Choices,
    history: History,
    limits: Limits,
    timeout: float,
    scan: bool,
    restart: bool,
) -> Bisection:
    settings, line = requests[0].settings, history.line
    failed: dict[str, BuildFailed] = {}
    jobs: dict[tuple[str, str], Job] = {}

    def launcher_at(request: Request, revision: Revision) -> Launcher:
        if revision.id in failed:
            raise failed[revision.id]
        try:
            if (key := (request.label, revision.id)) not in jobs:
                jobs[key] = job_for(_request_at(revision, request, common, history.package), timeout)
            return launcher_for(jobs[key])
        except BuildFailed as error:
            # The other workloads need not wait for it to fail again.
            failed[revision.id] = error
            raise

    workloads = [BisectWorkload(request.label, partial(launcher_at, request)) for request in requests]
    # More time resumes the same search.
    keyed = {name: getattr(limits, name) for name in _KEYED_LIMITS} | {"max_time": None}
    keyed |= {"soak": limits.soak} if limits.soak else {}
    keyed |= {} if replace(limits.goals, threshold=None) == Goals() else {"goals": asdict(limits.goals)}
    recipe = [os.getcwd(), line[0].label, line[-1].label, len(line), scan, keyed, *map(_identity, requests)]
    folder = folder_for("searches", recipe)
    with locked(folder, "running the same search"), exclusive(settings.on):
        folder.mkdir(exist_ok=True)
        saved = SavedSearch(folder, restart, [limits.max_time, timeout, settings.build_timeout])
        return bisect(workloads, history, limits, scan, saved)


def _request_at(revision: Revision, request: Request, common: Choices, package: str | None) -> Request:
    if not package:
        return make_request(request.source, common | {"git": revision.id}, revision.label)
    pinned = make_request(
        request.source, common | package_choice(f"{package}=={revision.id}"), revision.label
    )
    return pinned if is_conda(package) else replace(pinned, origin=Origin(release=Requirement(package).name))


def _identity(request: Request) -> object:
    """Changes when a file that it names does, so that evidence on another workload is not resumed."""
    names = [*named_files(request), *request.settings.input.values(), request.settings.prompts or ""]
    paths = [*names, *(os.path.join(request.settings.repo or ".", name) for name in names)]
    stamps = [(s.st_size, s.st_mtime_ns) for s in map(os.stat, filter(os.path.isfile, paths))]
    settings = msgspec.structs.replace(request.settings, build_timeout=None)
    arrays = [hashlib.sha256(array.tobytes()).hexdigest() for array in request.arrays.values()]
    return [request.label, isinstance(request.source, Command), msgspec.to_builtins(settings), stamps, arrays]
