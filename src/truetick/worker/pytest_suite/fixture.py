"""The object that a test gets as `benchmark`, with the interface of pytest-benchmark's."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any


class BenchmarkCall:
    """What a test asked to have timed."""

    def __init__(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., object] | None = None,
        is_single: bool = False,
    ) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs
        self.has_hooks = bool(setup or teardown)
        #: pytest-benchmark would make the call only once.
        self.is_single = is_single
        self._setup, self._teardown = setup, teardown
        self._has_own_arguments = bool(args or kwargs)
        self._is_set_up = False

    def bound(self) -> Callable[[], Any]:
        if self._setup:
            return lambda: self.function(*self.args, **self.kwargs)
        return partial(self.function, *self.args, **self.kwargs) if self._has_own_arguments else self.function

    def prepare(self) -> None:
        """Ends the previous run, and sets up the next."""
        self.finish()
        if self._setup and (made := self._setup()):
            if self._has_own_arguments:
                raise TypeError("setup returns the arguments, so pedantic cannot also take args or kwargs")
            self.args, self.kwargs = made
        self._is_set_up = True

    def finish(self) -> None:
        was_set_up, self._is_set_up = self._is_set_up, False
        if was_set_up and self._teardown:
            self._teardown(*self.args, **self.kwargs)


class BenchmarkFixture:
    # Tests read pytest-benchmark's statistics only where it is enabled, and there are none here.
    enabled, disabled, stats = False, True, None

    def __init__(self, test: Any, run: Callable[[Any, BenchmarkCall], Any]) -> None:
        marker, case = test.get_closest_marker("benchmark"), getattr(test, "callspec", None)
        self.name, self.fullname = test.name, test.nodeid
        self.param, self.params = getattr(case, "id", None), getattr(case, "params", None)
        self.group = marker.kwargs.get("group") if marker else None
        self.extra_info: dict[str, Any] = {}
        self._run, self._is_used = partial(run, test), False

    def __call__(self, function_to_benchmark: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return self._once(BenchmarkCall(function_to_benchmark, args, kwargs))

    def pedantic(
        self,
        target: Callable[..., Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., object] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """truetick chooses the number of runs itself, and calls `setup` before each of them."""
        is_single = (rounds, warmup_rounds, iterations) == (1, 0, 1)
        return self._once(BenchmarkCall(target, args, kwargs or {}, setup, teardown, is_single))

    def weave(self, *_: object, **__: object) -> None:
        raise NotImplementedError(
            "truetick has no benchmark.weave. Pass the function to benchmark() instead."
        )

    patch = weave

    def _once(self, call: BenchmarkCall) -> Any:
        if self._is_used:
            raise RuntimeError("A test can use benchmark only once. Give each call a test of its own.")
        self._is_used = True
        return self._run(call)
