"""Coverage, false alarms and detections on the simulated device, where the truth is known exactly.

python benchmarks/simulation.py [--trials 2000]
"""

import argparse
import math
from dataclasses import dataclass, field
from multiprocessing import Pool
from statistics import median

from table import print_table
from truetick.measure.bench import bench
from truetick.measure.compare import compare
from truetick.measure.limits import Limits
from truetick.targets.simulated import Noise, SimulatedDevice, Work

RATIOS = (1.0, 1.01, 1.02, 1.05)


@dataclass(frozen=True)
class Scenario:
    noise: Noise = field(default_factory=Noise)
    both: dict = field(default_factory=dict)
    candidate: dict = field(default_factory=dict)
    #: What `candidate` adds to the true ratio.
    extra: float = 1.0


SCENARIOS = {
    "drift": Scenario(Noise(drift=0.3)),
    "bursts": Scenario(Noise(bursts=0.3, burst_seconds=0.05)),
    "heavy tails": Scenario(Noise(spikes=0.05)),
    "process bias": Scenario(Noise(process_bias=0.015)),
    "two modes": Scenario(both={"slow_runs": 0.35, "slow_factor": 1.4}),
    "a crowded core": Scenario(Noise(preemptions=400)),
}
SKEWED = {
    f"{share:.0%} of one side's processes {factor - 1:.0%} slower": Scenario(
        candidate={"slow_processes": share, "slow_process_factor": factor}, extra=factor**share
    )
    for share, factor in ((0.1, 1.08), (0.1, 1.2))
}


def comparison_trial(arguments):
    scenario, ratio, seed = arguments
    device = SimulatedDevice(seed, scenario.noise, has_cores=True)
    baseline = device.launcher(Work.taking(1e6, **scenario.both))
    candidate = device.launcher(Work.taking(1e6 * ratio, **scenario.both, **scenario.candidate))
    (change,) = compare(baseline, candidate, Limits(seed=seed, explain=False)).summary.comparisons
    return change.low <= ratio * scenario.extra <= change.high, change.verdict, change.pairs


def bench_trial(arguments):
    noise, seed = arguments
    result = bench(SimulatedDevice(seed, noise).launcher(Work.taking(2e7)), Limits(seed=seed))
    return result.summary.low <= 2e7 <= result.summary.high, any(
        f.severity == "warning" for f in result.findings
    )


def share(flags):
    flags = list(flags)
    return f"{sum(flags) / len(flags):.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    count = math.ceil(parser.parse_args().trials / len(SCENARIOS) / len(RATIOS))
    rows, covered = [], []
    with Pool() as pool:
        for number, (name, scenario) in enumerate((SCENARIOS | SKEWED).items()):
            trials = {
                ratio: pool.map(
                    comparison_trial, [(scenario, ratio, hash((number, ratio, i))) for i in range(count)]
                )
                for ratio in RATIOS
            }
            everything = [trial for ratio in RATIOS for trial in trials[ratio]]
            covered += [trial[0] for trial in everything if name in SCENARIOS]
            alarms = share(t[1] in ("slower", "faster") for t in trials[1.0]) if name in SCENARIOS else "-"
            found = [share(t[1] == "slower" for t in trials[ratio]) for ratio in (1.02, 1.05)]
            undecided = share(t[1] == "undecided" for t in everything)
            pairs = median(t[2] for t in everything)
            rows.append(
                [
                    name,
                    len(everything),
                    share(t[0] for t in everything),
                    alarms,
                    *found,
                    undecided,
                    f"{pairs:g}",
                ]
            )
        print_table(
            ["noise", "trials", "covered", "false alarms", "+2% found", "+5% found", "undecided", "pairs"],
            rows,
        )
        print(
            f"Over the first {len(SCENARIOS)}: {share(covered)} of {len(covered)} intervals "
            "cover the truth.\n"
        )
        rows = []
        for name, noise in {
            "process bias": Noise(drift=0, process_bias=0.02),
            "drift within seconds": Noise(drift=0.05, drift_seconds=0.3),
            "drift over a minute": Noise(drift=0.05, drift_seconds=60),
        }.items():
            trials = pool.map(bench_trial, [(noise, seed) for seed in range(4 * count)])
            rows.append(
                [
                    name,
                    len(trials),
                    share(t[0] for t in trials),
                    share(t[1] for t in trials),
                    share(not any(t) for t in trials),
                ]
            )
        print_table(
            ["bench, with", "trials", "long-run median covered", "warned", "missed, with no warning"], rows
        )


if __name__ == "__main__":
    main()
