"""Runs a workload in a fresh process on this machine."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from truetick import worker
from truetick.builds.conda import conda_prefix, is_conda
from truetick.builds.python.environments import interpreter_for
from truetick.builds.python.interpreters import TELEMETRY_OFF
from truetick.catalog.runtimes import ADAPTERS
from truetick.errors import UsageError
from truetick.targets.interfaces import Launcher, Runner
from truetick.targets.process.compiled import compiled
from truetick.targets.process.parent_process import ParentProcess
from truetick.targets.process.self_timed import SelfTimedRunner
from truetick.targets.process.worker_process import WorkerProcess
from truetick.targets.process.worker_runner import WorkerRunner
from truetick.worker.system import system
from truetick.workloads.job import Job

_BOOT = str(Path(worker.__file__).with_name("boot.py"))
#: Two larger language models, with their contexts, would push each other out of memory.
_MOST_OF_MEMORY = 0.4
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "RAYON_NUM_THREADS",
)


def worker_variables(job: Job) -> dict[str, str]:
    """What a worker's environment needs on any target."""
    variables = dict(TELEMETRY_OFF)
    if job.workload.kind == "model":
        # numpy only carries a model's inputs, and its thread pool would spin beside the runtime's.
        variables["OPENBLAS_NUM_THREADS"] = "1"
    elif job.settings.threads:
        variables |= dict.fromkeys(_THREAD_VARIABLES, str(job.settings.threads))
    return variables | job.settings.env


class LocalLauncher(Launcher):
    now = system.awake
    can_sample = True

    def __init__(self, job: Job) -> None:
        if job.settings.on != "local":
            raise UsageError(f"--on {job.settings.on} is not a target. Write --on local, or leave it out.")
        python, self._env = job.settings.python, dict(os.environ)
        from_conda = list(filter(is_conda, job.settings.with_))
        packages = [text for text in job.settings.with_ if text not in from_conda]
        if from_conda:
            prefix = conda_prefix(from_conda)
            self._env["PATH"] = os.pathsep.join([*system.program_folders(str(prefix)), *os.get_exec_path()])
            # Its Python packages can be imported only by its own interpreter.
            if job.runtime != "llama.cpp" and os.path.exists(own := system.python_in(str(prefix))):
                python = python or own
        self._python = interpreter_for(python, packages, job.runtime_package, job.helper_packages)
        if job.directory:
            self._env["PWD"] = str(job.directory)
        if job.workload.kind == "command" and (packages or job.settings.python):
            # So that `python` in the command is the one that was asked for.
            self._env["PATH"] = os.pathsep.join([os.path.dirname(self._python), *os.get_exec_path(self._env)])
        self._env |= worker_variables(job)
        self._job = compiled(job, self._python, self._env)
        if job.generation and job.size and (free := system.available_memory()):
            self.can_coexist = job.size < _MOST_OF_MEMORY * free
        self._opened = False
        self._parent: ParentProcess | None = None

    @contextmanager
    def share_parent(self, other: Launcher) -> Iterator[bool]:
        recipe = self._parent_recipe()
        if not (recipe and isinstance(other, LocalLauncher) and recipe == other._parent_recipe()):
            yield False
            return
        with closing(
            ParentProcess([self._python, _BOOT], self._env, self._job.directory, self._job)
        ) as parent:
            parent.preload()
            self._parent = other._parent = parent
            try:
                yield True
            finally:
                self._parent = other._parent = None

    def _parent_recipe(self) -> object:
        """All that decides what a worker is until it loads its model. None if it must be started afresh."""
        job = self._job
        can_fork = system.can_fork and job.workload.kind == "model" and ADAPTERS[job.runtime].forks
        if (
            not can_fork
            or job.settings.device != "cpu"
            or job.settings.option.get("device")
            or job.before_each
        ):
            return None
        return self._python, self._env, job.directory, job.runtime

    def open(self, seed: int) -> Runner:
        if forked := self._parent and self._parent.start_worker():
            runner = WorkerRunner(forked, self._job, seed)
            runner.is_forked = True
            return runner
        env = {"PYTHONHASHSEED": str(seed % 2**32), **self._env}
        channel = WorkerProcess([self._python, _BOOT], env, self._job.directory)
        if self._job.settings.times_from is None:
            return WorkerRunner(channel, self._job, seed)
        is_first, self._opened = not self._opened, True
        return SelfTimedRunner(channel, self._job, seed, is_first)
