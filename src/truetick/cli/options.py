"""Options that several commands share. Their values stay text: the API reads them, as it does for Python."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from truetick.catalog import defaults
from truetick.catalog.defaults import as_typed
from truetick.catalog.metrics import LATENCY
from truetick.catalog.settings import SETTINGS, Group
from truetick.cli.sections import SectionedCommand, SectionOption

Decorator = Callable[[Any], Any]

_SECTIONS: dict[Group, str] = {
    "metrics": "Metrics",
    "runtime": "Runtime and device",
    "workload": "Inputs and run conditions",
    "language": "Language models",
    "traffic": "Load",
    "place": "Environment and target",
    "board": "Environment and target",
    "revision": "Building git revisions",
    "self-timed": "Times from other programs",
    "units": "Times from other programs",
}


def command(short_help: str, everyday: str = "", epilog: str | None = None) -> Callable[[Any], click.Command]:
    return click.command(cls=SectionedCommand, short_help=short_help, everyday=everyday, epilog=epilog)


def under(section: str | None) -> Callable[..., Decorator]:
    """`click.option`, for the options of one section of the help."""
    return partial(click.option, cls=SectionOption, section=section)


def stacked(*decorators: Any) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def setting(name: str, help: str | None = None) -> Decorator:
    """The flag of an entry in the catalog."""
    described = SETTINGS[name]
    default = LATENCY if name == "metric" else described.default
    help = (help or described.help) + (f" Default: {default}." if default else "")
    option = partial(under(_SECTIONS[described.group]), described.flag, described.attribute, help=help)
    if described.default is False:
        return option(is_flag=True, default=None)
    kind = click.Path() if described.metavar in ("FILE", "DIR") else str
    return option(metavar=described.metavar, type=kind, multiple=described.is_table or name == "with")


def _groups(*groups: Group) -> Decorator:
    return stacked(*(setting(s.name) for group in groups for s in SETTINGS.values() if s.group == group))


limit = under("How long to measure")
_verdict = under("Verdict")
timeout = limit(
    "--timeout",
    metavar="TIME",
    help="Fail if loading the workload, or one run, takes longer than TIME. Default: "
    f"{as_typed(defaults.timeout_for(None))}; with --max-time, twice that time but at least "
    f"{as_typed(defaults.SHORTEST_TIMEOUT)}.",
)


def limits(of: str, usual: float, stretches: bool = True) -> Decorator:
    """`--max-time` is the budget `of` one thing, and `usual` its default."""
    slow = f", or up to {as_typed(defaults.LONGEST_SECONDS)} for a slow workload" if stretches else ""
    return stacked(
        limit(
            "--max-time",
            metavar="TIME",
            help=f"Time budget for {of}; measuring may finish sooner. Default: {as_typed(usual)}{slow}.",
        ),
        limit("--runs", metavar="N", help="Take exactly N samples instead of using a time budget."),
        timeout,
    )


workloads = stacked(
    click.argument("workloads", metavar="[WORKLOAD]...", nargs=-1, type=click.Path()),
    click.option("--cmd", metavar="COMMAND", multiple=True, help="Time a shell command as a workload."),
)
metric_settings = _groups("metrics")
metrics = stacked(
    metric_settings,
    under(_SECTIONS["metrics"])(
        "--budget",
        metavar="NAME=BOUND",
        multiple=True,
        help="Exit with status 1 if a metric is confidently worse than BOUND, as in p99=20ms or "
        "memory=500MB.",
    ),
)
settings = _groups("runtime", "workload", "language", "place", "board")
traffic = _groups("traffic")
recording = _groups("units")
self_timed = _groups("self-timed")
building = stacked(
    _groups("revision"),
    under(_SECTIONS["revision"])(
        "--artifact", metavar="FILE", multiple=True, help="Time a file that --build makes, as a workload."
    ),
)
soak = limit(
    "--soak",
    metavar="TIME",
    help="Also run one process for TIME, and report any growth in latency or memory.",
)
FUNCTIONS = "--functions/--no-functions"
judging = stacked(
    _verdict(
        "--threshold",
        metavar="PERCENT",
        help=f"Treat a change smaller than PERCENT as no change. Default: {defaults.THRESHOLD:.0%}.",
    ),
    _verdict(
        "--tolerance",
        metavar="X|off",
        help="Warn if outputs differ by more than X times the largest output value; off skips the check. "
        "Default: chosen by data type.",
    ),
    _verdict(
        "--fail-if-outputs-differ",
        is_flag=True,
        default=None,
        help="Exit with status 1 if outputs differ by more than the tolerance.",
    ),
    _verdict(
        "--explain/--no-explain",
        default=True,
        help="Profile the old and new versions to find which operators changed. Default: --explain.",
    ),
    _verdict(
        FUNCTIONS,
        default=None,
        help="Sample which Python and native functions changed. Default: after a change, if there are no "
        "operators or it adds at most 2s.",
    ),
)
fail_above = click.option(
    "--fail-above",
    metavar="[NAME=]PERCENT",
    multiple=True,
    help="Exit with status 1 if a workload is confidently more than PERCENT slower. With NAME, as in "
    "memory=10%, the limit is on that metric.",
)
