"""Whether a machine is fit to measure on."""

from collections.abc import Iterator
from statistics import median_high

from truetick.catalog.abilities import ABILITIES
from truetick.quantities import counted, format_time
from truetick.report.blocks import Block, Findings, Paragraph, Report, Table
from truetick.report.parts import samples_of
from truetick.report.views.common.run_charts import run_charts
from truetick.report.views.common.shorthand import GAP, headline, on_page
from truetick.report.views.common.wording import listed
from truetick.results.checkup import Checkup
from truetick.results.subject import Machine

_NOT_TOLD = "not reported by this system"


def view(result: Checkup) -> Report:
    return Report([*_blocks(result), on_page(lambda: _charts(result))], result.findings)


def _charts(result: Checkup) -> Iterator[Block]:
    probe = result.sides.baseline
    median = median_high(samples_of(probe) or [0])
    return run_charts(probe, median, result.summary.unit, f"samples of {probe.subject.label}")


def _blocks(result: Checkup) -> Iterator[Block]:
    fitness, subject = result.summary, result.sides.baseline.subject
    machine, target = subject.environment.machine, subject.settings.on
    warnings = sum(finding.severity != "info" for finding in result.findings)
    verdict = (
        f"has {counted(warnings, 'problem')} for benchmarking" if warnings else "is fit for benchmarking"
    )
    yield headline(f"{'This machine' if target == 'local' else target} {verdict}.")
    reach = [f"{change:.1%} in {seconds} s" for seconds, change in fitness.smallest_change.items()]
    if reach:
        yield Paragraph(f"A comparison can detect a change of about {', or '.join(reach)}.")
    yield GAP
    counters, finest = fitness.machine, fitness.clock_resolution
    resolution = f", resolution {format_time(finest, fitness.unit, 2)}" if finest else ""
    throttling = f", throttled in {counters.throttled_periods} of {counters.periods} periods"
    rows = {
        "system": listed(machine.system, machine.architecture, machine.cpu),
        "cores": _cores(machine),
        "clock": f"reading the clock takes {format_time(fitness.clock_step, fitness.unit, 2)}{resolution}",
        "noise": f"{fitness.run_noise:.1%} from run to run, {fitness.drift:.1%} drift over seconds",
        "comparison noise": f"{fitness.pair_noise:.2%} from one pair of fresh processes to the next",
        "CPU governor": ", ".join(machine.governors) or _NOT_TOLD,
        "turbo": {True: "on", False: "off", None: _NOT_TOLD}[machine.turbo],
        "steal time": _NOT_TOLD if counters.steal is None else f"{counters.steal:.1%}",
        "CPU quota": "none" if machine.quota is None else f"{machine.quota:g} cores{throttling}",
        "temperature": _NOT_TOLD if counters.celsius is None else f"{counters.celsius:.0f} °C",
    }
    if machine.lacks is not None:
        rows["power"] = {"saving": "saving power"}.get(machine.power or "", machine.power or "")
        rows["available"] = ", ".join(text for name, text in ABILITIES.items() if name not in machine.lacks)
        rows["not available"] = ", ".join(ABILITIES.get(name, name) for name in machine.lacks)
    if subject.environment.python is None:  # Only the worker reads these.
        del rows["clock"], rows["CPU quota"]
    yield Table(["", ""], [(name, fact) for name, fact in rows.items() if fact], "ll")
    if subject.label == "probe":
        caution = "The noise was measured with a small built-in workload. Your model may be noisier."
        yield from (GAP, Paragraph(caution, "faint"))
    yield Findings(result.findings)


def _cores(machine: Machine) -> str:
    cores = counted(len(machine.cpus), "core")
    if not machine.cpus:
        return ""
    if machine.efficiency_cpus:
        return f"{cores}, with {counted(len(machine.efficiency_cpus), 'efficiency core')}"
    if not machine.capacities:
        return f"{cores}, with no difference in speed reported"
    return f"{cores}, the slowest at {min(machine.capacities) / max(machine.capacities):.0%} of the fastest"
