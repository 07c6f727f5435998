"""Load on real threads and event loops. Barriers show what runs at once, so no test depends on speed."""

import asyncio
import itertools
import threading
import time

import pytest

import truetick
from support.commands import codes, write
from truetick.analysis.generation.replies import replies_of
from truetick.worker.runtimes.base import Runtime
from truetick.worker.traffic import Clients


class Calling(Runtime):
    is_thread_safe = True

    def __init__(self, function, loop=None):
        self.function, self.loop = function, loop

    def bind(self, inputs):
        return self.function

    bind_coroutine = bind

    def event_loop(self):
        return self.loop


@pytest.fixture
def loop():
    yield (own := asyncio.new_event_loop())
    own.close()


def serve(runtime, clients, requests, arrivals=None):
    return Clients(runtime, [{}], clients).serve(
        {"requests": requests, "arrivals": arrivals, "first_input": 0}
    )


def most_in_flight(readings):
    spans = list(zip(readings["begun"], readings["ended"], strict=True))
    return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)


@pytest.mark.parametrize("arrivals", [None, [0] * 12])
def test_as_many_requests_are_in_flight_as_there_are_clients(arrivals, loop):
    threads, tasks = threading.Barrier(3, timeout=60), asyncio.Barrier(3)
    for runtime in (Calling(threads.wait), Calling(tasks.wait, loop)):
        assert most_in_flight(serve(runtime, 3, 12, arrivals)) == 3


def test_requests_arrive_on_schedule_whatever_the_backlog(loop):
    offsets = [0, 1_000_000, 1_000_001, 20_000_000]
    for runtime in (Calling(lambda: time.sleep(0.003)), Calling(lambda: asyncio.sleep(0.003), loop)):
        readings = serve(runtime, 1, 4, offsets)
        arrived, begun, ended = (readings[name] for name in ("arrived", "begun", "ended"))
        assert [each - arrived[0] for each in arrived] == offsets
        assert all(begun[n] >= max(arrived[n], ended[n - 1]) for n in (1, 2, 3))


def test_a_coroutine_that_blocks_its_loop_is_told_so():
    async def blocks():
        time.sleep(0.002)

    result = truetick.bench(blocks, clients=4, runs=20)
    assert "lock-limit" in codes(result)
    assert result.summary.traffic.wait.min >= 3 * 2e6


def test_work_that_is_shorter_than_a_wake_up_blames_the_generator():
    assert "generator-limit" in codes(truetick.bench(lambda: None, rate=2000, runs=50))


@pytest.mark.parametrize("arrivals", [None, [0] * 5 + [3600 * 10**9] * 5])
def test_an_error_in_one_request_ends_the_stretch(arrivals, loop):
    async def awaited():
        fifth_fails()

    def fifth_fails():
        if next(calls) == 5:
            raise ValueError("the fifth")

    for runtime in (Calling(fifth_fails), Calling(awaited, loop)):
        calls = itertools.count(1)
        with pytest.raises(ValueError, match="the fifth"):
            serve(runtime, 3, 10, arrivals)


@pytest.mark.parametrize("prefix", ["", "async "])
def test_the_first_token_is_timed_from_the_arrival(prefix, folder):
    write(
        "chat.py", f"import time\n{prefix}def reply():\n    time.sleep(0.002)\n    yield 'a'\n    yield 'b'"
    )
    result = truetick.bench("chat.py:reply", stream=True, rate=1e6, clients=1, runs=1)
    (reply,), metrics = replies_of(result.processes), {m.name: m.value for m in result.summary.metrics}
    assert (reply.new_tokens, reply.queued_ns) == (2, result.summary.traffic.wait.mean)
    assert metrics["ttft"] == reply.queued_ns + reply.arrivals[0] > 3e6
