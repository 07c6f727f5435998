"""Findings about the machine that a workload ran on. A healthy machine gives none."""

from collections.abc import Sequence
from statistics import fmean

from truetick.analysis.samples.device import audit_device
from truetick.quantities import format_time
from truetick.results.document import Finding
from truetick.results.readings import MachineCounters, Process, Series, clock_named, samples
from truetick.results.subject import Machine, Subject

_BUSY = 0.15
_THROTTLED = 0.05
_HOT_CELSIUS = 85
#: Cores of one kind differ by a few percent in their highest clock.
_UNEQUAL_CORES = 0.8
_SLOW_GOVERNORS = {"powersave", "conservative"}
_FEWEST_STEPS = 20


def audit_machine(subject: Subject, processes: Sequence[Process], waited: float = 0) -> list[Finding]:
    """`waited` is the share of the time that other runs than the timed ones spent waiting for a core."""
    machine = subject.environment.machine
    waited = max(waited, _waited_share(subject, processes))
    counters = combined_counters(processes)
    findings = [
        _quota(machine, subject.settings.threads, counters.throttled_periods or 0, counters.periods or 0),
        # Throttling counts as waiting too, and has a finding of its own.
        _busy(0 if counters.throttled_periods else waited, counters.steal or 0),
        _governor(machine),
        _unequal_cores(machine) if subject.settings.threads != 1 else None,
        _efficiency_cores(machine),
        _power(machine),
        _system_limits(machine),
        _heat(counters.celsius or 0),
        _coarse_clock(subject, processes),
        *audit_device(subject, processes),
    ]
    return [finding for finding in findings if finding]


def combined_counters(processes: Sequence[Process]) -> MachineCounters:
    counters = [process.machine for process in processes if process.machine]
    steals = [c.steal for c in counters if c.steal is not None]
    periods = [c.periods for c in counters if c.periods is not None]
    return MachineCounters(
        steal=fmean(steals) if steals else None,
        periods=sum(periods) if periods else None,
        throttled_periods=sum(c.throttled_periods or 0 for c in counters) if periods else None,
        celsius=max((c.celsius for c in counters if c.celsius is not None), default=None),
    )


def _quota(machine: Machine, threads: int | None, throttled: int, periods: int) -> Finding | None:
    quota = machine.quota
    was_throttled = throttled > _THROTTLED * periods
    if quota is None or not (was_throttled or (threads or 0) > quota):
        return None
    asked = f" for {threads} threads" if threads else f" on a machine with {len(machine.cpus)}"
    seen = f"throttled in {throttled} of {periods} periods" if was_throttled else "not yet throttled"
    plural = "" if quota == 1 else "s"
    advice = f"Use --threads {int(quota)} or raise" if quota >= 1 else "Raise"
    message = (
        f"The CPU quota (cgroup) allows {quota:g} core{plural}{asked}, and the workload was {seen}. "
        f"{advice} the CPU limit."
    )
    return Finding("cpu-quota", "warning", message)


def share_held_up(turns: Sequence[tuple[float, float, float]]) -> float:
    """The least share of their time that other programs took. Each has its wall, CPU and queued time.

    Threads may queue behind each other, so only what is beyond their own CPU time counts.
    """
    wall, cpu, queued = (sum(turn[column] for turn in turns) for column in range(3))
    return max(0, min(queued, wall) - cpu) / wall if wall else 0


def _waited_share(subject: Subject, processes: Sequence[Process]) -> float:
    def wall(turn: Series) -> float:
        return sum(samples(turn, subject.clocks)) * turn.batch

    turns = [turn for process in processes for turn in process.turns]
    alone = [turn for turn in turns if turn.served or turn.waited_ns is not None]
    total = sum(map(wall, alone))
    parallel = [
        (wall(turn), turn.totals["cpu"][0], turn.queued_ns)
        for turn in turns
        if turn.queued_ns is not None and "cpu" in turn.totals and not turn.served
    ]
    waited = min(1, sum((turn.served or turn).waited_ns or 0 for turn in alone) / total) if total else 0
    return max(waited, share_held_up(parallel))


def _busy(waited: float, steal: float) -> Finding | None:
    if max(waited, steal) < _BUSY:
        return None
    evidence = (
        f"The runs spent at least {waited:.0%} of their time waiting for a core that other programs were "
        "using"
        if waited >= steal
        else f"The hypervisor gave {steal:.0%} of this machine's CPU time to other virtual machines (steal "
        "time)"
    )
    message = (
        f"{evidence}. Timings are inflated, and comparisons may be biased. Stop the other work, or use a "
        "quieter machine."
    )
    return Finding("busy-machine", "warning", message)


def _governor(machine: Machine) -> Finding | None:
    slow = sorted(_SLOW_GOVERNORS.intersection(machine.governors))
    if not slow:
        return None
    message = (
        f"The CPU governor is {slow[0]}, which keeps the CPU frequency low. Unless production uses the same "
        "governor, run `sudo cpupower frequency-set -g performance`."
    )
    return Finding("cpu-governor", "warning", message)


def _unequal_cores(machine: Machine) -> Finding | None:
    best = max(machine.capacities, default=0)
    cores = zip(machine.cpus, machine.capacities, strict=False)
    fast = [cpu for cpu, capacity in cores if capacity >= _UNEQUAL_CORES * best]
    if not best or len(fast) == len(machine.cpus):
        return None
    message = (
        f"The slowest core has {min(machine.capacities) / best:.0%} of the fastest core's capacity, so "
        "timings depend on which cores the threads get. Pin the workload to the fast cores with --cpus "
        f"{','.join(map(str, fast))}."
    )
    return Finding("unequal-cores", "info", message)


def _efficiency_cores(machine: Machine) -> Finding | None:
    fast = [cpu for cpu in machine.cpus if cpu not in machine.efficiency_cpus]
    can_pin = "pinning" not in (machine.lacks or ())
    if not (machine.efficiency_cpus and fast):
        return None
    advice = (
        f"Pin the workload to the fast cores with --cpus {','.join(map(str, fast))}."
        if can_pin
        else f"Use at most {len(fast)} threads, and leave the machine idle."
    )
    message = (
        f"{len(machine.efficiency_cpus)} of the {len(machine.cpus)} cores are slower efficiency cores, so "
        f"timings depend on which cores the threads get. {advice}"
    )
    return Finding("unequal-cores", "info", message)


def _power(machine: Machine) -> Finding | None:
    if machine.power not in ("battery", "saving"):
        return None
    state, advice = (
        ("runs on its battery", "plug it in")
        if machine.power == "battery"
        else ("is in a mode that saves power", "turn that mode off")
    )
    message = f"The machine {state}, which may slow its CPU. Unless production does the same, {advice}."
    return Finding("power-saving", "warning", message)


def _system_limits(machine: Machine) -> Finding | None:
    lacks = machine.lacks or ()
    if "core-waits" not in lacks:
        return None
    unseen = "waited for a core or slept" if "cpu-time" in lacks else "waited for a core"
    message = (
        f"This system does not tell how long a run {unseen}, so time lost to other programs is neither "
        "taken off nor reported. Close other programs while you measure."
    )
    return Finding("system-limits", "info", message)


def _heat(celsius: float) -> Finding | None:
    if celsius < _HOT_CELSIUS:
        return None
    message = (
        f"The machine reached {celsius:.0f} °C, at which many CPUs throttle. Cool the machine, or add "
        "--pause."
    )
    return Finding("hot-machine", "warning", message)


def _coarse_clock(subject: Subject, processes: Sequence[Process]) -> Finding | None:
    turn = next((turn for process in processes for turn in process.turns), None)
    times = sorted(samples(turn, subject.clocks)) if turn else []
    if turn is None or not times:
        return None
    clock = clock_named(subject.clocks, turn.clock)
    step, sample = clock.to_unit(clock.step), times[len(times) // 2] * turn.batch
    if sample >= _FEWEST_STEPS * step:
        return None
    message = (
        f"A sample lasts {format_time(sample, clock.unit)}, and the clock's resolution is "
        f"{format_time(step, clock.unit)}, so the timings are coarse. Do more work in each run: truetick "
        "cannot batch runs under --device, --before-each, --pause or --cold."
    )
    return Finding("coarse-clock", "warning", message)
