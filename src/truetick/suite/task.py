"""Runs one entry of a check, here or on a fleet's worker. Whatever happens, it has an outcome."""

import errno
import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from msgspec import Struct

from truetick.builds.cache import BuildFailed
from truetick.errors import Error, Interrupted, TargetError, describe_bug
from truetick.measure.bench import bench
from truetick.measure.functions.compare import add_functions
from truetick.measure.gate import gate
from truetick.measure.goals import Goals
from truetick.measure.limits import LONGEST_DEFAULT_SECONDS, Limits
from truetick.plan.choices import Choices, make_request
from truetick.plan.jobs import bench_job, launchers_for
from truetick.plan.limits import parse_limits, parse_timeout
from truetick.plan.revisions import job_for
from truetick.results.comparison import Comparison
from truetick.results.gate import worst_outcome
from truetick.results.measurement import Measurement
from truetick.results.suite import Entry, EntryOutcome
from truetick.suite.file import SourceKind, naming_keys, source_of
from truetick.worker.system import system
from truetick.workloads.job import Job
from truetick.workloads.request import Request

OUT_OF_TIME = "--total-time ran out."
INTERRUPTED = "The check was interrupted."
#: Of the time that is left. The rest is for a last pair that runs over.
_PLANNED_SHARE = 0.9


class Version(Struct):
    label: str
    choices: Choices


class Task(Struct, kw_only=True):
    name: str
    kind: SourceKind
    source: str
    candidate: Version
    baseline: Version | None = None
    #: The baseline's file does not list it, so it is no failure if the baseline cannot run it.
    may_be_new: bool = False
    new_because: str | None = None
    limits: dict[str, Any]
    timeout: Any
    goals: Goals
    alpha: float = 0.05
    #: The resource that a fleet's worker must have.
    board: str
    #: The change is to its own file or to how it is built.
    is_touched: bool = False
    #: The pairs that a history records of it.
    least_pairs: int = 0


class SuiteLimits(Struct):
    """What is left of `--total-time`, and how many entries must share it, this one included."""

    seconds: float | None = None
    entries: int = 1
    #: Those that shared it at the start.
    all_entries: int = 1
    #: It may take this long, even if that is more than its share.
    least: float = 0
    glance: bool = False


class EntryResult(Struct):
    entry: Entry
    result: Measurement | Comparison | None = None
    interrupted: bool = False
    is_our_bug: bool = False

    @property
    def pair_seconds(self) -> float:
        changes = self.result.summary.comparisons if isinstance(self.result, Comparison) else []
        return sum(change.seconds / change.pairs for change in changes)


def unmeasured(task: Task, outcome: EntryOutcome, reason: str) -> EntryResult:
    return EntryResult(Entry(name=task.name, outcome=outcome, reason=reason))


def request_for(task: Task, version: Version) -> Request:
    return make_request(source_of(task.kind, task.source), version.choices, version.label)


def run_task(task: Task, suite_limits: SuiteLimits, broken_builds: dict[str, BuildFailed]) -> EntryResult:
    """`broken_builds` spares later entries the wait for a build that is known to fail."""
    if suite_limits.seconds is not None and suite_limits.seconds <= 0:
        return unmeasured(task, "skipped", OUT_OF_TIME)
    run = _TaskRun(task, suite_limits, broken_builds)
    try:
        with _interrupted_after(suite_limits.seconds):
            return run.concluded(run.measure())
    except Error as error:
        entry = Entry(name=task.name, outcome="failed", reason=naming_keys(str(error)))
        return EntryResult(entry, _kept(error.result))
    except KeyboardInterrupt as interrupt:
        by_user = time.monotonic() < run.deadline
        result = _kept(interrupt.result if isinstance(interrupt, Interrupted) else None)
        reason = INTERRUPTED if by_user else OUT_OF_TIME
        done = run.concluded(result) if result else unmeasured(task, "skipped", reason)
        done.interrupted = by_user
        return done
    except Exception as error:  # Even a full disk or a bug must not lose the entries before it.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return unmeasured(
                task,
                "failed",
                f"{error.strerror}. Free some disk space: `truetick cache --clear` removes cached builds.",
            )
        if os.environ.get("TRUETICK_DEBUG"):
            raise
        done = unmeasured(task, "failed", describe_bug(error))
        done.is_our_bug = True
        return done


def _kept(result: object) -> Measurement | Comparison | None:
    return result if isinstance(result, Measurement | Comparison) else None


class _TaskRun:
    def __init__(self, task: Task, suite_limits: SuiteLimits, broken_builds: dict[str, BuildFailed]) -> None:
        self.deadline = time.monotonic() + (suite_limits.seconds or math.inf)
        self._task, self._suite, self._broken_builds = task, suite_limits, broken_builds
        self._new_because = task.new_because
        goals = task.goals if task.baseline else replace(task.goals, fail_above={})
        limits = parse_limits(**task.limits, goals=goals)
        self._limits = replace(limits, alpha=task.alpha, least_pairs=task.least_pairs)

    def measure(self) -> Measurement | Comparison:
        task = self._task
        candidate = self._job(task.candidate)
        if task.baseline is None:
            return bench_job(replace(candidate, label=task.name), self._fitted())
        try:
            with launchers_for(self._job(task.baseline), candidate) as (old, new):
                limits = replace(self._fitted(), must_differ=False, glance=self._suite.glance)
                result = gate(old, new, limits)
                has_regressed = result.summary.comparisons[0].outcome == "regressed"
                # What is left of a total time belongs to the other entries' verdicts.
                if limits.functions or (has_regressed and not self._suite.seconds):
                    add_functions(result, old, new, limits)
                return result
        except (BuildFailed, TargetError):
            raise
        except Error as error:
            if error.result or not task.may_be_new or self._can_run(task.baseline):
                raise
            self._new_because = f"The baseline revision does not list this entry, and cannot run it: {error}"
        return bench_job(replace(candidate, label=task.name), self._fitted())

    def concluded(self, result: Measurement | Comparison) -> EntryResult:
        entry = Entry(name=self._task.name, outcome="measured")
        if isinstance(result, Comparison):
            (change,) = result.summary.comparisons
            assert change.outcome
            change.workload, entry.gate, entry.outcome = entry.name, change.gate, change.outcome
        else:
            outcome = worst_outcome(result.summary.budgets or ())
            entry.reason = self._new_because
            entry.outcome = (
                outcome if outcome and outcome != "passed" else "new" if entry.reason else "measured"
            )
        return EntryResult(entry, result)

    def _job(self, version: Version) -> Job:
        build = repr((version.choices.get("git"), version.choices.get("build")))
        if build in self._broken_builds:
            raise self._broken_builds[build]
        try:
            return job_for(request_for(self._task, version), parse_timeout(self._task.timeout, self._limits))
        except BuildFailed as error:
            self._broken_builds[build] = error
            raise

    def _can_run(self, version: Version) -> bool:
        try:
            with launchers_for(self._job(version)) as (launcher,):
                bench(launcher, Limits(runs=1))
        except TargetError:
            raise  # A link that fails says nothing of the baseline.
        except Error:
            return False
        except Interrupted:
            raise Interrupted from None  # That was no measurement of the entry.
        return True

    def _fitted(self) -> Limits:
        """Asked for after building, so that every entry bears the cost of a build that all use."""
        limits, suite, left = self._limits, self._suite, _PLANNED_SHARE * (self.deadline - time.monotonic())
        share = max(left / suite.entries, min(left, suite.least), 1e-3)
        if limits.runs or share >= (limits.max_time or LONGEST_DEFAULT_SECONDS):
            return limits
        return replace(limits, max_time=share, time_option="--total-time", sharers=suite.all_entries)


@contextmanager
def _interrupted_after(seconds: float | None) -> Iterator[None]:
    """Budgets are plans. This also ends a long build or a hung board, just as Ctrl-C would."""
    if seconds is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = system.on_alarm(signal.default_int_handler)
    system.set_alarm(seconds)
    try:
        yield
    finally:
        system.set_alarm(0)
        system.on_alarm(previous)
