"""What is measured. A metric is an entry here and, if it needs a new reading, a file in `worker/meters/`.

From the entry come its place in results and in every report. With a `threshold` it is also compared, and
`--fail-above NAME=X` and the same key in truetick.toml gate it.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

#: The time of one run, which the procedures sample turn by turn. Other metrics give one value a process.
LATENCY = "latency"
#: What `--metric` may read it from: synchronised wall time, or the device's own timer.
TIMERS = ("wall", "device")


class Metric(NamedTuple):
    #: What a sentence calls it.
    label: str
    #: "ns" and "bytes" are shown in a fitting size. None is the unit of the run's own clock.
    unit: str | None
    better: Literal["lower", "higher"] = "lower"
    #: The `Meter` that reads it, as MODULE:CLASS in `worker/meters/`.
    meter: str | None = None
    #: Makes one figure of the processes' values. None takes their median.
    combine: Callable[[Sequence[float]], float] | None = None
    #: The smallest change that matters. None for one that is shown, and never judged.
    threshold: float | None = None
    #: The first metrics have fields of their own, in a `Process` and in a measurement's summary.
    process_field: str | None = None
    summary_field: str | None = None


METRICS = {
    "load": Metric("load", "ns", process_field="load_ns", summary_field="load"),
    "first-run": Metric("first run", None, summary_field="first_run"),
    "throughput": Metric("throughput", "runs/s", "higher", summary_field="throughput"),
    "memory": Metric(
        "peak memory",
        "bytes",
        meter="memory:PeakMemory",
        combine=max,
        process_field="peak_memory",
        summary_field="peak_memory",
    ),
}


def gateable() -> list[str]:
    return [LATENCY, *(name for name, metric in METRICS.items() if metric.threshold)]
