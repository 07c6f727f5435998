"""Options that several commands share. Their values stay text: the API reads them, as it does for Python."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from truetick.catalog.metrics import gateable
from truetick.catalog.settings import SETTINGS, Group

Decorator = Callable[[Any], Any]


def stacked(*decorators: Any) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def setting(name: str, help: str | None = None) -> Decorator:
    """The flag of an entry in the catalog."""
    described = SETTINGS[name]
    option = partial(click.option, described.flag, described.attribute, help=help or described.help)
    if described.default is False:
        return option(is_flag=True, default=None)
    kind = click.Path() if described.metavar in ("FILE", "DIR") else str
    return option(metavar=described.metavar, type=kind, multiple=described.is_table or name == "with")


def _groups(*groups: Group) -> Decorator:
    return stacked(*(setting(s.name) for group in groups for s in SETTINGS.values() if s.group == group))


def _repeatable(flag: str, metavar: str, help: str) -> Any:
    return click.option(flag, metavar=metavar, multiple=True, help=f"{help} Repeatable.")


workloads = stacked(
    click.argument("workloads", metavar="[WORKLOAD]...", nargs=-1, type=click.Path()),
    _repeatable("--cmd", "COMMAND", "A command to time as a workload."),
)
settings = _groups("runtime", "workload", "place", "board")
recording = _groups("units")
self_timed = _groups("self-timed")
building = stacked(
    _groups("revision"), _repeatable("--artifact", "FILE", "A file that the build makes, as a workload.")
)
limits = stacked(
    click.option("--max-time", metavar="TIME", help="For each workload. Default: 30s, more for slow ones."),
    click.option("--runs", metavar="N", help="Take just this many samples."),
    click.option(
        "--timeout", metavar="TIME", help="Give up on a load or run that takes longer. Default: 60s."
    ),
)
soak = click.option(
    "--soak", metavar="TIME", help="Also run one process this long, and report growth in time and memory."
)
threshold = click.option(
    "--threshold", metavar="PERCENT", help="The smallest change that matters. Default: 2%."
)
fail_above = click.option(
    "--fail-above",
    metavar="PERCENT",
    multiple=True,
    help="Exit with 1 if it is shown to be slower by more."
    + "".join(f" {name}=PERCENT limits that metric." for name in gateable()[1:]),
)
tolerance = click.option(
    "--tolerance",
    metavar="X|off",
    help="For outputs, as a share of their largest value. Default: by data type.",
)
