"""Compiles a model here for a board, where its runtime needs that."""

import os

from truetick.builds.python.environments import interpreter_for
from truetick.targets.process.compiled import compiled
from truetick.targets.process.local import worker_variables
from truetick.workloads.job import Job


def compiler_python(job: Job, python: str | None) -> str:
    helpers = ["onnx"] if job.needs_compiling else []
    return interpreter_for(python, job.settings.with_, job.runtime_package, helpers)


def cross_compiled(job: Job, python: str | None = None, linked: bool = True) -> Job:
    """`python` is an interpreter of this machine, which `--with` is added to."""
    if not job.needs_compiling:
        return job
    env = {**os.environ, **worker_variables(job)}
    return compiled(job, compiler_python(job, python), env, elsewhere=True, linked=linked)
