"""A test that is written for pytest-benchmark: one call of what it passes to `benchmark` is one run."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ..frames import Message
from ..pytest_suite.fixture import BenchmarkCall
from .base import import_runtime
from .function import FunctionRuntime, provide_truetick


class PytestRuntime(FunctionRuntime):
    """`spec["source"]` is `file.py::test`.

    The runs take place inside the test's call of `benchmark`, on its thread. So whatever surrounds that
    call still holds: fixtures, patches, and blocks such as `with torch.inference_mode()`.
    """

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        self._pytest = import_runtime("pytest", "pytest")
        self._notes: list[str] = []

    def load(self) -> None:
        from ..pytest_suite.one_test import OneTest

        stem, _, name = self.spec["source"].partition(".py::")
        provide_truetick()
        sys.path.append(os.getcwd())
        OneTest(f"{stem}.py", name, self._serve).run(self.spec["scratch"])
        raise SystemExit

    def _serve(self, test: Any, call: BenchmarkCall) -> None:
        self._call, self._function = call, call.function
        marker = test.get_closest_marker("benchmark")
        by_option = test.config.getoption("benchmark_disable_gc", False)
        self._without_gc = (marker.kwargs if marker else {}).get("disable_gc", by_option)
        self.before_each = call.prepare if call.has_hooks else None
        if call.is_single and not call.has_hooks:
            self._notes.append(
                "The test asks for one round, but its function was called many times. If a call changes "
                "its own input, make a fresh one with pedantic's setup."
            )
        self.check_origin()
        # Coverage and debuggers would be timed too.
        sys.settrace(None)
        sys.setprofile(None)
        with _outside_event_loop():
            self.serve_from_here()

    def _applied(self, inputs: dict[str, Any]) -> Callable[[], Any]:
        return self._call.bound()

    @contextmanager
    def mode(self) -> Iterator[None]:
        with ExitStack() as afterwards:
            if self._without_gc and gc.isenabled():
                gc.disable()
                afterwards.callback(gc.enable)
            yield

    def outputs(self, returned: object) -> object:
        if isinstance(returned, Iterator) and not isinstance(returned, io.IOBase):
            self._notes.append(
                f"The function returns a {type(returned).__name__}, and only making that was timed. To time "
                "its items too, consume it inside the function."
            )
            return returned
        return super().outputs(returned)

    def explain(self, error: Exception) -> None:
        """The advice for a function is about --arg, which a test does not take."""

    def version(self) -> str:
        return f"pytest {self._pytest.__version__}"

    def notes(self) -> list[str]:
        return self._notes


@contextmanager
def _outside_event_loop() -> Iterator[None]:
    """An async test's own loop stands still until `benchmark` returns, and would let no other run."""
    asyncio = sys.modules.get("asyncio")
    loop = asyncio and asyncio._get_running_loop()
    with ExitStack() as afterwards:
        if asyncio and loop:
            asyncio._set_running_loop(None)
            afterwards.callback(asyncio._set_running_loop, loop)
        yield
