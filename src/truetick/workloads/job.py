"""A workload with its settings, checked and ready for a launcher."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from truetick.results.subject import Settings, Workload
from truetick.results.values import Outputs
from truetick.workloads.inputs import InputSource
from truetick.workloads.request import Origin
from truetick.workloads.score import Scorer


@dataclass(frozen=True)
class Job:
    workload: Workload
    settings: Settings
    label: str
    #: The worker's name for what runs it: a runtime, "function", "command" or "firmware".
    runtime: str
    #: An absolute path, `/path/file.py:function`, a command line or the callable itself.
    #: Empty for the firmware that is already on a board.
    source: str | Callable[..., object]
    inputs: InputSource
    #: Seconds that one load or one turn may take.
    timeout: float
    #: Literals as text, or for a callable the objects themselves.
    arguments: dict[str, Any] = field(default_factory=dict)
    before_each: str | Callable[[], object] | None = None
    #: For a model, the distribution that provides its runtime.
    runtime_package: str | None = None
    #: A model's file, then any that hold its weights.
    files: list[Path] = field(default_factory=list)
    precision: str | None = None
    #: How many of the model's float32 weights are subnormal, and how many there are.
    subnormal_weights: tuple[int, int] = (0, 0)
    #: Where it runs. None is the current folder.
    directory: Path | None = None
    origin: Origin | None = None
    #: What the host knows of how it was built, for the result's notes.
    notes: tuple[str, ...] = ()
    #: It was built to use one thread, however many its runtime is given.
    is_serial: bool = False
    #: Of the model's files, or of the program that a build made.
    size: int | None = None
    items: float | None = None
    scorer: Scorer | None = None
    #: For a language model: the texts of its prompts, and the lengths.
    generation: dict[str, Any] | None = None

    def score(self, input_set: int, outputs: Outputs) -> float:
        """Once a runner has loaded, and so has settled the inputs."""
        assert self.scorer
        feed = self.inputs.feed(None)
        return self.scorer(feed.sets[input_set], outputs, feed.names[input_set] if feed.names else "")

    @property
    def needs_compiling(self) -> bool:
        return self.runtime == "tvm" and str(self.source).lower().endswith(".onnx")

    @property
    def helper_packages(self) -> list[str]:
        """What its runtime needs, and does not install."""
        return ["onnx"] if self.needs_compiling else ["torch"] if self.runtime == "transformers" else []

    @property
    def build_seconds(self) -> float:
        """What a load or a first run may take beyond `timeout`, as TensorRT builds its engine in those."""
        if self.generation:
            return 1800  # It may have to be downloaded.
        return 1800 if "tensorrt" in self.settings.option.get("provider", "").lower() else 0

    @property
    def title(self) -> str:
        """Its name in messages."""
        name = self.workload.name
        return name if self.label == name else f"{name} ({self.label})"
