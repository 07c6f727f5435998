"""Chooses what `tune` tries: the combinations of `--vary`, or what a model's runtimes say is worth trying."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from truetick.builds.python.interpreters import inspect_interpreter
from truetick.catalog.runtimes import FORMATS, RUNTIMES
from truetick.catalog.settings import SETTINGS
from truetick.catalog.targets import LOCAL, target_for
from truetick.errors import Error, Interrupted, UsageError
from truetick.measure.limits import Limits
from truetick.measure.tune.entrant import Entrant
from truetick.measure.tune.search import tune
from truetick.plan.choices import Choices, FlagText, describe_value, make_request
from truetick.plan.goals import refuse_unmeasurable
from truetick.plan.revisions import job_for
from truetick.plan.sides import combinations, label_of
from truetick.results.searches.tuning import Tuning
from truetick.results.subject import Subject
from truetick.targets.lock import exclusive
from truetick.targets.registry import launcher_for
from truetick.worker.literals import parse_literal
from truetick.worker.runtimes import find_class
from truetick.worker.runtimes.base import Runtime
from truetick.workloads.job import Job
from truetick.workloads.request import WorkloadSource

#: A workload that fails with this many candidates too is taken to be broken.
_MOST_STAND_INS = 3


def tune_workload(
    source: WorkloadSource, common: Choices, vary: Any, limits: Limits, timeout: float
) -> Tuning:
    space = _SettingsSpace(source, common, limits, timeout)
    listed = [space.entrant(cell, label) for label, cell in combinations(vary)] if vary else []
    if vary and not listed:
        raise UsageError("--vary has no values. Give some, as in threads=1,2.")
    # A mistake in any of them is reported before anything is measured.
    jobs = [space.job_of(entrant.label) for entrant in listed or [space.defaults]]
    if not listed and jobs[0].runtime not in RUNTIMES:
        raise UsageError(
            f"truetick cannot tell what to try for the {jobs[0].workload.kind} {jobs[0].workload.name}. List "
            "it with --vary, as in threads=1,2,4, arg.block=32,64 or env.MODE=a,b."
        )
    with exclusive(*(job.settings.on for job in jobs)):
        try:
            # A function may have no default for an argument that is varied.
            baselines = [space.defaults, *listed[:_MOST_STAND_INS]]
            result = tune(baselines, lambda *leader: listed or space.around(*leader), limits, not listed)
        except (Error, Interrupted) as error:
            if isinstance(error.result, Tuning):
                space.complete(error.result)
            raise
    space.complete(result)
    return result


def _adapter(runtime: str) -> type[Runtime]:
    adapter: type[Runtime] = find_class("runtimes", RUNTIMES[runtime].adapter)
    return adapter


class _SettingsSpace:
    def __init__(self, source: WorkloadSource, common: Choices, limits: Limits, timeout: float) -> None:
        self._source, self._common, self._limits, self._timeout = source, common, limits, timeout
        self._jobs: dict[str, Callable[[], Job]] = {}
        self._notes: dict[str, None] = {}
        self.defaults = self.entrant({}, "defaults")

    def job_of(self, label: str) -> Job:
        return self._jobs[label]()

    def entrant(self, choices: Choices, label: str) -> Entrant:
        for key in (key for key in choices if SETTINGS[key.partition(".")[0]].group in (None, "revision")):
            raise UsageError(f"tune chooses settings, not revisions. To vary {key}, use truetick compare.")
        request = make_request(self._source, self._common | choices, label)
        refuse_unmeasurable(self._limits.goals, [request])
        self._jobs[label] = job = cache(lambda: job_for(request, self._timeout))
        has_options = any(key.startswith("option.") for key in choices)
        runtime = (request.settings.runtime or job().runtime) if has_options else ""
        knobs = _adapter(runtime).knobs if runtime in RUNTIMES else ()
        return Entrant(
            label,
            {key: _stored(key, value) for key, value in choices.items()},
            lambda: launcher_for(job()),
            any(k.changes_precision and choices.get(f"option.{k.option}") == k.value for k in knobs),
        )

    def around(self, leader: Entrant, subject: Subject) -> list[Entrant]:
        """Each adds one change to the leader's settings. What the user has set is left alone."""
        job, found = self.job_of(leader.label), []
        steps = [*_thread_counts(job, subject), *_options(job, job.runtime)]
        if leader is self.defaults:
            steps += self._other_runtimes(job)
        for step in steps:
            if not step.keys() & (self._common.keys() | leader.settings.keys()):
                choices = {**leader.settings, **step}
                entrant = self.entrant(choices, " ".join(label_of(*entry) for entry in choices.items()))
                change = [entry for entry in step.items() if entry[0] != "runtime"]
                entrant.step, entrant.parent = (choices.get("runtime", job.runtime), *change), leader
                found.append(entrant)
        if leader is self.defaults and not found:
            raise UsageError(
                f"There is nothing left to try for {job.workload.name} here. Leave out a setting such as "
                "--threads, or list the candidates with --vary."
            )
        return found

    def complete(self, result: Tuning) -> None:
        result.summary.notes += self._notes
        if not result.winner:
            return
        label, job = result.winner.label, self.job_of(result.winner.label)
        if job.workload.kind == "model" and target_for(job.settings.on).has_python:
            sides = (side for match in result.matches for side in (match.baseline, match.candidate))
            subject = next(side.subject for side in sides if side.subject.label == label)
            threads = job.settings.threads or subject.threads or 1
            spec = {"source": job.workload.name, "threads": threads, "option": job.settings.option}
            result.summary.api = _adapter(job.runtime).api_lines(spec | {"device": job.settings.device})

    def _other_runtimes(self, job: Job) -> Iterator[Choices]:
        settings, form = job.settings, FORMATS.get(Path(job.workload.name).suffix.lower())
        for name, runtime in RUNTIMES.items():
            if settings.runtime or name == job.runtime or form not in runtime.formats:
                continue
            if (
                target_for(settings.on) is not LOCAL
                or settings.with_
                or settings.option
                or settings.device != "cpu"
            ):
                why = "other runtimes are tried only without --on, --with, --option and --device"
            elif not inspect_interpreter(settings.python).version_of(runtime.package or name):
                why = f"{runtime.package} is not installed"
            elif not (why := _adapter(name).not_worth_trying):
                yield {"runtime": name}
                # Its other options matter only if it leads, but another precision may be what puts it ahead.
                yield from ({"runtime": name} | step for step in _options(job, name, only_precision=True))
                continue
            self._notes[f"--runtime {name} was not tried, as {why}."] = None


def _thread_counts(job: Job, subject: Subject) -> list[Choices]:
    accepts = target_for(job.settings.on).accepts
    if job.settings.device != "cpu" or (accepts and "threads" not in accepts(job).split()):
        return []
    machine = subject.environment.machine
    # A phone does not say how many cores it has.
    cores = len(machine.cpus) or 8
    counts = {2**power for power in range(cores.bit_length())} | {cores, math.ceil(machine.quota or cores)}
    return [{"threads": count} for count in sorted(counts - {subject.threads}) if count <= cores]


def _options(job: Job, runtime: str, only_precision: bool = False) -> list[Choices]:
    if not target_for(job.settings.on).has_python:
        return []
    knobs = [knob for knob in _adapter(runtime).knobs if knob.changes_precision or not only_precision]
    return [{f"option.{knob.option}": knob.value} for knob in knobs]


def _stored(key: str, value: Any) -> bool | int | float | str:
    """A number where the setting is one, and otherwise the text that its flag takes."""
    setting, read = SETTINGS[key.partition(".")[0]], value
    if setting.name == "arg" and isinstance(value, FlagText):
        read = parse_literal(str(value))
    elif setting.name != "arg":
        read = setting.parse(value, setting.flag)
    if isinstance(read, int) or (isinstance(read, float) and math.isfinite(read) and setting.name == "arg"):
        return read
    if isinstance(value, list | tuple) and setting.name != "arg":
        return ("x" if setting.name == "shape" else ",").join(map(str, value))
    return "".join(value) if isinstance(value, str) else describe_value(value)
