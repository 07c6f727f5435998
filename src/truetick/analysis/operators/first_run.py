"""Finds one-time set-up that a delegate does inside its first call, before its own clock starts."""

from statistics import median

from truetick.analysis.operators.accounting import wrappers_of
from truetick.analysis.operators.run_account import account_for
from truetick.quantities import counted
from truetick.results.document import Finding
from truetick.results.trace import Trace, TracedRun

_LARGE_SHARE = 0.1
#: Set-up that is paid once is at least this many times what later runs spend there.
_ONCE = 3
_RUNS_COMPARED = 50


def find_setup(trace: Trace) -> Finding | None:
    wrappers = wrappers_of(trace)
    if not wrappers or not trace.timeline:
        return None

    def leading_and_whole(run: TracedRun) -> tuple[int, int]:
        account = account_for([run], len(trace.operators))
        return sum(account.leading[i] for i in wrappers), sum(account.whole[i] for i in wrappers)

    setup, whole = leading_and_whole(trace.runs[0])
    if setup <= _LARGE_SHARE * whole:
        return None
    calls = "delegate call" if len(wrappers) == 1 else f"{len(wrappers)} delegate calls"
    amount = f"({trace.clock.format(setup)} of {trace.clock.format(whole)})"
    if len(trace.runs) == 1:
        message = (
            f"{setup / whole:.0%} of the only run's {calls} {amount} comes before the first operator. The "
            "likely cause is one-time set-up: the first inference reshapes tensors and plans memory there. "
            "To confirm the cause, record several runs (executor_runner --num_executions=10): the gap "
            "should shrink from run 2 on."
        )
        return Finding("first-run-setup", "warning", message)
    later = median(leading_and_whole(run)[0] for run in trace.runs[1 : 1 + _RUNS_COMPARED])
    if setup < _ONCE * later:
        return None
    message = (
        f"{setup / whole:.0%} of run 1's {calls} {amount} is one-time set-up before the first operator: "
        f"later runs spend {trace.clock.format(later)} there. The table covers only the "
        f"{counted(len(trace.runs) - 1, 'warm run')}. Run the model once at start-up, so that users do not "
        "wait for this set-up."
    )
    return Finding("first-run-setup", "info", message)
