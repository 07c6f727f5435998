"""Runs one test as far as its call of `benchmark`."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator
from typing import Any, NoReturn

import pytest

from ..errors import BadInput, WorkerError, describe, suggestion
from .fixture import BenchmarkCall
from .takeover import Takeover

#: What a project's own options may hold, and which would hide the test, stop it or write over a report.
_OVERRIDDEN = {
    "keyword": "",
    "markexpr": "",
    "deselect": None,
    "lf": False,
    "stepwise": False,
    "xmlpath": None,
    "usepdb": False,
    "trace": False,
    "reruns": 0,
    "verbose": -2,
}
_MOST_NAMED = 5


class OneTest:
    """A plugin. `use` gets the test and its call, while the test and its fixtures wait."""

    def __init__(self, path: str, name: str, use: Callable[[Any, BenchmarkCall], None]) -> None:
        self._path, self._name, self._use = path, name, use
        self._problem: BaseException | None = None
        self._was_used = False

    def run(self, scratch: str) -> None:
        options = ["--capture=no", "--assert=plain", "--no-header", f"--basetemp={scratch}/pytest"]
        status = pytest.main([*options, self._path], [self])
        if self._was_used:
            return
        if self._problem is None and status != pytest.ExitCode.OK:
            raise WorkerError("pytest could not start the test. Check its options and its conftest.py.")
        raise self._problem or BadInput(
            "The test does not call truetick's benchmark fixture, so there is nothing to time. Name a "
            "test that calls benchmark(function), or write a plain function with one colon."
        )

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config, parser: pytest.Parser, args: list[str]
    ) -> Generator[None, None, None]:
        # Coverage starts in this hook, and truetick's own plugin would start a gate within the gate.
        vars(early_config.known_args_namespace).update(cov_source=[], truetick_against=None)
        Takeover(early_config, parser, args, self._hold)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        vars(config.option).update(_OVERRIDDEN)
        yield

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """The test lasts as long as the process does, and truetick has a timeout of its own."""
        return True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        tests = {item.nodeid.partition("::")[2]: item for item in items}
        yield
        items[:] = [tests[self._name]] if self._name in tests else []
        if not items and self._problem is None:
            self._problem = self._missing(list(tests))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._note_skip(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._note_skip(report)

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if self._problem is None and call.excinfo:
            error = call.excinfo.value
            cause = error.__cause__ if isinstance(error, pytest.Collector.CollectError) else None
            self._problem = (
                error
                if isinstance(error, WorkerError)
                else WorkerError(f"The test failed before it could be timed: {describe(cause or error)}.")
            )

    def _note_skip(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        if report.skipped and self._problem is None:
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "It is marked xfail"
            self._problem = BadInput(f"The test cannot be timed. {reason.rstrip('.')}.")

    def _missing(self, names: list[str]) -> BadInput:
        cases = [name for name in names if name.startswith((f"{self._name}[", f"{self._name}::"))]
        if cases:
            listed = ", ".join(cases[:_MOST_NAMED]) + (", ..." if len(cases) > _MOST_NAMED else "")
            return BadInput(f"The test has several cases. Name one of them: {listed}")
        advice = suggestion(self._name, names) or " List its tests with `pytest --collect-only -q`."
        return BadInput(f"{os.path.basename(self._path)} has no test {self._name!r}.{advice}")

    def _hold(self, test: pytest.Item, call: BenchmarkCall) -> NoReturn:
        self._use(test, call)
        self._was_used = True
        call.finish()
        pytest.exit("The measurement is over.")  # Which tears the fixtures down.
