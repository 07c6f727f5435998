"""Writes an entry of a check as the arguments of a command."""

from collections.abc import Iterator

from truetick.catalog.settings import SETTINGS
from truetick.results.outgoing import outgoing
from truetick.suite.task import Task
from truetick.worker.system import system
from truetick.workloads.input_files import ALL_INPUTS


def bisect_arguments(task: Task) -> str:
    """Those that make `truetick bisect` measure the same: quoted for a shell, and without secrets."""
    return system.join(outgoing(list(_words(task))))


def _words(task: Task) -> Iterator[str]:
    yield from [task.source] if task.kind == "workload" else [f"--{task.kind}", task.source]
    for key, value in task.candidate.choices.items():
        table, _, name = key.partition(".")
        if table == "git" or value is False or (table == "metric" and value != "device"):
            continue
        setting = SETTINGS[table]
        yield setting.flag
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        if setting.is_table and key != f"input.{ALL_INPUTS}":
            yield f"{name}={value if table == 'arg' else text}"
        elif value is not True:
            yield text
