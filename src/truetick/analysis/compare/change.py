"""Puts together everything that is known of one candidate against its baseline."""

import math
from collections.abc import Sequence

import numpy as np

from truetick.analysis.compare.ranking import crosses_runtimes
from truetick.analysis.compare.rounds import compared_rounds, neighbours_times
from truetick.analysis.compare.verdict import Judgement, Pair, judge, tail_changed
from truetick.analysis.intervals import ALPHA
from truetick.analysis.operators.accounting import used_runs
from truetick.analysis.operators.explanation import explain, kernel_findings
from truetick.analysis.operators.families import by_family
from truetick.analysis.operators.memory import explain_memory
from truetick.quantities import counted
from truetick.results.comparison import Change, Difference, LogMessage, OutputCheck, Sides
from truetick.results.document import Finding
from truetick.results.subject import Subject


def describe_change(
    sides: Sides,
    pairs: Sequence[Pair],
    threshold: float,
    seconds: float,
    outputs: OutputCheck,
    logs: list[LogMessage],
    alpha: float = ALPHA,
) -> tuple[Change, list[Finding]]:
    old, new = sides.baseline, sides.candidate
    judgement = judge(pairs, threshold, alpha)
    estimate = judgement.interval.as_ratio()
    medians = [float(np.median(times)) for times in compared_times(sides)]
    change = Change(
        workload=new.subject.workload.name,
        baseline=old.subject.label,
        candidate=new.subject.label,
        verdict=judgement.verdict,
        ratio=estimate.ratio,
        low=estimate.low,
        high=estimate.high,
        basis=judgement.basis,
        typical=judgement.typical.as_ratio(),
        mean=judgement.mean.as_ratio(),
        confidence=1 - alpha,
        threshold=threshold,
        pairs=len(pairs),
        seconds=seconds,
        unit=old.subject.clocks[0].unit,
        baseline_median=medians[0],
        candidate_median=medians[1],
        outputs=outputs,
        differences=environment_differences(old.subject, new.subject),
        logs=logs,
    )
    traces = [
        pair
        for pair in zip(old.traces, new.traces, strict=False)
        if all(used_runs(trace) and trace.operators for trace in pair)
    ]
    if crosses_runtimes(sides):
        traces = [(by_family(a), by_family(b)) for a, b in traces]
    if traces:
        explain(change, [a for a, _ in traces], [b for _, b in traces])
        change.memory = explain_memory(change.operators, *traces[0])
    findings = [
        *_output_findings(outputs, old.subject, new.subject),
        *_tail_findings(judgement, threshold),
        *kernel_findings(change),
        *_log_findings(logs),
    ]
    return change, findings


def compared_times(sides: Sides) -> list[list[float]]:
    """Each side's times as the ratio has them: without waits for a core, where those are known."""
    old, new = sides.baseline, sides.candidate
    clocks = old.subject.clocks, new.subject.clocks
    neighbours = [
        neighbours_times(turns, clocks)
        for first, second in zip(old.processes, new.processes, strict=False)
        for turns in compared_rounds(first.turns, second.turns, clocks)
    ]
    return [[time for turn in turns for time in turn] for turns in zip(*neighbours, strict=True)]


def environment_differences(baseline: Subject, candidate: Subject) -> list[Difference]:
    def facts(subject: Subject) -> dict[str, str | None]:
        environment = subject.environment
        return {"python": environment.python, "cpu": environment.machine.cpu or None, **environment.packages}

    old, new = facts(baseline), facts(candidate)
    differences = [
        Difference(name, old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)
    ]
    # What both sides have, in other versions, is likelier to matter than what one side merely lacks.
    return sorted(differences, key=lambda difference: None in (difference.baseline, difference.candidate))


def _output_findings(outputs: OutputCheck, baseline: Subject, candidate: Subject) -> list[Finding]:
    if outputs.status != "differ" or outputs.parts_at:
        return []
    if baseline.settings.arg != candidate.settings.arg:
        advice = "The sides have different arguments. If that explains it, add --tolerance off."
    else:
        advice = "Check the candidate's accuracy on real inputs, or set --tolerance if this is expected."
    return [Finding("outputs-differ", "warning", f"{outputs.text} {advice}")]


def _tail_findings(judgement: Judgement, threshold: float) -> list[Finding]:
    typical, mean = judgement.typical, judgement.mean
    # Beside a large change, a small gap between the two is no news.
    news = abs(mean.centre - typical.centre) > abs(typical.centre) / 2
    if judgement.basis != "mean" and not (news and tail_changed(typical, mean, threshold)):
        return []
    message = (
        f"The mean changed by {math.expm1(mean.centre):+.1%} ({mean.as_percentages()}) and the typical run "
        f"by {math.expm1(typical.centre):+.1%}, so the tail latency changed. Add --metric p99 "
        "to measure the slowest runs."
    )
    return [Finding("tail-changed", "warning", message)]


def _log_findings(logs: list[LogMessage]) -> list[Finding]:
    new = [message for message in logs if message.side == "candidate"]
    if not new:
        return []
    message = (
        f"The candidate printed {counted(len(new), 'message')} that the baseline did not. "
        "They may or may not explain a change."
    )
    return [Finding("new-log-messages", "info", message)]
