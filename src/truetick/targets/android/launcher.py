"""Times a model on an Android device, with a benchmark program that the user supplies."""

import os
import re
from pathlib import Path

from truetick.errors import UsageError, WorkloadError
from truetick.results.document import Finding
from truetick.results.readings import Series
from truetick.results.subject import Environment, Machine, Subject
from truetick.results.trace import Trace
from truetick.results.values import Outputs
from truetick.targets.android.adb import Adb
from truetick.targets.android.programs import NEEDS_TRACER, PROGRAMS, ProgramReadings, joined
from truetick.targets.interfaces import Launcher, Loaded, Runner, Turn, Usage
from truetick.targets.remote.shipping import digest_of
from truetick.worker.supervisor import quoted_tail
from truetick.worker.system import system
from truetick.workloads.job import Job

#: The timed part of one start of the program lasts about this long, within these counts of runs.
_START_NS, _FEWEST_RUNS, _MOST_RUNS = 2 * 10**8, 3, 200
#: Half of the program's own, as a comparison starts it many times.
_DEFAULT_FLAGS = {"litert": {"warmup_min_secs": "0.25"}}
_CANNOT_EXECUTE = (126, 127)
_CPU = "/sys/devices/system/cpu"
_DESCRIBE = f"""echo "system=Android $(getprop ro.build.version.release)"; echo "architecture=$(uname -m)"
echo "cpu=$(getprop ro.product.model)" $(getprop ro.soc.model)
for core in {_CPU}/cpu[0-9]*; do
echo "core=${{core##*cpu}} $(cat $core/cpu_capacity) $(cat $core/cpufreq/scaling_governor)"
done 2>/dev/null"""


class AndroidLauncher(Launcher):
    now = system.awake

    def __init__(self, job: Job) -> None:
        self.job, settings = job, job.settings
        self.program = program = PROGRAMS[job.runtime]
        if settings.runner is None:
            raise UsageError(
                f"{settings.on} needs {program.name}, built for the device. Give its path with --runner."
            )
        self.runner = runner = Path(settings.runner).expanduser().absolute()
        if not runner.is_file() or not os.access(runner, os.R_OK):
            raise UsageError(f"--runner {settings.runner} is not a file that can be read. Check the path.")
        for name in sorted(
            settings.option.keys() & {program.model_flag, program.threads_flag, *program.reserved}
        ):
            raise UsageError(
                f"truetick sets {name} itself. Remove that --option. For counts, use --threads or --runs."
            )
        self.adb = adb = Adb(settings.on)
        flags = _DEFAULT_FLAGS.get(job.runtime, {}) | {program.model_flag: adb.push(Path(str(job.source)))}
        flags |= {name: self._with_files(value) for name, value in settings.option.items()}
        flags |= {program.threads_flag: str(settings.threads)} if settings.threads else {}
        cores = ["taskset", f"{sum(1 << cpu for cpu in settings.cpus):x}"] if settings.cpus else []
        self._words = [*cores, adb.push(runner), *(f"--{name}={value}" for name, value in flags.items())]
        libraries = sorted(path for pattern in program.libraries for path in runner.parent.glob(pattern))
        self._env = dict(settings.env)
        if libraries:
            folders = [adb.push(library).rpartition("/")[0] for library in libraries]
            self._env["LD_LIBRARY_PATH"] = ":".join(
                filter(None, [self._env.get("LD_LIBRARY_PATH"), *folders])
            )
        #: In one start, once the model's speed is known.
        self.runs: int | None = None
        self.printed = ""

    def open(self, seed: int) -> Runner:
        return _AndroidRunner(self)

    def measure(self, runs: int, traced: bool = False) -> ProgramReadings:
        try:
            readings = self.program.measure(self._start, self.adb, runs, traced)
            readings.findings += self.program.check_placement(self.printed, self.job.settings.option)
            return readings
        except (UsageError, WorkloadError) as error:
            error.args = (f"{self.job.title}: {error}",)
            raise

    def machine(self) -> Machine:
        rows = [line.strip().partition("=") for line in self.adb.shell(_DESCRIBE)[1].splitlines()]
        told = {name: value for name, _, value in rows}
        found = (re.fullmatch(r"(\d+) ?(\d*) ?(\S*)", value) for name, _, value in rows if name == "core")
        allowed = self.job.settings.cpus
        cores = sorted((int(m[1]), m[2], m[3]) for m in found if m and (not allowed or int(m[1]) in allowed))
        capacities = [int(capacity) for _, capacity, _ in cores if capacity]
        return Machine(
            system=told.get("system", ""),
            architecture=told.get("architecture", ""),
            cpu=told.get("cpu", "").strip(),
            cpus=[number for number, _, _ in cores],
            governors=sorted({governor for _, _, governor in cores if governor}),
            capacities=capacities if len(capacities) == len(cores) and len(set(capacities)) > 1 else [],
        )

    def _with_files(self, value: str) -> str:
        """A relative path of a file here is sent, such as a delegate or an input. Commas may join several."""
        tree = self.job.origin.worktree if self.job.origin else ""

        def there(part: str) -> str:
            is_ours = not os.path.isabs(part) or bool(tree and Path(part).is_relative_to(tree))
            return self.adb.push(Path(part).absolute()) if is_ours and os.path.isfile(part) else part

        return "".join(map(there, re.split("([,:])", value)))

    def _start(self, flags: list[str]) -> str:
        status, self.printed = self.adb.run([*self._words, *flags], self._env, self.job.timeout)
        said = quoted_tail(self.printed)
        if status and re.search("unknown command line flag 'etdump_path'", self.printed):
            raise UsageError(
                f"The runner cannot write an ETDump, which truetick needs for the timings. {NEEDS_TRACER}"
            )
        if status in _CANNOT_EXECUTE:
            raise UsageError(
                f"The device cannot start the runner. Build the runner for the device's processor.{said}"
            )
        if status:
            raise WorkloadError(
                f"The runner failed with status {status}. Check the model and --option.{said}"
            )
        return self.printed


class _AndroidRunner(Runner):
    """Nothing stays loaded: a run is one start of the program, which warms up and then times many."""

    can_trace = True

    def __init__(self, launcher: AndroidLauncher) -> None:
        self._launcher = launcher
        self._clock = launcher.program.clock
        self._first: ProgramReadings | None = None
        self._traces: list[Trace] | None = None
        self._findings: list[Finding] = []

    def wait(self) -> Loaded:
        launcher = self._launcher
        if launcher.runs is None:
            self._first = first = launcher.measure(1)
            run_ns = max(1, first.durations[0] // first.batch)
            launcher.runs = min(max(_START_NS // run_ns, _FEWEST_RUNS), _MOST_RUNS)
        return Loaded(
            [self._clock], self._first.load if self._first else None, can_batch=False, can_age=False
        )

    def first_run(self, keep_outputs: bool) -> Series:
        first = [self._first.first_run] if self._first and self._first.first_run else []
        return Series(clock=self._clock.name, starts=[0] * len(first), ends=first)

    def time(self, turn: Turn) -> Series:
        assert self._launcher.runs
        starts = [
            self._launcher.measure(self._launcher.runs, self._traces is not None) for _ in range(turn.runs)
        ]
        batch = starts[0].batch if starts else 1
        # The program cuts a start short where it has taken minutes.
        durations = [duration * batch // start.batch for start in starts for duration in start.durations]
        if self._traces is None:
            self._findings += [finding for start in starts for finding in start.findings]
        else:
            self._traces += [start.trace for start in starts if start.trace]
        return Series(clock=self._clock.name, starts=[0] * len(durations), ends=durations, batch=batch)

    def describe(self) -> Subject:
        launcher, job = self._launcher, self._launcher.job
        return Subject(
            workload=job.workload,
            label=job.label,
            settings=job.settings,
            runtime=f"{launcher.program.name} {digest_of(launcher.runner)[:8]}",
            threads=job.settings.threads,
            environment=Environment(machine=launcher.machine()),
            clocks=[self._clock],
            notes=[*launcher.program.notes],
        )

    def outputs(self, input_set: int = 0) -> Outputs:
        return Outputs(reason="the runner makes its own inputs")

    def usage(self) -> Usage:
        # What it says as it loads tells which delegate took the model. The rest is its figures.
        loading = re.split(r".*(?:Running benchmark|Model executed|OutputX? \d)", self._launcher.printed)[0]
        return Usage(log=loading, findings=self._findings)

    def start_trace(self) -> None:
        self._traces = []

    def finish_trace(self, with_graph: bool) -> Trace:
        traces, self._traces = self._traces, None
        if not traces:
            raise WorkloadError(f"{self._launcher.job.title}: The runner printed no table of operators.")
        return joined(traces)

    def close(self) -> None:
        """Nothing runs between its turns."""
