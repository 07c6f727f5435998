"""How often a whole suite fails its gate, on the simulated device, where the truth is known. It is seeded.

python benchmarks/gate.py [--suites 50] [--quick]
"""

import argparse
from contextlib import closing
from functools import partial
from multiprocessing import Pool
from statistics import fmean

from table import print_table
from truetick.analysis.compare.gate import alpha_for
from truetick.measure.gate import gate
from truetick.measure.goals import Goals
from truetick.measure.limits import Limits
from truetick.results.readings import samples
from truetick.targets.interfaces import Turn
from truetick.targets.simulated import Noise, SimulatedDevice, Work

ENTRIES, LIMIT, NS = 20, 0.05, 2e7
#: A shared CI runner.
NOISE = Noise(process_bias=0.01, spikes=0.005)
SAME = Work.taking(NS)
#: Every entry of a suite is this candidate, and none is past its limit.
INNOCENT = {"nothing changed": SAME, "all exactly at the limit": Work.taking(NS * (1 + LIMIT))}
GUILTY = {
    "10% slower": Work.taking(NS * 1.1),
    "a tenth of the runs 3x slower": Work.taking(NS, slow_runs=0.1),
}


def one_then_the_other(device, candidate, seed):
    """The usual gate: a second of runs on each side, and the ratio of their means against the limit."""
    means = []
    for work in (SAME, candidate):
        with closing(device.launcher(work).open(seed)) as runner:
            clocks = runner.wait().clocks
            means.append(fmean(samples(runner.time(Turn(50, lead_in=3)), clocks)))
    return "regressed" if means[1] > means[0] * (1 + LIMIT) else "passed"


def in_pairs(device, candidate, seed, alpha=0.05, metric="latency"):
    limits = Limits(seed=seed, alpha=alpha, explain=False, goals=Goals(fail_above={metric: LIMIT}))
    result = gate(device.launcher(SAME), device.launcher(candidate), limits)
    return result.summary.comparisons[0].gate.outcome


def as_a_suite(device, candidate, seed, metric="latency"):
    return in_pairs(device, candidate, seed, alpha_for(ENTRIES), metric)


METHODS = {
    "means, one side then the other": one_then_the_other,
    "a 95% gate for each entry": in_pairs,
    "truetick check": as_a_suite,
}
#: Each takes many more runs, so they are tried on single entries only.
ON_THE_TAIL = {f"truetick check, on {name}": partial(as_a_suite, metric=name) for name in ("mean", "p99")}


def run_entries(candidate, entries, method, seed):
    device = SimulatedDevice(seed, NOISE)
    outcomes = [
        (METHODS | ON_THE_TAIL)[method](device, candidate, seed * ENTRIES + n) for n in range(entries)
    ]
    return outcomes, device.seconds / entries


def rows_for(pool, candidates, entries, count):
    for truth, candidate in candidates.items():
        for method in METHODS | (ON_THE_TAIL if candidate.slow_runs else {}):
            suites = pool.starmap(run_entries, [(candidate, entries, method, seed) for seed in range(count)])
            every = [outcome for outcomes, _ in suites for outcome in outcomes]
            yield [
                truth,
                method,
                f"{sum('regressed' in outcomes for outcomes, _ in suites)} of {count}",
                *(f"{every.count(outcome) / len(every):.0%}" for outcome in ("undecided", "passed")),
                f"{fmean(seconds for _, seconds in suites):.1f}",
            ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suites", type=int, default=50)
    parser.add_argument("--quick", action="store_const", const=2, dest="suites")
    count = parser.parse_args().suites
    print(f"Suites of {ENTRIES} entries, each of 20 ms with a limit of {LIMIT:.0%}.\n")
    rest = ["undecided", "passed", "simulated s an entry"]
    with Pool() as pool:
        print_table(["every entry", "gate", "suites failed", *rest], rows_for(pool, INNOCENT, ENTRIES, count))
        print_table(["one entry", "gate", "found", *rest], rows_for(pool, GUILTY, 1, 2 * count))


if __name__ == "__main__":
    main()
