"""Writes histories whose truth is known, with the anchors that `check --record` would measure."""

import hashlib
import math
from pathlib import Path

import msgspec
import numpy as np

from truetick.analysis.history.points import REACH, is_anchor_due
from truetick.analysis.intervals import t_quantile
from truetick.suite.history.store import RatiosFile, StoredEntry

PAIRS = 8


def commit_id(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def write_ratios(folder, base, commit, ratios, errors, names=("model",), metrics=("latency",), **more):
    """Commits are numbers. There is a ratio for each metric of each entry."""
    machine, higher = more.pop("machine", "runner"), [name for name in metrics if name == "throughput"]
    units = dict.fromkeys(metrics, "ns")
    entries = [
        StoredEntry(name=n, identity=n, machine=machine, arguments=f"{n}.onnx", metrics=units, higher=higher)
        for n in names
    ]
    file = RatiosFile(
        commit=commit_id(commit),
        base=commit_id(base),
        subject=f"Change {commit}",
        parents={
            commit_id(n + 1): commit_id(n)
            for n in range(commit - 1 if more.get("is_anchor") else base, commit)
        },
        suite=msgspec.Raw(msgspec.json.encode(names)),
        entries=msgspec.Raw(msgspec.json.encode(entries)),
        ratios=np.round(ratios, 5).tolist(),
        errors=np.round(errors, 4).tolist(),
        values=[1.234e7] * len(ratios),
        **more,
    )
    path = Path(folder, "ratios", file.commit[:2], f"{commit}-{base}-{machine}-{names[0][:5]}.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.encode(file))
    return path


def simulate(folder, truth, random, runners=1, noise=0.01, outliers=0.0, **layout):
    """`truth` has a row of log levels for each commit. `noise` is the standard error of one ratio.

    Each commit meets a random kind of runner. A share `outliers` of the ratios is 22% high.
    """
    truth = np.asarray(truth, float).reshape(len(truth), -1)
    seen, chained = [set() for _ in range(runners)], [0] * runners

    def measure(base, commit, runner, **more):
        pairs = random.normal(truth[commit] - truth[base], noise * math.sqrt(PAIRS), (PAIRS, truth.shape[1]))
        ratios = np.exp(pairs.mean(0)) * np.where(random.random(truth.shape[1]) < outliers, 1.22, 1)
        errors = t_quantile(PAIRS - 1) * pairs.std(0, ddof=1) / math.sqrt(PAIRS) / REACH
        write_ratios(folder, base, commit, ratios, errors, machine=f"runner {runner}", **layout, **more)
        return ratios[0], errors[0], 0.02

    for commit in range(1, len(truth)):
        runner = random.integers(runners)
        ratio = measure(commit - 1, commit, runner)
        chained[runner] += 1
        if commit > 1 and is_anchor_due(chained[runner] if commit - 1 in seen[runner] else None, [ratio]):
            measure(0, commit, runner, is_anchor=True)
            chained[runner] = 0
        seen[runner].add(commit)
