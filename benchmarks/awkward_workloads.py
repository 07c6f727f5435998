"""Workloads that wait, age, share a core or work in the background. Each is built to have a known truth.

Each function sets one side up, and returns the call to time. `changed` makes it the candidate.
"""

import asyncio
import functools
import gc
import http.client
import http.server
import itertools
import multiprocessing
import os
import queue
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

#: By name, what sets a side up, and how the candidate's mean in a long plain loop compares.
ZOO = {}


def known(truth):
    def register(set_up):
        ZOO[set_up.__name__] = set_up, truth
        return set_up

    return register


@functools.cache
def _call_for(name, changed):
    return ZOO[name][0](changed)


def run(name, changed):
    _call_for(name, changed)()


def wait(ms):
    time.sleep(ms / 1000)


def compute(units):
    """A unit is about a millisecond."""
    return sum(range(round(50_000 * units)))


def forever(step):
    def loop():
        while True:
            step()

    threading.Thread(target=loop, daemon=True).start()


def in_order(*steps):
    return lambda: [step() for step in steps]


@known("slower")
def prefetch_thread(changed):
    batches = queue.Queue(1)
    forever(lambda: batches.put(wait(45 if changed else 5)))
    return in_order(batches.get, lambda: wait(22 if changed else 32))


@known("slower")
def rate_limit(changed):
    due = 0

    def call():
        nonlocal due
        time.sleep(max(0, due - time.monotonic()))
        due = time.monotonic() + 0.04 * changed
        wait(22 if changed else 30)

    return call


@known("slower")
def token_bucket(changed):
    tokens, then = 100, time.monotonic()

    def call():
        nonlocal tokens, then
        now = time.monotonic()
        tokens, then = min(100, tokens + (now - then) * 200) - 1, now
        time.sleep(max(0, -tokens / 200) * changed)
        wait(2)

    return call


@known("slower")
def quota_in_a_window(changed):
    """Calls are never held up at half of their own pace, as when two sides take turns."""
    calls, began = itertools.count(1), time.monotonic()

    def call():
        nonlocal began
        if changed and next(calls) % 100 == 0:
            time.sleep(max(0, began + 0.35 - time.monotonic()))
            began = time.monotonic()
        wait(2)

    return call


@known("slower")
def bounded_queue(changed):
    items = queue.Queue(60)
    forever(in_order(items.get, lambda: wait(4 if changed else 0.5)))
    return in_order(lambda: wait(2), lambda: items.put(None))


@known("same")
def frame_clock(changed):
    """More work, but each frame still ends on the display's next tick."""

    def call():
        wait(12 if changed else 6)
        time.sleep(-time.monotonic() % 0.02)

    return call


@known("faster")
def write_behind(changed):
    items = queue.Queue(4)
    forever(in_order(items.get, lambda: wait(3)))
    return in_order(lambda: wait(5), lambda: items.put(None) if changed else wait(3))


def _with_a_busy_helper(changed, launcher):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    spin = f"import os\nwhile os.path.exists('/proc/{os.getpid()}'): sum(range(10**5))"
    if changed:
        subprocess.Popen([*launcher, sys.executable, "-c", spin], stdout=subprocess.DEVNULL)
    return lambda: compute(15)


@known("slower")
def child_on_the_same_core(changed):
    return _with_a_busy_helper(changed, [])


@known("slower")
def daemon_on_the_same_core(changed):
    return _with_a_busy_helper(changed, ["setsid", "--fork"])


@known("slower")
def thread_that_holds_the_gil(changed):
    if changed:
        forever(lambda: compute(0.1))
    return lambda: [compute(0.1) for _ in range(100)]


@known("slower")
def thread_that_wakes_now_and_then(changed):
    if changed:
        forever(in_order(lambda: wait(300), lambda: [compute(1) for _ in range(60)]))
    return lambda: compute(2)


@known("slower")
def contended_lock(changed):
    lock = threading.Lock()

    def holding(ms):
        with lock:
            wait(ms)
        wait(0.5)

    forever(lambda: holding(6) if changed else wait(6))
    return lambda: holding(3)


@known("slower")
def slow_after_250_calls(changed):
    calls = itertools.count()
    return lambda: compute(2 if changed and next(calls) > 250 else 1)


@known("slower")
def misses_after_250_calls(changed):
    calls = itertools.count()
    return lambda: compute(2 if changed and (call := next(calls)) > 250 and call % 3 == 0 else 1)


@known("slower")
def a_few_misses_after_220_calls(changed):
    calls = itertools.count()
    return lambda: compute(2.2 if changed and (call := next(calls)) > 220 and call % 10 == 0 else 1)


@known("slower")
def slow_for_stretches(changed):
    calls = itertools.count()
    return lambda: compute(4 if changed and next(calls) % 400 >= 200 else 2)


@known("slower")
def growing_history(changed):
    history = []

    def call():
        history.append(200 * changed)
        compute(1 + sum(history) / 100_000)

    return call


@known("same")
def harmless_leak(changed):
    kept = []
    return in_order(lambda: kept.append(changed), lambda: compute(1))


@known("faster")
def jit_after_150_calls(changed):
    calls = itertools.count()
    return lambda: compute(2 if not changed else 3 if next(calls) < 150 else 1)


@known("faster")
def cache_that_fills(changed):
    fetch, keys = functools.lru_cache(256 * changed)(lambda _: wait(1)), itertools.cycle(range(200))
    return in_order(lambda: wait(1), lambda: fetch(next(keys)))


@known("slower")
def cache_that_expires(changed):
    fetch = functools.lru_cache(1)(lambda _: wait(30))
    return in_order(lambda: wait(2), lambda: fetch(changed and time.monotonic() // 0.15))


@known("slower")
def garbage_collection(changed):
    heap, calls = [[] for _ in range(500_000)], itertools.count(1)
    return in_order(
        lambda: compute(1), lambda: changed and next(calls) % 40 == 0 and gc.collect() + len(heap)
    )


@known("slower")
def costly_batches(changed):
    """Most calls get quicker, and the one that flushes costs more than they save."""
    calls = itertools.count(1)
    return lambda: wait(1.5 if not changed else 1 if next(calls) % 50 else 60)


@known("slower")
def synced_writes(changed):
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def call():
        for _ in range(3 if changed else 1):
            os.pwrite(file.fileno(), bytes(2**16), 0)
            os.fsync(file.fileno())

    return call


@known("faster")
def indexed_query(changed):
    database = sqlite3.connect(":memory:")
    database.execute("create table rows (key, value)")
    database.executemany("insert into rows values (?, ?)", ((n % 50, n) for n in range(30_000)))
    if changed:
        database.execute("create index by_key on rows (key)")
    return lambda: database.execute("select sum(value) from rows where key = 7").fetchall()


def _requests(at_once):
    loop = asyncio.new_event_loop()

    async def fetch_all():
        for _ in range(4 // at_once):
            await asyncio.gather(*(asyncio.sleep(0.004) for _ in range(at_once)))

    return lambda: loop.run_until_complete(fetch_all())


@known("faster")
def asyncio_gather(changed):
    return _requests(4 if changed else 2)


@known("same")
def asyncio_unchanged(_):
    return _requests(2)


@known("slower")
def smaller_thread_pool(changed):
    pool = ThreadPoolExecutor(3 if changed else 4)
    return lambda: list(pool.map(wait, [2] * 12))


def _in_processes(task, size):
    pool = ProcessPoolExecutor(2, multiprocessing.get_context("fork"))
    return lambda: list(pool.map(task, [size] * 2))


@known("slower")
def process_pool(changed):
    return _in_processes(compute, 6.5 if changed else 5)


@known("same")
def process_pool_unchanged(_):
    return _in_processes(wait, 10)


def _served_after(ms):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            wait(ms)
            self.send_response_only(204)
            self.end_headers()

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    client = http.client.HTTPConnection(*server.server_address)
    return in_order(lambda: client.request("GET", "/"), lambda: client.getresponse().read())


@known("slower")
def local_server(changed):
    return _served_after(12 if changed else 10)


@known("same")
def local_server_unchanged(_):
    return _served_after(10)
