"""Sampled functions whose truth is known, and real code to sample."""

import random
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.commands import require_program
from truetick.results.functions import RawSamples, Routine, SampledProcess, Samples, Stack, StackFrame
from truetick.targets.interfaces import Launcher
from truetick.targets.simulated import Work
from truetick.worker.system import system
from truetick.worker.system.base import Notice, SamplingRefused

SYSTEM, WAITING = StackFrame(name="system", kind="system"), StackFrame(name="waiting", kind="waiting")


def require_sampling():
    with ExitStack() as until:
        try:
            system.sample_cpu([], 10**6, Notice(None, False, False), until)
        except SamplingRefused as refusal:
            pytest.skip(f"needs perf_event_open: {refusal}")


def compiled(source, name, *flags):
    require_program("cc", "gcc")
    Path(f"{name}.c").write_text(source)
    subprocess.run(["cc", "-O2", f"{name}.c", "-o", name, *flags], check=True)
    return str(Path(name).absolute())


def python(name, module="app.py"):
    return StackFrame(name=name, module=module, kind="python")


def operator(name):
    return StackFrame(name=name, kind="operator")


def native(name, module="lib", build="a", executes="scalar", size=100, **mnemonics):
    stripped = name.startswith("0x")
    routine = Routine(build=build, size=size, stripped=stripped, executes=executes, mnemonics=mnemonics)
    return StackFrame(name=name, module=module, kind="native", routine=routine)


def samples_of(*stacks, seed=0, pairs=6, noise=0.02, threads=1):
    """Each stack is its frames and then its time."""
    chance, frames, processes = random.Random(seed), [], []
    for frame in (frame for *path, _ in stacks for frame in path):
        frames += [frame] * (frame not in frames)
    for _ in range(pairs):
        own = [Stack([*map(frames.index, path)], time * chance.gauss(1, noise)) for *path, time in stacks]
        wall = sum(stack.time for stack in own) / threads
        processes.append(SampledProcess(runs=100, samples=500, wall=wall, stacks=own))
    return Samples(frames=frames, processes=processes)


class Sampleable(Launcher):
    """A simulated workload whose parts are Python functions, and operators only `with_operators`."""

    can_sample = True

    def __init__(self, device, times, label, with_operators=False, failure=None, queued=0, **work):
        self._inner = device.launcher(Work(times, kind="function", **work), label)
        self._times, self._with_operators, self._failure = times, with_operators, failure
        self.now, self.sampled_turns, self._queued = self._inner.now, 0, queued

    def open(self, seed):
        runner = self._inner.open(seed)
        runner.can_trace = self._with_operators

        def sample(turn, period_ns, gentle):
            if self._failure:
                raise self._failure
            self.sampled_turns += 1
            series = runner.time(turn)
            wall = sum(series.ends[turn.lead_in :]) - sum(series.starts[turn.lead_in :])
            shares = [round(wall * time / sum(self._times.values())) for time in self._times.values()]
            return RawSamples(
                runs=turn.runs * turn.batch,
                wall=wall,
                cpu=round(wall * (1 - self._queued)),
                system=0,
                queued=round(wall * self._queued),
                period=period_ns,
                refusal="It is simulated.",
                functions=[(name, "app.py", False) for name in self._times],
                stacks=[[index] for index in range(len(shares))],
                ticks=[(0, index, time // 20, time // 20) for index, time in enumerate(shares)] * 20,
            )

        runner.sample = sample
        return runner
