"""Checks that a job makes sense on a board."""

from collections.abc import Sequence

from truetick.results.errors import UsageError, unknown
from truetick.results.quantities import parse_seconds
from truetick.results.subject import Settings
from truetick.workloads.job import Job

_FOR_BOARDS = ("on", "option", "input", "shape", "dim", "flash", "git", "repo", "build", "build_timeout")
_BOOT_SECONDS = "5s"


def check_board_job(job: Job, options: Sequence[str] = ()) -> None:
    """Refuses what a board would ignore. `options` are those that this launcher reads, beside `boot`."""
    settings, defaults = job.settings, Settings()
    if job.workload.kind not in ("model", "firmware"):
        raise UsageError(
            f"{settings.on} runs neither Python nor commands. Give an ONNX model as the workload, or "
            "firmware that has the agent linked in."
        )
    allowed = (*_FOR_BOARDS, "with_") if job.workload.kind == "model" else _FOR_BOARDS
    for name in Settings.__struct_fields__:
        if name not in allowed and getattr(settings, name) != getattr(defaults, name):
            flag = name.rstrip("_").replace("_", "-")
            raise UsageError(f"--{flag} does not apply on {settings.on}. Leave it out.")
    for key in sorted(settings.option.keys() - {"boot", *options}):
        raise unknown(f"option for {job.workload.kind} on {settings.on}:", key, ["boot", *options])


def boot_seconds(job: Job) -> float:
    return parse_seconds(job.settings.option.get("boot", _BOOT_SECONDS), "--option boot")
