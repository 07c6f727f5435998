"""Where the time goes, and what finding that out costs."""

import math
from contextlib import ExitStack
from statistics import median

from truetick.analysis.operators.accounting import audit_breakdown, break_down, used_runs
from truetick.analysis.samples.health import audit_machine
from truetick.analysis.samples.latency import level_of
from truetick.measure.limits import DEFAULT_SECONDS, Effort
from truetick.measure.progress import report_status
from truetick.measure.side import Contender, Launch
from truetick.measure.turns import Quota, take_turns
from truetick.results.errors import Interrupted, UsageError, WorkloadError
from truetick.results.profile import Profile
from truetick.results.readings import samples
from truetick.targets.interfaces import Launcher

_SECONDS = 1.5
_MOST_ROUNDS = 60
_FEWEST_ROUNDS = 3


def profile(launcher: Launcher, effort: Effort) -> Profile:
    """A profiled process takes turns with a plain one, which gives the latency and the profiler's cost."""
    order = effort.new_random()
    seed = order.getrandbits(32)
    budget = effort.max_time or DEFAULT_SECONDS
    traced = Contender(launcher)
    plain = Contender(launcher) if launcher.can_coexist else traced
    with ExitStack() as stack:
        launches = []
        for contender in dict.fromkeys([plain, traced]):
            stack.callback(contender.close)
            launches.append(stack.enter_context(contender.launch(seed)))
        for launch in launches:
            launch.wait()
        report_status("warming up")
        for launch in launches:
            launch.warm_up(budget / 8)
            _check_traceable(launch)
        rounds = max(1, min(_FEWEST_ROUNDS, int(budget / (4 * plain.pace.cost))))
        quota = Quota(min(_SECONDS, budget / 2), effort.runs, rounds, None if effort.runs else _MOST_ROUNDS)
        report_status("profiling")
        if plain is traced:
            take_turns(launches, quota, order)
        launches[-1].start_trace()
        try:
            take_turns(launches, quota, order, traced=True)
        except KeyboardInterrupt:
            raise Interrupted(_salvage(launches[-1], plain)) from None
        launches[0].read_usage()
        launches[-1].finish_trace()
    return _result(plain, traced)


def _check_traceable(launch: Launch) -> None:
    if not launch.runner.can_trace:
        workload = launch.contender.subject.workload
        advice = {
            "command": "A command has no operators: use `truetick bench`.",
            "firmware": "Put truetick_begin and truetick_end around its operators.",
            "model": "Its runtime or target has no profiler: use `truetick bench`.",
        }.get(workload.kind, 'Mark its parts with `with truetick.span("name"):`.')
        notes = launch.contender.subject.notes
        advice = next((note for note in notes if note.startswith("Profiling needs")), advice)
        raise UsageError(f"{workload.name} reports no operators, so there is nothing to profile. {advice}")


def _salvage(launch: Launch, plain: Contender) -> Profile | None:
    """The runs so far are in the runtime's own buffer, from which a second Ctrl-C need not wait for them."""
    try:
        launch.finish_trace()
        result = _result(plain, launch.contender)
    except (WorkloadError, KeyboardInterrupt):
        return None
    result.interrupted = True
    return result


def _result(plain: Contender, traced: Contender) -> Profile:
    subject, trace = traced.subject, traced.traces[0]
    if not used_runs(trace):
        raise WorkloadError(
            f"The profile of {subject.workload.name} holds no complete run after warm-up. "
            "The model may have more events than the profiler keeps: try smaller inputs."
        )
    summary = break_down(trace)
    summary.latency = level_of(plain.processes, subject.clocks)
    # The first traced turn is warm-up.
    neighbours = zip(plain.processes[0].turns, traced.processes[0].traced_turns[1:], strict=False)
    levels = [[median(samples(turn, subject.clocks) or [0]) for turn in pair] for pair in neighbours]
    ratios = [math.log(with_it / without) for without, with_it in levels if without > 0 and with_it > 0]
    summary.overhead = math.exp(median(ratios)) if ratios else None
    findings = [*plain.findings, *audit_machine(subject, plain.processes), *audit_breakdown(summary, trace)]
    processes = [process for contender in dict.fromkeys([plain, traced]) for process in contender.processes]
    return Profile(summary=summary, subject=subject, trace=trace, processes=processes, findings=findings)
