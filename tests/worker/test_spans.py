"""`span` around generators and concurrent tasks, on a clock that the tests move."""

import asyncio
import inspect
from functools import partial

import pytest

import truetick
from truetick import span
from truetick.analysis.operators.accounting import break_down
from truetick.importers.spans import read_live
from truetick.results.trace import ForeignTrace
from truetick.worker import spans
from truetick.worker.runtimes.function import FunctionRuntime


class Ticks:
    now = 0

    def spend(self, ticks):
        self.now += ticks


@pytest.fixture
def clock(monkeypatch):
    ticks = Ticks()
    monkeypatch.setattr(spans, "perf_counter_ns", lambda: ticks.now)
    return ticks


def traced(clock, function):
    """Each operator's own time, calls and parent, and the breakdown."""
    runtime = FunctionRuntime({"source": function, "arg": {}})
    runtime.load()
    runtime.start_trace()
    runtime.trace_turn(True)
    try:
        runtime.bind({})()
    finally:
        runtime.trace_turn(False)
        runtime.close()
    summary = break_down(read_live(ForeignTrace("function", runtime.finish_trace([(0, clock.now)]))))
    return {row.name: (row.time, row.calls, row.parent) for row in summary.operators}, summary


def test_a_generator_is_timed_step_by_step_without_its_consumer(clock):
    @span("decode")
    def tokens():
        for token in range(3):
            with span("attention"):
                clock.spend(10)
            clock.spend(1)
            yield token
        clock.spend(5)

    def run():
        for _ in tokens():
            with span("print"):
                clock.spend(100)

    assert traced(clock, run)[0] == {
        "decode": (8, 4, None),
        "attention": (30, 3, "decode"),
        "print": (300, 3, None),
    }


def test_a_marked_generator_still_takes_values_errors_and_close():
    closed = []

    @span("echo")
    def echo():
        try:
            got = yield "ready"
            try:
                yield got
            except KeyError:
                return (yield "caught")
        finally:
            closed.append(True)

    generator = echo()
    assert inspect.isgeneratorfunction(echo)
    assert [next(generator), generator.send(4), generator.throw(KeyError())] == ["ready", 4, "caught"]
    with pytest.raises(StopIteration, match="result"):
        generator.send("result")
    shut, failed = echo(), echo()
    assert next(shut) == next(failed)
    shut.close()
    with pytest.raises(LookupError):
        failed.throw(LookupError())
    assert closed == [True] * 3


def test_an_async_generator_is_timed_step_by_step_and_closes(clock):
    log = []

    @span("stream")
    async def chunks():
        try:
            while True:
                await asyncio.sleep(0)
                clock.spend(10)
                try:
                    log.append((yield "chunk"))
                except KeyError:
                    log.append("caught")
        finally:
            await asyncio.sleep(0)
            clock.spend(3)

    async def run():
        stream = chunks()
        await anext(stream)
        clock.spend(100)
        await stream.asend("sent")
        await stream.athrow(KeyError())
        await stream.aclose()

    assert traced(clock, run)[0] == {"stream": (33, 4, None)}
    assert log == ["sent", "caught"]


def test_concurrent_tasks_do_not_nest_in_each_other(clock):
    request = span("request")

    async def serve(name, turns):
        with request, span(name):
            for _ in range(turns):
                clock.spend(10)
                await asyncio.sleep(0)

    async def run():
        await asyncio.gather(serve("long", 4), serve("short", 1), serve("late", 4))

    rows, summary = traced(clock, run)
    assert rows == {
        "long": (90, 1, "request"),
        "short": (30, 1, "request"),
        "late": (70, 1, "request"),
        "request": (0, 3, None),
    }
    assert (summary.total, summary.overlap, summary.unattributed) == (90, 100, 0)


def test_a_task_that_runs_alone_stays_inside_the_span_around_its_loop(clock):
    @span("inner")
    async def inner():
        clock.spend(10)

    def run():
        with span("outer"):
            clock.spend(1)
            asyncio.run(inner())
            asyncio.run(inner())

    rows, summary = traced(clock, run)
    assert (rows, summary.overlap) == ({"outer": (1, 1, None), "inner": (20, 2, "outer")}, 0)


def test_generators_of_both_kinds_are_workloads():
    async def chunks(count):
        for chunk in range(count):
            yield chunk

    def tokens(count):
        yield from range(count)

    sides = span("make")(partial(tokens, 3)), span("make")(chunks)
    assert truetick.profile(sides[0], runs=2).summary.operators[0].calls == 4
    assert truetick.profile(sides[1], arg={"count": 2}, runs=2).summary.operators[0].calls == 3
