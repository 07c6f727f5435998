"""Checks that a job makes sense on a board."""

from collections.abc import Sequence

from truetick.results.errors import UsageError, unknown
from truetick.results.quantities import parse_seconds
from truetick.targets.refusals import refuse_others
from truetick.workloads.job import Job

_FOR_BOARDS = ("option", "input", "shape", "dim", "flash")
_BOOT_SECONDS = "5s"


def check_board_job(job: Job, options: Sequence[str] = ()) -> None:
    """Refuses what a board would ignore. `options` are those that this launcher reads, beside `boot`."""
    settings = job.settings
    if job.workload.kind not in ("model", "firmware"):
        raise UsageError(
            f"{settings.on} runs neither Python nor commands. Give an ONNX model as the workload, or "
            "firmware that has the agent linked in."
        )
    refuse_others(settings, (*_FOR_BOARDS, "with_") if job.workload.kind == "model" else _FOR_BOARDS)
    for key in sorted(settings.option.keys() - {"boot", *options}):
        raise unknown(f"option for {job.workload.kind} on {settings.on}:", key, ["boot", *options])


def boot_seconds(job: Job) -> float:
    return parse_seconds(job.settings.option.get("boot", _BOOT_SECONDS), "--option boot")
