"""Runs the entries of a truetick.toml, and puts their outcomes together."""

import logging
import time
from collections.abc import Generator, Sequence
from contextlib import chdir, closing
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from truetick.analysis.compare.gate import FALSE_ALARM_RATE
from truetick.builds.cache import BuildFailed
from truetick.builds.revisions.checkout import merge_base, this_revision
from truetick.errors import BUG_STATUS, Interrupted, UsageError, WorkloadError
from truetick.results.document import Failure, Finding
from truetick.results.suite import Check, EntryOutcome, Suite, SuiteSummary
from truetick.suite.agenda import Agenda
from truetick.suite.choice import chosen_names
from truetick.suite.file import SuiteEntry, parse_suite
from truetick.suite.history.recorder import HistoryRecorder, RecordOptions, SuiteAccess
from truetick.suite.plan import findings_on, plan_comparisons, plan_measurements
from truetick.suite.task import INTERRUPTED, EntryResult, run_task, unmeasured

log = logging.getLogger(__name__)


def run_suite(
    file: str,
    against: str | None,
    only: list[str],
    seconds: float | None,
    cluster: str | None,
    record: RecordOptions | None = None,
    *,
    given: list[SuiteEntry] | None = None,
) -> Suite:
    """Entries that are `given` take the place of the file's, which then need not exist."""
    began = time.monotonic()
    path = Path(file).expanduser()
    content = b"" if given else _content_of(path)
    with chdir(path.parent):
        listed = given or parse_suite(content, file)
        entries, recorder = _chosen(listed, only), None
        deadline = None if seconds is None else began + seconds
        summary = Check(outcome="measured", entries=[])
        findings: list[Finding] = []
        if against is None:
            tasks = plan_measurements(entries)
        else:
            new, old = this_revision(), merge_base(against)
            tasks, findings = plan_comparisons(entries, path.name, old, new), findings_on(entries, old, new)
            summary.against, summary.baseline, summary.candidate = against, old.label, new.label
            summary.false_alarm_rate = FALSE_ALARM_RATE
            if record:
                access = SuiteAccess(
                    [entry.name for entry in listed],
                    plan=lambda revision: plan_comparisons(entries, path.name, revision, new),
                    run=lambda more: _running(Agenda(more, deadline), cluster),
                    has_time=lambda: deadline is None or time.monotonic() < deadline,
                )
                recorder = HistoryRecorder(record, new, old, access)
                recorder.prepare(tasks)
        agenda = Agenda(tasks, deadline)
        running = _running(agenda, cluster)
        finished: dict[str, EntryResult] = {}
        interrupted = False
        try:
            with closing(running):
                for done in running:
                    finished[done.entry.name] = done
                    if recorder:
                        recorder.add(done)
                    if done.interrupted:
                        raise KeyboardInterrupt
                    if time.monotonic() < agenda.deadline:  # The report counts the rest.
                        log.info(
                            "[%d/%d] %s: %s", len(finished), len(tasks), done.entry.name, done.entry.outcome
                        )
            if recorder:
                recorder.extend()
        except KeyboardInterrupt:
            interrupted = True
        findings += recorder.findings() if recorder else []
    summary.seconds = time.monotonic() - began
    finished = agenda.glances | finished
    everything = [finished.get(task.name) or unmeasured(task, "skipped", INTERRUPTED) for task in tasks]
    suite = _as_suite(everything, summary, findings)
    if interrupted:
        suite.interrupted = True
        raise Interrupted(suite)
    if suite.failures:
        error = WorkloadError(_by_cause(suite.failures))
        error.result = suite
        if any(done.is_our_bug for done in everything):
            error.exit_status = BUG_STATUS
        raise error
    return suite


def _running(agenda: Agenda, cluster: str | None) -> Generator[EntryResult, None, None]:
    if cluster is None:
        return _run_here(agenda)
    from truetick.suite.fleet import run_on_fleet

    return run_on_fleet(agenda, cluster)


def _by_cause(failures: Sequence[Failure]) -> str:
    names: dict[str, list[str]] = {}
    for failure in failures:
        cause = failure.message.removeprefix(f"{failure.workload}: ")
        names.setdefault(cause, []).append(failure.workload)
    return "\n".join(f"{', '.join(entries)}: {message}" for message, entries in names.items())


def _content_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise UsageError(
            f"There is no {path}. Run `truetick init` to write one, or give the path of your suite file."
        ) from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Give the path of a truetick.toml.") from None


def _chosen(entries: list[SuiteEntry], patterns: list[str]) -> list[SuiteEntry]:
    names = chosen_names({entry.name for entry in entries}, patterns)
    return [entry for entry in entries if entry.name in names]


def _run_here(agenda: Agenda) -> Generator[EntryResult, None, None]:
    broken_builds: dict[str, BuildFailed] = {}
    while waiting := agenda.waiting():
        if time.monotonic() >= agenda.deadline:
            yield from map(agenda.drop, waiting)
        elif done := agenda.settle(
            waiting[0], run_task(waiting[0], agenda.take(waiting[0], len(waiting)), broken_builds)
        ):
            yield done


def _as_suite(everything: Sequence[EntryResult], check: Check, findings: list[Finding]) -> Suite:
    suite = Suite(summary=SuiteSummary(0, 0, check), results=[], findings=findings)
    for done in everything:
        entry = done.entry
        check.entries.append(entry)
        if done.result:
            entry.result = len(suite.results)
            suite.results.append(done.result)
            suite.findings += [replace(finding, about=entry.name) for finding in done.result.findings]
        if entry.outcome == "failed":
            suite.failures.append(Failure(entry.name, entry.reason or ""))
    check.outcome = min((entry.outcome for entry in check.entries), key=get_args(EntryOutcome).index)
    suite.summary.measured, suite.summary.failed = len(suite.results), len(suite.failures)
    return suite
