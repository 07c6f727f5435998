"""One result of every kind, from the simulated device. `name` is that of an operator and of a side."""

from dataclasses import dataclass, field
from functools import cache

from msgspec.structs import replace

from support.races import race, taking
from truetick.analysis.operators.accounting import break_down
from truetick.analysis.samples.latency import summarise_latency
from truetick.measure.bench import bench
from truetick.measure.bisect.run import BisectWorkload
from truetick.measure.bisect.saved_search import SavedSearch
from truetick.measure.bisect.search import bisect
from truetick.measure.compare import compare
from truetick.measure.doctor import check_up
from truetick.measure.gate import gate
from truetick.measure.goals import Goals
from truetick.measure.limits import Limits
from truetick.measure.profile import profile
from truetick.measure.traffic.capacity import find_capacity
from truetick.results.bisection import Revision
from truetick.results.clock import Clock
from truetick.results.comparison import Comparison, ComparisonSummary
from truetick.results.device import DeviceReadings
from truetick.results.document import Failure, Finding
from truetick.results.profile import Profile
from truetick.results.readings import Correction
from truetick.results.subject import Settings, Subject, Workload
from truetick.results.suite import Check, Entry, Suite, SuiteSummary
from truetick.results.trace import Event, Operator, Trace, TracedRun
from truetick.targets.simulated import Noise, SimulatedDevice, Work

MS = 1e6
#: It tries to be markup, a formula, a link, a mention and an escape sequence.
HOSTILE = (
    '=1+1 </script><script>alert(1)</script> [bold]a|b \x1b[31m *x* `y` $z$ @all #1 &amp; http://a.b "q"'
)
SHOWN = HOSTILE.replace("\x1b", "\\x1b")


def network(name, factor=1, size=4 * MS):
    operators = {"conv1": 0.3, name: 0.25 * factor, "conv2": 0.2, "pool1": 0.1, "gemm1": 0.1}
    return Work({key: share * size for key, share in operators.items()}, unattributed=0.05 * size)


def measurement(name="lrn1", size=4 * MS):
    result = bench(SimulatedDevice(1).launcher(network("lrn1", size=size), name), Limits(seed=1, runs=120))
    # A copy of a reading, so that the summary stays true once that is set aside.
    turn = result.processes[1].turns[0]
    turn.starts.append(0)
    turn.ends.append(230584247 * 10**9)
    turn.corrections.append(Correction(len(turn.ends) - 1, None, f"{name} wrapped"))
    result.findings.append(Finding("impossible-sample", "warning", f"A reading of {name} was set aside."))
    return result


@cache
def capacity(name="lrn1"):
    work = Work.taking(MS, memoryless=True, settings=Settings(rate="max"))
    limits = Limits(seed=1, max_time=30, goals=Goals(budgets={"p99": "20ms"}))
    return find_capacity(SimulatedDevice(1, Noise(drift=0)).launcher(work, name), limits)


def on_a_device(name="lrn1"):
    result = measurement(name)
    for turn in (turn for process in result.processes for turn in process.turns):
        wall = [end - start for start, end in zip(turn.starts, turn.ends, strict=True)]
        turn.device = DeviceReadings(
            wall=wall, enqueue=[20_000] * len(wall), device=[t - 90_000 for t in wall]
        )
    turn.device.refused[len(wall) - 1] = "longer than the run"
    result.summary = summarise_latency(result.processes, result.subject.clocks)
    return result


def profiled(name="lrn1"):
    return profile(SimulatedDevice(2).launcher(network(name), name), Limits(seed=2, runs=12))


def comparison(name="lrn1", factor=6, label=None):
    device = SimulatedDevice(3)
    sides = device.launcher(network(name), "old"), device.launcher(network(name, factor), label or name)
    return compare(*sides, Limits(seed=3))


def comparisons(name="lrn1"):
    parts = [comparison(name, 1, "alike"), comparison(name, 1.3), comparison(name, 0.5, "tuned")]
    return Comparison(
        summary=ComparisonSummary([part.summary.comparisons[0] for part in parts]),
        sides=[part.sides[0] for part in parts],
        failures=[Failure(f"broken {name}", f"It failed:\n{name}")],
    )


def ranking(name="lrn1"):
    result = replace(comparisons(name), failures=[])
    for number, sides in enumerate(result.sides):
        sides.baseline.subject.runtime, sides.candidate.subject.runtime = "first 1.0", f"other{number} 1.0"
    return result


def suite(name="lrn1"):
    results = [measurement(name), measurement("large", 90 * MS), measurement("small", 0.7 * MS)]
    return Suite(summary=SuiteSummary(3, 1), results=results, failures=[Failure("broken", name)])


def check(name="lrn1", passed=2):
    def gated(factor):
        device = SimulatedDevice(6)
        sides = device.launcher(network(name), "main"), device.launcher(network(name, factor), "HEAD")
        return gate(*sides, Limits(seed=6, alpha=0.0125, goals=Goals(fail_above={"latency": 0.05})))

    results = [gated(2), *[gated(1)] * passed]
    names = [name, *(f"model{number}" for number in range(passed))]
    gates = [result.summary.comparisons[0].gate for result in results]
    entries = [
        Entry(name=names[at], outcome=gate.outcome, gate=gate, result=at) for at, gate in enumerate(gates)
    ]
    entries.append(Entry(name="broken", outcome="failed", reason=f"It said:\n{name}"))
    outcome = Check(outcome="failed", entries=entries, against="main", baseline="a1", candidate="b2")
    return Suite(summary=SuiteSummary(len(results), 1, outcome), results=results)


@dataclass
class LinearHistory:
    name: str
    line: list = field(default_factory=lambda: [Revision(f"c{n:02}", f"c{n:02}") for n in range(40)])
    package = None
    findings = ()

    def branches(self, older, newer):
        return []

    def describe(self, older, newer):
        return f"Rewrite {self.name}", [f"kernels/{self.name}.c"]


def bisection(
    name="lrn1", workloads=("net.onnx",), slowdown=lambda place: 3 if place >= 27 else 1, scan=False
):
    device = SimulatedDevice(4)

    def launcher_at(revision):
        return device.launcher(network(name, slowdown(int(revision.id[1:]))), revision.label)

    searched = [BisectWorkload(workload, launcher_at) for workload in workloads]
    return bisect(searched, LinearHistory(name), Limits(seed=4), scan, SavedSearch())


def tuning(name="lrn1"):
    result = race({"defaults": taking(1), "tiled": taking(0.7), name: taking(1.2)}, seed=7)
    result.summary.api = ["import engine", "engine.tile(True)"]
    return result


def checkup(name="lrn1"):
    result = check_up(SimulatedDevice(5).launcher(Work.taking(MS), name), Limits(max_time=2, seed=5))
    return replace(result, findings=[Finding("cpu-quota", "warning", f"{name} is throttled.")])


def profile_of(operators, runs, **fields):
    """`operators` are names or records, and each run is its start, its end and its events' fields."""
    trace = Trace(
        clock=fields.pop("clock", Clock(name="trace")),
        operators=[
            o if isinstance(o, Operator) else Operator(name=o, type=o.rstrip("0123456789")) for o in operators
        ],
        runs=[
            TracedRun(start=start, end=end, events=[Event(*e) for e in events]) for start, end, events in runs
        ],
        **fields,
    )
    subject = Subject(workload=Workload(kind="file", name="made"), label="made", clocks=[trace.clock])
    return Profile(summary=break_down(trace), subject=subject, trace=trace)


KINDS = {
    "measurement": measurement,
    "device": on_a_device,
    "profile": profiled,
    "capacity": capacity,
    "comparison": comparison,
    "comparisons": comparisons,
    "ranking": ranking,
    "suite": suite,
    "check": check,
    "bisection": bisection,
    "bisections": lambda name: bisection(name, ("net.onnx", name)),
    "tuning": tuning,
    "checkup": checkup,
}


@cache
def sample(kind, name=HOSTILE):
    """Shared between tests, so not to be changed."""
    return KINDS[kind](name)
