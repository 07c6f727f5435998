"""What is measured. A metric is an entry here and, if it needs a new reading, a file in `worker/meters/`.

From the entry come its place in results and reports, and its name in `--metric`, `--fail-above`, `--budget`
and truetick.toml.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

LATENCY = "latency"
#: Other names of the latency: synchronised wall time, or the device's own timer.
TIMERS = ("wall", "device")
Better = Literal["lower", "higher"]


class Metric(NamedTuple):
    #: What a sentence calls it.
    label: str
    #: "ns" and "bytes" are shown in a fitting size. None is the unit of the run's own clock.
    unit: str | None
    better: Better = "lower"
    #: The smallest change that matters.
    threshold: float = 0.02
    #: To be named unasked, it must get worse by this share, and by this much in its unit.
    notable: tuple[float, float] | None = (0.1, 0)
    #: The `Meter` that reads it, as MODULE:CLASS in `worker/meters/`.
    meter: str | None = None
    #: Makes one figure of the processes' values. None takes their median.
    combine: Callable[[Sequence[float]], float] | None = None
    #: It comes from the timed runs, so it moves with the latency and can change as a process ages.
    timed: bool = False
    #: The share of single runs that it lies above.
    quantile: float | None = None
    #: About how many runs of each side a verdict on it takes.
    runs: int = 0
    #: A forked process gives only a rough value.
    needs_fresh_process: bool = False
    #: One reading is the truth.
    exact: bool = False
    #: A report leaves it out, unless it was asked for or it changed.
    is_detail: bool = False
    #: The kinds of workload that lack it.
    not_for: str = ""
    #: The setting that it needs, and the settings that rule it out.
    needs: str = ""
    not_with: str = ""
    #: Only a workload that generates tokens has it.
    of_tokens: bool = False
    #: What the operating system must be able to do, from `abilities.py`.
    ability: str = ""
    #: What a rate counts.
    counts: str = "runs"
    #: The first metrics have fields of their own, in a `Process` and in a measurement's summary.
    process_field: str | None = None
    summary_field: str | None = None


def _mean_rate(rates: Sequence[float]) -> float:
    return len(rates) / sum(1 / rate for rate in rates)


_MB, _MS = 1e6, 1e6
_NO_WORKER = "command callable firmware server"

# fmt: off
METRICS = {
    LATENCY: Metric("latency", None, notable=(0.05, 0), timed=True, summary_field="median"),
    "prefill": Metric(
        "prefill speed", "1/s", "higher", notable=(0.05, 0), combine=_mean_rate, timed=True, of_tokens=True,
        counts="tokens",
    ),
    "decode": Metric(
        "decode speed", "1/s", "higher", notable=(0.05, 0), combine=_mean_rate, timed=True, of_tokens=True,
        counts="tokens",
    ),
    "ttft": Metric("time to first token", "ns", notable=None, timed=True, of_tokens=True),
    "tpot": Metric("time per output token", "ns", notable=None, timed=True, of_tokens=True),
    "mean": Metric(
        "mean latency", None, notable=None, timed=True, runs=400, is_detail=True, summary_field="mean"
    ),
    "p90": Metric(
        "p90 latency", None, threshold=0.05, notable=(0.25, 0), timed=True, quantile=0.9, runs=300,
        is_detail=True, summary_field="p90",
    ),
    "p99": Metric(
        "p99 latency", None, threshold=0.1, notable=(0.5, 0), timed=True, quantile=0.99, runs=1000,
        summary_field="p99",
    ),
    "throughput": Metric(
        "throughput", "1/s", "higher", notable=None, timed=True, runs=400, is_detail=True,
        summary_field="throughput",
    ),
    "wait": Metric("mean wait", "ns", threshold=0.1, notable=None, timed=True, is_detail=True, needs="rate"),
    "service": Metric("mean service time", "ns", notable=None, timed=True, needs="rate"),
    "cpu": Metric(
        "CPU time", "ns", threshold=0.05, notable=(0.25, 0.1 * _MS), timed=True, is_detail=True,
        not_for="firmware server", not_with="device before_each pause cold times_from", ability="cpu-time",
    ),
    "load": Metric(
        "load", "ns", threshold=0.1, notable=(0.25, 50 * _MS), needs_fresh_process=True, not_for=_NO_WORKER,
        process_field="load_ns", summary_field="load",
    ),
    "first-run": Metric(
        "first run", None, threshold=0.1, notable=(0.25, 50 * _MS), needs_fresh_process=True,
        not_for="callable", summary_field="first_run",
    ),
    "memory": Metric(
        "peak memory", "bytes", threshold=0.05, meter="memory:PeakMemory", combine=max,
        needs_fresh_process=True, not_for="callable server", process_field="peak_memory",
        summary_field="peak_memory",
    ),
    "model-memory": Metric(
        "model's memory", "bytes", threshold=0.05, notable=None, combine=max, needs_fresh_process=True,
        is_detail=True, not_for=_NO_WORKER,
    ),
    "runtime-memory": Metric(
        "runtime's memory", "bytes", threshold=0.05, notable=None, combine=max, needs_fresh_process=True,
        is_detail=True, not_for=f"function {_NO_WORKER}",
    ),
    "device-memory": Metric(
        "device memory", "bytes", threshold=0.05, meter="device_memory:DeviceMemory", combine=max,
        needs_fresh_process=True, not_for=_NO_WORKER, needs="device",
    ),
    "size": Metric(
        "size", "bytes", threshold=0.01, notable=(0.1, 5e3), exact=True,
        not_for="function command callable server",
    ),
    "score": Metric("score", "", "higher", threshold=0.001, notable=(0.01, 0), needs="score"),
}
# fmt: on


def metric_named(name: str) -> Metric:
    """One that is not in the table is a workload's own."""
    return METRICS.get(name) or Metric(name, "")
