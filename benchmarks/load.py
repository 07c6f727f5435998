"""Latency under load: beside queueing theory, beside MLPerf's LoadGen, and how punctual the arrivals are.

The first two tables are simulated, and the same everywhere. The others need a quiet machine.
"""

import argparse
import math
import queue
import re
import runpy
import tempfile
import threading
from pathlib import Path
from statistics import fmean, median, stdev

import mlperf_loadgen as loadgen
from scipy import optimize, stats

import truetick
from table import print_table
from truetick.measure.bench import bench
from truetick.measure.compare import compare
from truetick.measure.goals import Goals
from truetick.measure.limits import Limits
from truetick.measure.traffic.capacity import find_capacity
from truetick.results.subject import Settings
from truetick.targets.simulated import Noise, SimulatedDevice, Work

MS = 1e6
STILL = Noise(jitter=0, process_bias=0, drift=0)
WORK = """
import itertools, time

calls = itertools.count(1)

def steady():
    time.sleep(0.002)

def stalls():
    time.sleep(0.05 if next(calls) % 100 == 0 else 0.002)

def nothing():
    pass

async def naps():
    import asyncio
    await asyncio.sleep(0.002)
"""
RATE = 200
#: LoadGen's names for the figures.
FIGURES = {"latency": "50.00 percentile latency", "mean": "Mean latency", "p99": "99.00 percentile latency"}


def queue_of(rate, clients=1, memoryless=True, ns=MS):
    return Work.taking(ns, memoryless=memoryless, settings=Settings(rate=rate, clients=clients))


def theory():
    """Queues whose service takes 1 ms, each with a figure in ms."""
    for busy in (0.5, 0.8):
        yield f"M/M/1 at {busy:.0%}", queue_of(1000 * busy), "mean", 1 / (1 - busy)
        yield f"M/M/1 at {busy:.0%}", queue_of(1000 * busy), "p99", math.log(100) / (1 - busy)
        yield f"M/D/1 at {busy:.0%}", queue_of(1000 * busy, 1, False), "mean", 1 + busy / 2 / (1 - busy)
        yield f"M/M/2 at {busy:.0%}", queue_of(2000 * busy, 2), "mean", 1 / (1 - busy**2)


def theory_rows(trials):
    for name, work, metric, truth in theory():
        limits = (Limits(seed=seed, max_time=5) for seed in range(trials))
        results = (bench(SimulatedDevice(each.seed, STILL).launcher(work), each) for each in limits)
        found = [next(m for m in result.summary.metrics if m.name == metric) for result in results]
        covered = sum((m.low or 0) <= truth * MS <= (m.high or math.inf) for m in found)
        yield (
            name,
            metric,
            f"{truth:.2f}",
            f"{fmean(m.value for m in found) / MS:.2f}",
            f"{covered} of {trials}",
        )


def decision_rows(trials):
    truth = optimize.brentq(lambda rate: math.log(100) / (1 - rate / 1000) - 20, 1, 999)
    found = []
    for seed in range(trials):
        limits = Limits(seed=seed + 1, max_time=30, goals=Goals(budgets={"p99": "20ms"}))
        result = find_capacity(SimulatedDevice(seed, STILL).launcher(queue_of("max")), limits)
        found.append(result.summary.traffic.capacity)
    covered = sum((each.low or 0) <= truth <= (each.high or math.inf) for each in found)
    rates = median(each.rate or 0 for each in found)
    yield (
        f"M/M/1 keeps a p99 of 20 ms up to {truth:.0f}/s",
        f"{rates:.0f}/s; in the interval {covered} of {trials}",
    )
    for factor in (1, 1.1):
        verdicts = []
        for seed in range(trials):
            device = SimulatedDevice(seed)
            sides = (device.launcher(queue_of(500, 1, False, ns), str(ns)) for ns in (MS, factor * MS))
            verdicts.append(compare(*sides, Limits(seed=seed, max_time=15)).summary.comparisons[0].verdict)
        counts = ", ".join(f"{verdicts.count(each)} {each}" for each in sorted(set(verdicts)))
        yield f"Service takes {factor} times as long, at 50% utilisation", counts


def by_loadgen(function, folder, seed):
    """The Server scenario, with one thread that serves a queue. Its figures in ns."""
    waiting = queue.SimpleQueue()

    def serve():
        for number in iter(waiting.get, None):
            function()
            loadgen.QuerySamplesComplete([loadgen.QuerySampleResponse(number, 0, 0)])

    settings, log = loadgen.TestSettings(), loadgen.LogSettings()
    settings.scenario, settings.mode = loadgen.TestScenario.Server, loadgen.TestMode.PerformanceOnly
    settings.server_target_qps, settings.server_target_latency_ns = RATE, 10**9
    settings.min_query_count, settings.min_duration_ms, settings.schedule_rng_seed = 3 * RATE, 3000, seed
    log.log_output.outdir, log.log_output.copy_summary_to_stdout, log.enable_trace = str(folder), False, False
    system = loadgen.ConstructSUT(lambda samples: [waiting.put(each.id) for each in samples], lambda: None)
    library = loadgen.ConstructQSL(1, 1, lambda _: None, lambda _: None)
    threading.Thread(target=serve, daemon=True).start()
    loadgen.StartTestWithLogSettings(system, library, settings, log)
    waiting.put(None)
    loadgen.DestroyQSL(library)
    loadgen.DestroySUT(system)
    summary = (folder / "mlperf_log_summary.txt").read_text()
    return {
        name: float(re.search(rf"{label} \(ns\)\s*: (\d+)", summary)[1]) for name, label in FIGURES.items()
    }


def loadgen_rows(script, repeats):
    for name in ("steady", "stalls"):
        ours = truetick.bench(f"{script}:{name}", rate=RATE, runs=repeats * 3 * RATE).summary.metrics
        theirs = [by_loadgen(runpy.run_path(str(script))[name], script.parent, n + 1) for n in range(repeats)]
        for found in (each for each in ours if each.name in FIGURES):
            values = [each[found.name] for each in theirs]
            centre, reach = fmean(values), stats.t.ppf(0.975, repeats - 1) * stdev(values) / repeats**0.5
            low, high = found.low or 0, found.high or math.inf
            yield (
                name,
                found.label,
                f"{found.value / MS:.2f} ({low / MS:.2f} to {high / MS:.2f})",
                f"{centre / MS:.2f} ({(centre - reach) / MS:.2f} to {(centre + reach) / MS:.2f})",
                "yes" if low <= centre + reach and centre - reach <= high else "no",
            )


def punctuality_rows(script):
    for name in ("nothing", "naps"):
        traffic = truetick.bench(f"{script}:{name}", rate=5000, runs=25_000).summary.traffic
        late = (f"{time / 1e3:,.0f}" for time in (traffic.lateness.median, traffic.lateness.p99))
        yield name, f"{traffic.reached:,.0f}/s", *late


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20, help="Of each simulated case.")
    parser.add_argument("--repeats", type=int, default=5, help="LoadGen's runs of 3 s on each workload.")
    given = parser.parse_args()
    print_table(
        ["queue", "figure", "theory (ms)", "truetick (ms)", "in the interval"], theory_rows(given.trials)
    )
    print_table(["truth", "truetick"], decision_rows(given.trials))
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "work.py")
        script.write_text(WORK)
        headings = [f"work at {RATE}/s", "figure", "truetick (ms)", "LoadGen (ms)", "intervals overlap"]
        print_table(headings, loadgen_rows(script, given.repeats))
        print_table(
            ["work at 5,000/s", "reached", "median lateness (us)", "p99 (us)"], punctuality_rows(script)
        )


if __name__ == "__main__":
    main()
