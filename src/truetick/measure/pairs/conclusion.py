"""Turns what a pairing has gathered into a comparison."""

import math

from msgspec import UNSET
from msgspec.structs import replace

from truetick.analysis.compare.change import describe_change
from truetick.analysis.compare.logs import one_sided_messages
from truetick.analysis.compare.outlook import outlook, pairs_until
from truetick.analysis.compare.ranking import crosses_runtimes
from truetick.analysis.generation.likeness import setup_differences, setup_findings
from truetick.analysis.generation.phase_changes import phase_changes
from truetick.analysis.generation.replies import audit_replies
from truetick.analysis.metrics.percentiles import fewest_runs
from truetick.analysis.samples.health import audit_machine
from truetick.analysis.samples.steadiness import drift_finding
from truetick.analysis.samples.traffic import traffic_findings
from truetick.measure.pairs.pairing import Pairing
from truetick.quantities import format_percent
from truetick.results.comparison import Change, Comparison, ComparisonSummary
from truetick.results.document import Finding


def conclude(pairing: Pairing) -> Comparison:
    """Needs at least one pair."""
    (baseline, candidate), sides, limits = pairing.states, pairing.sides(), pairing.limits
    old, new = baseline.subject.workload, candidate.subject.workload
    # That two different commands or runtimes print different things is no news.
    are_unlike = (old.kind == "command" and old != new) or crosses_runtimes(sides)
    logs = [] if are_unlike else one_sided_messages(baseline.log, candidate.log)
    change, findings = describe_change(
        sides, pairing.pairs, limits.threshold, pairing.seconds, pairing.outputs.result(), logs, limits.alpha
    )
    change.method = pairing.method
    is_shared = baseline.stays_loaded or candidate.stays_loaded or "server" in (old.kind, new.kind)
    change.shared_process = is_shared or UNSET
    aged = [pairing.aged[side] for side in pairing.states if side in pairing.aged]
    change.long_runs = pairing.ageing.long_runs or (aged if aged[1:] else [])
    _withhold_or_explain(change, pairing)
    findings[:0] = pairing.metrics.describe(change, explained_doubt(pairing), pairing.doubts_any_verdict)
    if (headline := change.headline) and headline.verdict == "undecided" and not headline.outlook:
        headline.outlook = (
            f"The change could be zero, or over {format_percent(headline.threshold)}. "
            f"{metric_advice(pairing, headline.name)}"
        )
    if pairing.goes_by_phase:
        change.phases = phase_changes(change, sides, are_alike=not crosses_runtimes(sides))
        _explain_open_phases(change, pairing)
    if pairing.generates:
        findings += setup_findings(setup_differences(sides))
    findings += [*audit_replies(sides.baseline), *audit_replies(sides.candidate)]
    findings += [*pairing.packages.findings(), *_method_findings(pairing)]
    findings += pairing.ageing.findings([baseline.subject, candidate.subject])
    findings += _side_findings(pairing, change)
    return Comparison(summary=ComparisonSummary([change]), sides=[sides], findings=findings)


def explained_doubt(pairing: Pairing) -> str | None:
    """With the next step, where more time is that."""
    doubt = pairing.doubt()
    if doubt and pairing.lacks_long_run:
        return f"{doubt} {pairing.spending().advice(len(pairing.pairs) + 1)}"
    return doubt


def metric_advice(pairing: Pairing, name: str, room: float | None = None) -> str:
    """What should narrow a metric's interval to `room`, as a log ratio, or else enough for a verdict."""
    shift, count, alpha = pairing.metrics.shift(name), len(pairing.pairs), pairing.limits.alpha
    if shift is None:
        return pairing.spending().advice(2 * count)
    metric, runs = shift.metric, sum(pair.runs + len(pair.loops[0]) for pair in pairing.pairs)
    room = max(abs(shift.centre), metric.threshold) if room is None else room
    pairs = pairs_until(shift.interval, count, room * 2 / 3, metric.threshold, alpha)
    if not metric.quantile:
        return pairing.spending().advice(pairs)
    # Processes must also agree, which takes more than the runs alone would.
    needed = max(
        2 * fewest_runs(metric.quantile, alpha), runs * (pairs / count if shift.interval.bounded else 2)
    )
    return (
        f"The {name} needs about {int(float(f'{needed:.2g}')):,} runs of each side, and had {runs:,}. "
        f"{pairing.spending().advice(math.ceil(count * needed / runs))}"
    )


def _withhold_or_explain(change: Change, pairing: Pairing) -> None:
    limits, doubt = pairing.limits, explained_doubt(pairing)
    if doubt and (change.verdict in ("same", "faster") or pairing.doubts_any_verdict):
        change.verdict, change.outlook = "undecided", doubt
    elif change.verdict == "undecided":
        reason, pairs = outlook(pairing.pairs, limits.threshold, limits.alpha)
        change.outlook = f"{reason} {pairing.spending().advice(pairs)}"


def _explain_open_phases(change: Change, pairing: Pairing) -> None:
    names = [phase.metric for phase in change.phases or ()]
    for metric in change.metrics or ():
        if metric.name in names and metric.verdict == "undecided" and not metric.outlook:
            metric.outlook = explained_doubt(pairing) or (
                f"The change in {metric.label} could be zero, or over {format_percent(metric.threshold)}. "
                f"{metric_advice(pairing, metric.name)}"
            )


def _method_findings(pairing: Pairing) -> list[Finding]:
    findings = []
    if pairing.reasons:
        remedy = (
            "Each side was timed alone in a plain loop, still in pairs and in random order."
            if pairing.method.schedule == "alone"
            else "Each process was timed for longer than usual."
        )
        reasons = " and ".join(pairing.reasons)
        message = f"{remedy} Alternating the sides quickly would have misled, because {reasons}."
        findings.append(Finding("method-changed", "info", message))
    if not all(side.launcher.can_restart for side in pairing.states):
        message = (
            "The sides could not be restarted, so the interval leaves out the luck of a single process, "
            "which can be a few percent. To measure smaller changes, give the workload as 'file.py:function'."
        )
        findings.append(Finding("shared-process", "info", message))
    if any(side.stays_loaded for side in pairing.states):
        message = (
            "Loading takes so long that each side was loaded once. The interval covers differences between "
            "requests, but not the luck of a single process, which can be a few percent. Repeat the command "
            "to confirm a change of that size."
        )
        findings.append(Finding("shared-process", "info", message))
    return findings


def _side_findings(pairing: Pairing, change: Change) -> list[Finding]:
    findings: dict[Finding, None] = {}
    by_code: dict[str, Finding] = {}
    audits = [audit_machine(side.subject, side.processes) for side in pairing.states]
    for side, audit in zip(pairing.states, audits, strict=True):
        findings |= dict.fromkeys(traffic_findings(side.subject, side.processes)) | side.findings
        by_code |= {finding.code: finding for finding in audit}
        # A drift of the machine is shared by both sides, and cancels.
        drift = side.drift()
        if drift and drift.within_process:
            finding = drift_finding(drift, change.unit)
            findings[replace(finding, message=f"{side.subject.label}: {finding.message}")] = None
    # Other programs would have held up both sides.
    if pairing.reasons and not all(any(f.code == "busy-machine" for f in audit) for audit in audits):
        by_code.pop("busy-machine", None)
    return [*findings, *by_code.values()]
