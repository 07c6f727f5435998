"""`pytest --truetick-against`: runs the tests, then compares the benchmarks among them with a revision.

A benchmark first runs as an ordinary test, which calls its function once. If it passes, its report is held
back until the comparison, which starts once every test has ended and every fixture is torn down.
"""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Generator, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import pytest
from _pytest._code.code import ReprFileLocation, TerminalRepr
from _pytest._io import TerminalWriter
from _pytest.runner import runtestprotocol  # As every plugin does that holds a report back.

from truetick.builds.revisions.checkout import merge_base, this_revision
from truetick.builds.revisions.git import git
from truetick.catalog.defaults import SUITE_FILE
from truetick.ci.pytest_entries import entries_for, workload_of
from truetick.errors import Error, Interrupted
from truetick.plan.limits import positive_seconds
from truetick.plan.verb import verb
from truetick.quantities import counted, first_few
from truetick.report.render.terminal import as_text
from truetick.report.views.check import causes, check_view
from truetick.report.views.common.conditions import with_conditions
from truetick.results.atomic import check_writable
from truetick.results.suite import Entry, Suite
from truetick.suite.arguments import bisect_arguments
from truetick.suite.plan import plan_measurements
from truetick.suite.run import run_suite
from truetick.worker.pytest_suite.fixture import BenchmarkCall
from truetick.worker.pytest_suite.takeover import Takeover
from truetick.worker.system import system

_MOST_NAMED = 5
_CHECK_OPTIONS = ("--against", "--max-time", "--total-time", "--strict", "truetick.toml")
_OPEN = ("undecided", "skipped")


class PytestGate:
    def __init__(self, config: pytest.Config, parser: pytest.Parser, args: list[str]) -> None:
        Takeover(config, parser, args, self._call_once)
        self._config = config
        self._called: set[pytest.Item] = set()
        self._held: dict[pytest.Item, list[pytest.TestReport]] = {}
        self._never_called: list[str] = []
        self._suite: Suite | None = None
        self._arguments: dict[str, str] = {}

    def pytest_sessionstart(self) -> None:
        """Refuses a mistake before any time is spent."""
        option = self._config.option
        self._outputs = [Path(name).absolute() for name in option.truetick_output or ()]
        with _as_usage_error(), chdir(self._config.invocation_params.dir):
            total = option.truetick_total_time
            self._seconds = None if total is None else positive_seconds(total, "--truetick-total-time")
            this_revision()
            entries_for(self._config, ["test.py::test"])
            base = merge_base(option.truetick_against)
            self._is_baseline_head = base.commit == git(base.root, "rev-parse", "HEAD")
            for path in self._outputs:
                check_writable(path)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self._config.getoption("benchmark_only", False):
            for item in (item for item in items if not _is_benchmark(item)):
                item.add_marker(pytest.mark.skip(reason="It is no benchmark, and --benchmark-only is set."))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        if not _is_benchmark(item):
            return None
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        has_passed = len(reports) == 3 and all(report.passed for report in reports)
        if has_passed and item in self._called:
            self._held[item] = reports
            return True
        self._never_called += [item.nodeid] * has_passed
        _release(item, reports)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        is_dry_run = self._config.option.collectonly or self._config.option.setuponly
        try:
            finished = yield
            if self._held:
                with _as_usage_error():
                    self._compare()
            elif session.items and not session.testsfailed and not is_dry_run:
                session.shouldfail = "No test called the benchmark fixture, so nothing was compared."
                raise session.Failed(session.shouldfail)
            return finished
        finally:
            self._release_all()

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._suite or self._never_called:
            terminalreporter.section("truetick")
        if self._suite and (check := self._suite.summary.check):
            failed = [entry for entry in check.entries if self._fails(entry)]
            report = with_conditions(check_view(self._suite, check, explained=failed), self._suite)
            terminalreporter.line(as_text(report.blocks))
            text = as_text([*report.blocks, *causes(self._suite, failed)])
            if any(flag in text for flag in _CHECK_OPTIONS):
                terminalreporter.line(
                    "Under pytest, use --truetick-against, --truetick-total-time, --truetick-strict and -k, "
                    "and give other options as in --truetick-set max_time=2m."
                )
        if names := self._never_called:
            terminalreporter.line(
                f"{counted(len(names), 'test')} took the benchmark fixture without calling truetick's, and "
                f"had no comparison: {first_few(names, _MOST_NAMED)}."
            )

    def _call_once(self, test: pytest.Item, call: BenchmarkCall) -> Any:
        self._called.add(test)
        call.prepare()
        result = call.bound()()
        if inspect.iscoroutine(result):
            awaited = _finishing(result, call)
            return awaited if asyncio._get_running_loop() else asyncio.run(awaited)
        call.finish()
        return result

    def _compare(self) -> None:
        config = self._config
        with chdir(config.invocation_params.dir), _progress_in(config):
            entries = entries_for(config, list(dict.fromkeys(map(workload_of, self._held))))
            self._arguments = {task.name: bisect_arguments(task) for task in plan_measurements(entries)}
            logging.getLogger(__name__).info("Comparing %s.", counted(len(entries), "benchmark"))
            try:
                against = config.option.truetick_against
                self._suite = verb(run_suite)(SUITE_FILE, against, [], self._seconds, None, given=entries)
            except (Error, Interrupted) as error:
                self._suite = error.result if isinstance(error.result, Suite) else None
                if self._suite is None or isinstance(error, Interrupted):
                    raise
            finally:
                for path in self._outputs if self._suite else ():
                    self._suite.save(path)  # type: ignore[union-attr]

    def _release_all(self) -> None:
        check = self._suite.summary.check if self._suite else None
        entries = {entry.name: entry for entry in check.entries} if check else {}
        for test, reports in self._held.items():
            _, call, teardown = reports
            entry = entries.get(workload_of(test))
            if entry and self._fails(entry):
                call.outcome, call.longrepr = "failed", _FailureRepr(test, self._explanation(entry))
            elif entry is None or entry.outcome in _OPEN:
                reason = f"truetick: {entry.outcome}" if entry else "truetick: the run ended first"
                call.outcome, call.longrepr = "skipped", (*_location(test), reason)
            if entry:
                teardown.user_properties.append(("truetick_outcome", entry.outcome))
            if entry and entry.gate:
                teardown.user_properties.append(("truetick_ratio", entry.gate.ratio))
            _release(test, reports)

    def _fails(self, entry: Entry) -> bool:
        return entry.outcome in ("regressed", "failed", *_OPEN * self._config.option.truetick_strict)

    def _explanation(self, entry: Entry) -> str:
        assert self._suite
        check, gate = self._suite.summary.check, entry.gate
        assert check
        # The title would only repeat the test's name, and pytest's summary shows the first line.
        text = as_text(causes(self._suite, [entry])).partition("\n")[2].strip()
        if not gate or gate.outcome != "regressed":
            return text
        if self._is_baseline_head:
            return f"{text}\n\nThe baseline is HEAD, so only uncommitted changes were compared."
        words = ["--good", str(check.baseline), "--bad", "HEAD"]
        words += ["--metric", gate.metric] if gate.metric else []
        command = f"truetick bisect {self._arguments[entry.name]} {system.join(words)}"
        return f"{text}\n\nTo find the commit: {command}"


class _FailureRepr(TerminalRepr):
    """Gives pytest's short summary the first line alone. In CI it would repeat all of a plain string."""

    def __init__(self, test: pytest.Item, explanation: str) -> None:
        self._explanation = explanation
        # The summary's line begins with the test's name already.
        first_line = explanation.partition("\n")[0].removeprefix(f"{test.nodeid} ")
        self.reprcrash = ReprFileLocation(*_location(test), first_line)

    def toterminal(self, tw: TerminalWriter) -> None:
        tw.line(self._explanation)


def _location(test: pytest.Item) -> tuple[str, int]:
    return str(test.path), (test.location[1] or 0) + 1


def _is_benchmark(test: pytest.Item) -> bool:
    return "benchmark" in getattr(test, "fixturenames", ())


async def _finishing(work: Awaitable[Any], call: BenchmarkCall) -> Any:
    result = await work
    call.finish()
    return result


def _release(test: pytest.Item, reports: list[pytest.TestReport]) -> None:
    test.ihook.pytest_runtest_logstart(nodeid=test.nodeid, location=test.location)
    for report in reports:
        test.ihook.pytest_runtest_logreport(report=report)
    test.ihook.pytest_runtest_logfinish(nodeid=test.nodeid, location=test.location)


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise pytest.UsageError(str(error).replace("--against", "--truetick-against")) from None


class _ToReporter(logging.Handler):
    def __init__(self, reporter: pytest.TerminalReporter | None) -> None:
        super().__init__()
        self._reporter = reporter

    def emit(self, record: logging.LogRecord) -> None:
        if self._reporter:
            self._reporter.write_line(f"truetick: {record.getMessage()}")
            self._reporter.flush()


@contextmanager
def _progress_in(config: pytest.Config) -> Iterator[None]:
    logger = logging.getLogger("truetick")
    handler, level = _ToReporter(config.pluginmanager.get_plugin("terminalreporter")), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
