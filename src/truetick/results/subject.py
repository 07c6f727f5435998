"""What was measured: the workload, its settings and the place where it ran."""

from typing import Literal

from msgspec import Struct, field

from truetick.results.clock import Clock
from truetick.results.device import Device


class Workload(Struct, frozen=True, kw_only=True, omit_defaults=True):
    kind: Literal["model", "function", "command", "callable", "firmware", "file"]
    #: As the user wrote it.
    name: str
    #: Of the model with its external weights, or of the Python file.
    sha256: str | None = None


class Settings(Struct, kw_only=True, omit_defaults=True):
    """How a workload is run. The names are those of the flags."""

    runtime: str | None = None
    threads: int | None = None
    device: str = "cpu"
    option: dict[str, str] = {}
    env: dict[str, str] = {}
    #: Python literals; anything else is a string.
    arg: dict[str, str] = {}
    input: dict[str, str] = {}
    shape: dict[str, list[int]] = {}
    dim: dict[str, int] = {}
    before_each: str | None = None
    with_: list[str] = field(default_factory=list, name="with")
    python: str | None = None
    on: str = "local"
    #: Seconds of idleness before each run.
    pause: float = 0.0
    cold: bool = False
    cpus: list[int] = []
    #: The command that writes `{image}` to a board.
    flash: str | None = None
    #: The revision that it runs at, in `repo`, after the command `build`.
    git: str | None = None
    repo: str | None = None
    build: str | None = None
    build_timeout: float | None = None
    #: Where a command that times itself reports: stdout, stderr or a file.
    times_from: str | None = None
    match: str | None = None
    unit: str | None = None
    tick_rate: str | None = None
    #: What a latency is read from: synchronised wall time, or the device's own timer.
    metric: Literal["wall", "device"] = "wall"
    #: Inputs and outputs stay on the device, so no copy is timed.
    keep_on_device: bool = False
    #: The benchmark program that is pushed to an Android device.
    runner: str | None = None


class Input(Struct, kw_only=True, omit_defaults=True):
    name: str
    dtype: str
    shape: list[int]
    #: The file that it came from, or how it was made.
    origin: str
    #: Of the values that the user gave.
    sha256: str | None = None
    #: Symbolic sizes that nobody gave, and the values chosen for them.
    defaulted: dict[str, int] = {}


class Machine(Struct, kw_only=True, omit_defaults=True):
    """Settings that bear on timing. A field is None or empty where the system does not tell."""

    system: str = ""
    architecture: str = ""
    cpu: str = ""
    #: The cores that the workload may use.
    cpus: list[int] = []
    #: The cgroup's limit, in cores.
    quota: float | None = None
    governors: list[str] = []
    turbo: bool | None = None
    #: Relative capacity of each of `cpus`.
    capacities: list[int] = []


class Environment(Struct, kw_only=True, omit_defaults=True):
    python: str | None = None
    packages: dict[str, str] = {}
    machine: Machine = field(default_factory=Machine)
    #: With --device.
    device: Device | None = None


class Subject(Struct, kw_only=True):
    workload: Workload
    #: What tells it from the other sides of a comparison.
    label: str
    settings: Settings = field(default_factory=Settings)
    #: Name and version, as the runtime gives them.
    runtime: str | None = None
    #: The threads that the runtime was given, or 1 for a model that was compiled to use no more.
    threads: int | None = None
    environment: Environment = field(default_factory=Environment)
    inputs: list[Input] = []
    clocks: list[Clock] = []
    #: The coarsest data type among the model's weights.
    precision: str | None = None
    #: Bytes of each kind of memory that a firmware image takes.
    footprint: dict[str, int] = {}
    #: Plain statements of what a sample does and does not include.
    notes: list[str] = []
