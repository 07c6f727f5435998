"""Turns trials into the published tables."""

from collections import defaultdict
from itertools import product
from statistics import median

from peers.tools import TOOLS
from peers.workloads import WORKLOADS
from table import print_table


def _grouped(trials, *keys):
    groups = defaultdict(list)
    for trial in trials:
        groups[tuple(trial[key] for key in keys)].append(trial)
    return groups


def _count(flags):
    flags = list(flags)
    return f"{sum(flags)}/{len(flags)}" if flags else "-"


def _outcome(trials, percent):
    """For identical sides the false alarms, and otherwise the detections."""
    wanted = ("slower",) if percent else ("slower", "faster")
    return _count(trial["verdict"] in wanted for trial in trials if trial["percent"] == percent)


def _seconds(trials):
    return f"{median(trial['seconds'] for trial in trials):.1f}" if trials else "-"


def _row(trials):
    covered = _count(
        t["interval"][0] <= 1 + t["percent"] / 100 <= t["interval"][1] for t in trials if t["interval"]
    )
    undecided = sum(trial["verdict"] == "undecided" for trial in trials)
    return [*(_outcome(trials, percent) for percent in (0, 2)), undecided, covered, _seconds(trials)]


def print_summary(trials):
    grid = [trial for trial in trials if trial["percent"] != 0.5]
    columns = ["false alarms", "+2% found", "undecided", "covered", "median s"]
    machines = ("quiet", "loaded")

    groups = _grouped(grid, "tool", "machine")
    keys = [(tool, machine) for tool in TOOLS for machine in machines]
    print_table(["tool", "machine", *columns], [[*key, *_row(groups[key])] for key in keys if key in groups])

    groups = _grouped((trial for trial in grid if trial["tool"] == "truetick"), "workload", "machine")
    keys = [(workload, machine) for workload in WORKLOADS for machine in machines]
    print_table(
        ["truetick on", "machine", *columns], [[*key, *_row(groups[key])] for key in keys if key in groups]
    )

    groups = _grouped((t for t in trials if t["percent"]), "workload", "percent", "machine", "tool")
    keys = product(WORKLOADS, (5, 2, 1, 0.5), machines, ("truetick", "pyperf", "hyperfine"))
    rows = [
        [key[0], f"+{key[1]}%", *key[2:], _outcome(groups[key], key[1]), _seconds(groups[key])]
        for key in keys
        if key in groups and len(groups[(*key[:3], "truetick")]) > 2
    ]
    print_table(["workload", "change", "machine", "tool", "found", "median s"], rows)

    identical = [trial["metrics"] for trial in trials if trial["metrics"] and not trial["percent"]]
    rows = []
    for name in dict.fromkeys(name for metrics in identical for name in metrics):
        verdicts = [metrics[name][0] for metrics in identical if name in metrics]
        alarms = _count(verdict in ("worse", "better") for verdict in verdicts)
        rows.append([name, alarms, verdicts.count("same"), verdicts.count("undecided")])
    print_table(["on identical sides", "false alarms", "same", "undecided"], rows)
    print("metric-changed:", _count(any(notable for _, notable in metrics.values()) for metrics in identical))
