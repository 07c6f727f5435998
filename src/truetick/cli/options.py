"""Options that several commands share. Their values stay text: the API reads them, as it does for Python."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

_Callback = TypeVar("_Callback", bound=Callable[..., Any])
Decorator = Callable[[_Callback], _Callback]


def stacked(*decorators: Any) -> Decorator[Any]:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _table(flag: str, metavar: str, help: str, *names: str) -> Any:
    return click.option(flag, *names, metavar=metavar, multiple=True, help=help)


workloads = stacked(
    click.argument("workloads", metavar="[WORKLOAD]...", nargs=-1, type=click.Path()),
    _table("--cmd", "COMMAND", "A command to time as a workload. Repeatable."),
)
settings = stacked(
    click.option("--runtime", metavar="NAME", help="What runs the model. Default: by its file type."),
    click.option("--threads", metavar="N", help="Threads for one inference. Default: the runtime's."),
    click.option("--device", metavar="DEVICE", help="cpu, cuda:N, rocm:N or opencl:N."),
    click.option("--metric", metavar="wall|device", help="With --device, the time that is judged."),
    click.option("--keep-on-device", is_flag=True, default=None, help="Time no copies to or from it."),
    _table("--option", "KEY=V", "Passed to the runtime, as in optimization=off."),
    _table("--env", "KEY=V", "Set in the workload's environment."),
    _table("--arg", "KEY=V", "Passed to the function: a Python literal, or else text."),
    _table("--input", "NAME=PATH", "A .npy file, or a folder of them to cycle through."),
    _table("--shape", "NAME=1x3x224x224", "The shape of an input that is made."),
    _table("--dim", "NAME=N", "A symbolic size, wherever it occurs."),
    click.option("--before-each", metavar="FILE.py:FUNCTION", help="Called before each run, untimed."),
    click.option("--pause", metavar="TIME", help="Idle time before each run, for paced latency."),
    click.option("--cold", is_flag=True, default=None, help="Empty the caches before each run."),
    click.option("--cpus", metavar="LIST", help="Keep to these cores, as in 0,2 or 4-7."),
    _table("--with", "PKG==VERSION", "Run in a cached environment that has this.", "with_"),
    click.option("--python", metavar="PATH", help="The interpreter that runs the workload."),
    click.option(
        "--on",
        metavar="TARGET",
        help="local, ssh://[USER@]HOST[:PORT], exec:COMMAND, tvm-rpc://HOST:PORT, adb:SERIAL, "
        "serial:PORT[?baud=N] or qemu:BOARD.",
    ),
    click.option("--runner", metavar="FILE", type=click.Path(), help="The benchmark program for adb:SERIAL."),
    click.option("--flash", metavar="'CMD {image}'", help="Writes firmware to the board on serial:PORT."),
)
limits = stacked(
    click.option("--max-time", metavar="TIME", help="For each workload. Default: 30s, more for slow ones."),
    click.option("--runs", metavar="N", help="Take just this many samples."),
    click.option(
        "--timeout", metavar="TIME", help="Give up on a load or run that takes longer. Default: 60s."
    ),
)
threshold = click.option(
    "--threshold", metavar="PERCENT", help="The smallest change that matters. Default: 2%."
)
tolerance = click.option(
    "--tolerance",
    metavar="X|off",
    help="For outputs, as a share of their largest value. Default: by data type.",
)
recording = stacked(
    click.option("--unit", metavar="s|ms|us|ns", help="For files that do not say their unit."),
    click.option("--tick-rate", metavar="80MHz", help="For files that hold ticks of a counter."),
)
self_timed = stacked(
    click.option(
        "--times-from", metavar="stdout|stderr|FILE", help="Read the times that --cmd itself reports."
    ),
    click.option("--match", metavar="REGEX", help="Finds them, as in 'took ([0-9.]+) ms'."),
)
building = stacked(
    click.option("--repo", metavar="DIR", type=click.Path(), help="The git repository. Default: this one."),
    click.option("--build", metavar="COMMAND", help="Run once in each revision's own worktree."),
    click.option("--build-timeout", metavar="TIME", help="Give up on a longer build. Default: 1h."),
    _table("--artifact", "FILE", "A file that the build makes, as a workload. Repeatable."),
)
