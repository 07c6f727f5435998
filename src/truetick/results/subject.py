"""What was measured: the workload, its settings and the place where it ran."""

from typing import TYPE_CHECKING, Literal

from msgspec import UNSET, Struct, UnsetType, defstruct, field

from truetick.catalog.settings import SETTINGS, SettingFields
from truetick.results.clock import Clock
from truetick.results.device import Device
from truetick.results.metrics import RecordedMetric


class Workload(Struct, frozen=True, kw_only=True, omit_defaults=True):
    kind: Literal["model", "function", "command", "callable", "firmware", "file", "server"]
    #: As the user wrote it.
    name: str
    #: Of the model with its external weights, or of the Python file.
    sha256: str | None = None


if TYPE_CHECKING:

    class Settings(SettingFields, Struct): ...

else:
    Settings = defstruct(
        "Settings",
        [
            (s.attribute, SettingFields.__annotations__[s.attribute], field(default=s.default, name=s.name))
            for s in SETTINGS.values()
        ],
        module=__name__,
        kw_only=True,
        omit_defaults=True,
    )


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
    #: Those of `cpus` that are of a slower kind, where the system tells no more than that.
    efficiency_cpus: list[int] = []
    power: Literal["mains", "battery", "saving"] | None = None
    #: What the system cannot do, by the names in `catalog/abilities.py`.
    lacks: list[str] | None = None


class Environment(Struct, kw_only=True, omit_defaults=True):
    python: str | None = None
    packages: dict[str, str] = {}
    machine: Machine = field(default_factory=Machine)
    #: With --device.
    device: Device | None = None


class GenerationSetup(Struct, kw_only=True):
    #: The length that was asked for. 0 leaves it to a generator.
    new_tokens: int
    dtype: str | None = None
    quantisation: str | None = None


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
    #: In each run, with --items.
    items: float | UnsetType = UNSET
    #: For a language model.
    generation: GenerationSetup | UnsetType = UNSET
    #: The workload's own metrics.
    recorded: dict[str, RecordedMetric] | UnsetType = UNSET
