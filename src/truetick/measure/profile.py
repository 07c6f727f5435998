"""Where the time goes, and what finding that out costs."""

import math
from contextlib import ExitStack
from random import Random
from statistics import median

from truetick.analysis.operators.accounting import audit_breakdown, break_down, used_runs
from truetick.analysis.samples.health import audit_machine
from truetick.analysis.samples.latency import level_of
from truetick.errors import Interrupted, UsageError, WorkloadError
from truetick.measure.best_rates import add_roofline
from truetick.measure.functions.profile import (
    BRIEF_SECONDS,
    FULL_SECONDS,
    add_samples,
    sample,
    sample_into,
    without_operators,
)
from truetick.measure.functions.sampler import AFFORDABLE_SECONDS, NO_TIMER, not_sampled, why_not
from truetick.measure.limits import DEFAULT_SECONDS, Limits
from truetick.measure.progress import report_status
from truetick.measure.side import LiveProcess, SideState
from truetick.measure.turns import TurnLimits, take_turns
from truetick.results.profile import Profile
from truetick.results.readings import samples
from truetick.targets.interfaces import Launcher

_SECONDS = 1.5
_MOST_ROUNDS = 60
_FEWEST_ROUNDS = 3


def profile(launcher: Launcher, limits: Limits) -> Profile:
    """A profiled process takes turns with a plain one, which gives the latency and the profiler's cost."""
    order = limits.new_random()
    seed = order.getrandbits(32)
    budget = limits.max_time or DEFAULT_SECONDS
    traced = SideState(launcher)
    plain = SideState(launcher) if launcher.can_coexist else traced
    with ExitStack() as stack:
        running = []
        for side in dict.fromkeys([plain, traced]):
            stack.callback(side.close)
            running.append(stack.enter_context(side.launch(seed)))
        for live in running:
            live.wait()
        report_status("warming up")
        for live in running:
            live.warm_up(budget / 8)
            if not live.runner.can_trace:
                _check_can_sample(live, limits)
                for other in running[1:]:
                    other.runner.close()
                return _functions_alone(live, limits, order)
        rounds = max(1, min(_FEWEST_ROUNDS, int(budget / (4 * plain.pace.cost))))
        turn_limits = TurnLimits(
            min(_SECONDS, budget / 2), limits.runs, rounds, None if limits.runs else _MOST_ROUNDS
        )
        report_status("profiling")
        if plain is traced:
            take_turns(running, turn_limits, order)
        began = launcher.now()
        running[-1].start_trace()
        set_up = launcher.now() - began
        try:
            take_turns(running, turn_limits, order, traced=True)
        except KeyboardInterrupt:
            raise Interrupted(_salvage(running[-1], plain)) from None
        running[0].read_usage()
        began = launcher.now()
        running[-1].finish_trace()
        set_up += launcher.now() - began
        result = _result(plain, traced)
        try:
            _add_functions(result, running[0], limits, order, set_up)
            add_roofline(result, running[0].runner)
        except KeyboardInterrupt:
            result.interrupted = True
            raise Interrupted(result) from None
    return result


def _add_functions(result: Profile, live: LiveProcess, limits: Limits, order: Random, set_up: float) -> None:
    """`set_up` is what it took to start the runtime's profiler and read it, which must be done again."""
    if reason := why_not(live.side.launcher, result.subject):
        result.findings += [not_sampled(reason)] if limits.functions else []
        return
    seconds = _sampled_seconds(live, limits, FULL_SECONDS if limits.functions else BRIEF_SECONDS)
    is_cheap = set_up + 2 * max(seconds, live.side.pace.cost) <= AFFORDABLE_SECONDS
    if is_cheap if limits.functions is None else limits.functions:
        sample_into(result, live, seconds, order, asked=bool(limits.functions))


def _sampled_seconds(live: LiveProcess, limits: Limits, usual: float) -> float:
    pace = live.side.pace
    return (
        limits.runs * pace.batch * pace.cost if limits.runs else min(usual, (limits.max_time or math.inf) / 2)
    )


def _functions_alone(live: LiveProcess, limits: Limits, order: Random) -> Profile:
    side, seconds = live.side, _sampled_seconds(live, limits, FULL_SECONDS)
    take_turns([live], TurnLimits(seconds / 4, limits.runs), order)
    live.read_usage()
    sampler = sample(live, seconds, order)
    trace = without_operators(sampler.samples)
    summary = break_down(trace)
    summary.latency = level_of(side.processes, side.subject.clocks)
    machine = audit_machine(side.subject, side.processes, sampler.waited_share)
    findings = [*side.findings, *machine, *sampler.findings(is_needed=True)]
    result = Profile(summary=summary, subject=side.subject, trace=trace, processes=side.processes)
    add_samples(result, sampler.samples, findings)
    return result


def _check_can_sample(live: LiveProcess, limits: Limits) -> None:
    reason = why_not(live.side.launcher, live.side.subject)
    if reason or limits.functions is False:
        workload = live.side.subject.workload
        advice = {
            "command": "Use `truetick bench` to time it.",
            "server": "truetick cannot see inside a server. Profile the model's own file instead.",
            "firmware": "Put truetick_begin and truetick_end around each operator in the firmware.",
            "model": "This runtime or target has no profiler. Use `truetick bench` for the latency.",
        }.get(workload.kind, 'Mark the parts of the function with `with truetick.span("name"):`.')
        if live.side.subject.generation and workload.kind != "server":
            advice = "Use `truetick bench` for its two phases."
        notes = live.side.subject.notes
        advice = next((note for note in notes if note.startswith("Profiling needs")), advice)
        advice = advice if reason else "Leave out --no-functions to see its functions."
        if reason == NO_TIMER:
            advice = f"Functions cannot be sampled, because {reason}. {advice}"
        raise UsageError(f"{workload.name} reports no operators, so there is nothing to profile. {advice}")


def _salvage(live: LiveProcess, plain: SideState) -> Profile | None:
    """The runs so far are in the runtime's own buffer, from which a second Ctrl-C need not wait for them."""
    try:
        live.finish_trace()
        result = _result(plain, live.side)
    except (WorkloadError, KeyboardInterrupt):
        return None
    result.interrupted = True
    return result


def _result(plain: SideState, traced: SideState) -> Profile:
    subject, trace = traced.subject, traced.traces[0]
    if not used_runs(trace):
        raise WorkloadError(
            f"The profile of {subject.workload.name} has no complete run after warm-up. The model may "
            "produce more events than the profiler can keep. Try smaller inputs."
        )
    summary = break_down(trace)
    summary.latency = level_of(plain.processes, subject.clocks)
    # The first traced turn is warm-up.
    neighbours = zip(plain.processes[0].turns, traced.processes[0].traced_turns[1:], strict=False)
    levels = [[median(samples(turn, subject.clocks) or [0]) for turn in pair] for pair in neighbours]
    ratios = [math.log(with_it / without) for without, with_it in levels if without > 0 and with_it > 0]
    summary.overhead = math.exp(median(ratios)) if ratios else None
    findings = [*plain.findings, *audit_machine(subject, plain.processes), *audit_breakdown(summary, trace)]
    processes = [process for side in dict.fromkeys([plain, traced]) for process in side.processes]
    return Profile(summary=summary, subject=subject, trace=trace, processes=processes, findings=findings)
