"""Swaps a model for its library, where the runtime needs one."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from truetick.builds.compilers.tvm_library import TvmCompiler
from truetick.workloads.job import Job


def compiled(
    job: Job, python: str, env: Mapping[str, str], *, elsewhere: bool = False, linked: bool = True
) -> Job:
    """`python` and `env` are of this machine. The library takes `job.inputs` in their order."""
    if not job.needs_compiling:
        return job
    settings = job.settings
    compiler = TvmCompiler(
        Path(str(job.source)), python, env, settings.option, settings.device, elsewhere, job.directory
    )
    first, *others = job.inputs.feed(None).sets
    shapes = {
        name: list(array.shape)
        for name, array in first.items()
        if all(other[name].shape == array.shape for other in others)
    }
    library = compiler.library(job.workload.sha256 or "", shapes, linked)
    target = " ".join(str(compiler.target[key]) for key in ("kind", "mcpu", "arch") if key in compiler.target)
    is_serial = settings.device == "cpu"
    on_cpu = ", so its kernels are plain loops on one thread" if is_serial else ""
    note = (
        f"TVM compiled the model for {target} without tuning{on_cpu}. To time a tuned model, give its "
        "compiled library as the workload."
    )
    return replace(job, source=str(library), files=[library], notes=(*job.notes, note), is_serial=is_serial)
