"""False alarms, detections, coverage and time to a verdict, for truetick and its peers in one run."""

import argparse
import contextlib
import json
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))

from peers.load import bursty_load
from peers.summary import print_summary
from peers.tools import TOOLS
from peers.workloads import WORKLOADS

MAIN, COMMAND = "1 ms model", "100 ms command"
CELL = ("tool", "workload", "percent", "machine")
#: truetick's trials, quiet and loaded, by workload and change. Cheaper workloads get more.
TRIALS = {
    (MAIN, 0): (86, 70),
    ("Python function", 0): (12, 8),
    ("2-thread model", 0): (6, 2),
    ("50 ms model", 0): (4, 4),
    (COMMAND, 0): (4, 4),
    (MAIN, 0.5): (10, 0),
    (MAIN, 1): (3, 0),
    (MAIN, 2): (10, 10),
    (COMMAND, 2): (10, 10),
    ("2-thread model", 5): (1, 5),
    ("Python function", 2): (2, 2),
    ("50 ms model", 2): (1, 1),
}


def trials_wanted(tool, workload, percent, machine):
    if tool == "truetick":
        return TRIALS.get((workload, percent), (0, 0))[machine == "loaded"]
    if tool == "hyperfine":
        return 3 * (workload == COMMAND and percent in (0, 2))
    if tool == "pyperf":
        # One of its trials takes as long as ten of the others'.
        return (workload == MAIN) * {0: 1, 2: 2 if machine == "quiet" else 1}.get(percent, 0)
    return 3 * (workload == MAIN and percent in (0, 2))


def quick_trials_wanted(tool, workload, percent, machine):
    return min(1, trials_wanted(tool, workload, percent, machine)) * (workload == MAIN and percent == 2)


def schedule(wanted, scale):
    """Each cell's trials are spread over the whole run, so that no tool has a better hour than another."""
    order, slots = random.Random(0), []
    for cell in product(TOOLS, WORKLOADS, (0, 0.5, 1, 2, 5), ("quiet", "loaded")):
        count = wanted(*cell) * scale
        slots += [((index + order.random()) / count, cell) for index in range(count)]
    return [cell for _, cell in sorted(slots)]


def run_trial(cell, folder, seed):
    tool, workload, percent, machine = cell
    case = WORKLOADS[workload](folder, percent)
    with bursty_load(seed) if machine == "loaded" else contextlib.nullcontext():
        start = time.monotonic()
        verdict, interval, *metrics = TOOLS[tool](case, percent, folder)
        seconds = time.monotonic() - start
    outcome = {"verdict": verdict, "interval": interval, "seconds": seconds, "metrics": dict(*metrics)}
    return dict(zip(CELL, cell, strict=True)) | outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one workload, in about two minutes")
    parser.add_argument("--scale", type=int, default=1, help="this many times the usual trials")
    parser.add_argument("--record", type=Path, help="keep the trials here; a later run goes on from them")
    options = parser.parse_args()
    if not shutil.which("hyperfine"):
        sys.exit("hyperfine is missing: apt-get install hyperfine")
    cells = schedule(quick_trials_wanted if options.quick else trials_wanted, options.scale)
    kept = options.record.read_text().splitlines() if options.record and options.record.exists() else []
    trials = [json.loads(line) for line in kept]
    done = Counter(tuple(trial[key] for key in CELL) for trial in trials)
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(KeyboardInterrupt):
        for number, cell in enumerate(cells):
            done[cell] -= 1
            if done[cell] >= 0:
                continue
            trials.append(run_trial(cell, Path(folder), number))
            print(f"{number + 1}/{len(cells)}", *trials[-1].values(), file=sys.stderr)
            if options.record:
                options.record.write_text("".join(json.dumps(trial) + "\n" for trial in trials))
    print_summary(trials)


if __name__ == "__main__":
    main()
