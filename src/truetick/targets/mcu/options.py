"""The `--option`s that a board takes."""

from collections.abc import Sequence

from truetick.errors import unknown
from truetick.quantities import parse_seconds
from truetick.workloads.job import Job

_BOOT_SECONDS = "5s"


def check_options(job: Job, options: Sequence[str] = ()) -> None:
    """`options` are those that this launcher reads, beside `boot`."""
    settings = job.settings
    for key in sorted(settings.option.keys() - {"boot", *options}):
        raise unknown(f"option for {job.workload.kind} on {settings.on}:", key, ["boot", *options])


def boot_seconds(job: Job) -> float:
    return parse_seconds(job.settings.option.get("boot", _BOOT_SECONDS), "--option boot")
