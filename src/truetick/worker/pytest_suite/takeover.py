"""Puts truetick's `benchmark` fixture in place of pytest-benchmark's, whether or not that is installed."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from typing import Any

import pytest

from .fixture import BenchmarkCall, BenchmarkFixture

_PREFIX = "--benchmark-"
#: Those of pytest-benchmark's options that take no value.
_SWITCHES = ("only", "skip", "disable", "enable", "disable-gc", "autosave", "save-data", "verbose", "quiet")


class Takeover:
    """A plugin, for `pytest_load_initial_conftests`. `run` gets each test's call, and returns its result."""

    def __init__(
        self, config: pytest.Config, parser: pytest.Parser, args: Sequence[str], run: Callable[..., Any]
    ) -> None:
        self._run: Callable[[pytest.Item, BenchmarkCall], Any] = run
        plugins = config.pluginmanager
        if plugins.has_plugin("benchmark"):
            plugins.unregister(name="benchmark")  # Its options and the names of its hooks stay.
        else:
            _accept_its_options(parser, args)
        plugins.register(self, "truetick-fixture")

    @pytest.fixture
    def benchmark(self, request: pytest.FixtureRequest) -> BenchmarkFixture:
        return BenchmarkFixture(request.node, self._run)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        # Under pytest-xdist the tests would run in other processes, and beside each other.
        vars(config.option).update(numprocesses=0, dist="no", distload=False, tx=[])
        yield

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "benchmark: pytest-benchmark's settings for a test.")

    def pytest_plugin_registered(self, plugin: object, manager: pytest.PytestPluginManager) -> None:
        """pytest would refuse a conftest.py with one of pytest-benchmark's hooks, where that is absent."""
        for name, hook in vars(manager.hook).items():
            for implementation in hook.get_hookimpls() if name.startswith("pytest_benchmark_") else ():
                implementation.optionalhook = True


def _accept_its_options(parser: pytest.Parser, args: Sequence[str]) -> None:
    for flag in {word.partition("=")[0] for word in args if word.startswith(_PREFIX)}:
        if flag[len(_PREFIX) :] in _SWITCHES:
            parser.addoption(flag, action="store_true")
        else:
            parser.addoption(flag, nargs="?")
