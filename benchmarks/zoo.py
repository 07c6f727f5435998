"""truetick's verdict on each awkward workload, beside what each side does alone in a plain loop."""

import argparse
import json
import math
import subprocess
import sys
import time
from pathlib import Path

import awkward_workloads
from awkward_workloads import ZOO

from table import print_table

HERE = Path(__file__).parent
#: The first second is left out, as a user would leave out a warm-up.
LOOP = """
import os, signal, sys, time
from awkward_workloads import run
def mean_over(seconds):
    start, calls = time.perf_counter(), 0
    while time.perf_counter() < start + seconds:
        run(sys.argv[1], sys.argv[2] == "True")
        calls += 1
    return (time.perf_counter() - start) / calls
mean_over(1)
print(mean_over(1.5), flush=True)
os.killpg(0, signal.SIGKILL)  # Its helpers too.
"""


def ratio_in_a_plain_loop(name):
    def mean(changed):
        command = [sys.executable, "-c", LOOP, name, str(changed)]
        return float(subprocess.run(command, cwd=HERE, stdout=subprocess.PIPE, start_new_session=True).stdout)

    return mean(True) / mean(False)


def compared(name):
    workload = (
        f"{awkward_workloads.__file__}:run",
        "--arg",
        f"name={name}",
        "--vary",
        "arg.changed=False,True",
    )
    command = [sys.executable, "-m", "truetick", "compare", *workload, "--json"]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return result["summary"]["comparisons"][0], {finding["code"] for finding in result["findings"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(ZOO), help="just these workloads")
    parser.add_argument("--no-loop", action="store_true", help="leave out the plain loops")
    options = parser.parse_args()
    rows, wrong, decided = [], 0, 0
    for name in options.names:
        truth, start = ZOO[name][1], time.monotonic()
        change, codes = compared(name)
        seconds = time.monotonic() - start
        loop = math.nan if options.no_loop else ratio_in_a_plain_loop(name)
        decided += change["verdict"] != "undecided"
        wrong += change["verdict"] not in (truth, "undecided")
        method = [change["method"]["schedule"], *(key for key in ("aged", "long") if change["method"][key])]
        ratio = f"{change['ratio']:.2f}" + " (mean)" * (change["basis"] == "mean")
        rows.append(
            [name, truth, f"{loop:.2f}", change["verdict"], ratio, ", ".join(method), f"{seconds:.0f}"]
        )
        print(*rows[-1], *codes, change["outlook"] or "", file=sys.stderr)
    print_table(["workload", "truth", "plain loop", "verdict", "ratio", "method", "s"], rows)
    print(f"{decided} of {len(rows)} were decided, and {wrong} wrongly.")


if __name__ == "__main__":
    main()
