"""The command that checks a machine."""

from typing import Any

import click

from truetick.cli.deliver import deliver, output_options


@click.command(short_help="Whether this machine or a target is fit to measure on.")
@click.argument("workload", required=False, type=click.Path())
@click.option("--on", metavar="TARGET", help="The target to check, as for `truetick bench`.")
@click.option("--runtime", metavar="NAME", help="What runs WORKLOAD. Default: by its file type.")
@click.option("--option", metavar="KEY=V", multiple=True, help="Passed to that runtime.")
@click.option("--runner", metavar="FILE", type=click.Path(), help="The benchmark program for adb:SERIAL.")
@click.option("--threads", metavar="N", help="Check the CPU quota against this many threads.")
@click.option("--cpus", metavar="LIST", help="Check only these cores, as in 0,2 or 4-7.")
@click.option("--python", metavar="PATH", help="The interpreter whose clock is checked.")
@click.option("--max-time", metavar="TIME", help="How long to watch the noise. Default: 5s.")
@output_options
def doctor(**given: Any) -> None:
    """Measure this machine's clock and noise, and read the settings that bear on timing.

    It changes none of them. The noise is that of a small probe, or of WORKLOAD, which a target without
    Python needs.

    \b
    Example:
      truetick doctor --threads 4
    """
    from truetick.api.doctor import doctor as check

    deliver(check, **given)
