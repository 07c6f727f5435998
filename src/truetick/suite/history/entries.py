"""Turns the result of one entry into what a history stores of it."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from truetick.analysis.history.points import MeasuredRatio, ratios_of
from truetick.quantities import counted
from truetick.results.comparison import Comparison, OperatorChange
from truetick.results.functions import FunctionChange
from truetick.results.outgoing import outgoing
from truetick.results.subject import Subject
from truetick.results.suite import StepCause
from truetick.suite.arguments import bisect_arguments
from truetick.suite.history.store import StoredCauses, StoredEntry
from truetick.suite.task import Task

_MOST_CAUSES = 3
#: How it is built is part of what changes from commit to commit.
_NOT_IDENTITY = ("git", "with", "build", "build_timeout", "python")


class KeptEntry(NamedTuple):
    entry: StoredEntry
    ratios: list[MeasuredRatio]
    causes: StoredCauses


def kept_of(task: Task, result: Comparison) -> KeptEntry | None:
    """None if too few pairs were measured."""
    (change,), (sides,) = result.summary.comparisons, result.sides
    ratios = list(ratios_of(sides, task.least_pairs))
    if not ratios:
        return None
    entry = StoredEntry(
        name=task.name,
        identity=identity_of(task),
        machine=_machine(sides.candidate.subject, task.board),
        arguments=bisect_arguments(task),
        metrics={each.metric: each.unit for each in ratios},
        higher=[each.metric for each in ratios if not each.grows],
    )
    functions = [each for each in change.functions or () if each.kind]
    causes = StoredCauses(_clearest(change.operators, change.unit), _clearest(functions, "ns"))
    return KeptEntry(outgoing(entry), ratios, outgoing(causes))


def identity_of(task: Task) -> str:
    """Secrets are taken out first, as they change, and as a hash of a short one would give it away."""
    choices = task.candidate.choices.items()
    settings = sorted(
        f"{key}={value}" for key, value in choices if key.partition(".")[0] not in _NOT_IDENTITY
    )
    return hashlib.sha256(repr(outgoing([task.kind, task.source, *settings])).encode()).hexdigest()[:12]


def _machine(subject: Subject, board: str) -> str:
    """Its kind: never a host's name or a kernel's version, which change from job to job."""
    machine, device = subject.environment.machine, subject.environment.device
    cores = counted(len(machine.cpus), "core") if machine.cpus else ""
    system = " ".join([*machine.system.split()[:1], machine.architecture]).strip()
    return ", ".join(filter(None, [machine.cpu or board, cores, system, device.name if device else None]))


def _clearest(changes: Sequence[OperatorChange | FunctionChange], unit: str) -> list[StepCause]:
    clear = [each for each in changes if each.low and each.high and each.low * each.high > 0]
    return [
        StepCause(getattr(each, "label", each.name), round(each.delta), unit) for each in clear[:_MOST_CAUSES]
    ]
