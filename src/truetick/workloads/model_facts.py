"""What the host learns from a model file, without its runtime."""

from dataclasses import dataclass, field
from pathlib import Path

from truetick.workloads.inputs import TensorSpec


@dataclass(frozen=True)
class ModelFacts:
    external_files: list[Path] = field(default_factory=list)
    #: For each input that indexes a table, the number of rows in that table.
    index_bounds: dict[str, int] = field(default_factory=dict)
    signature: list[TensorSpec] | None = None
    precision: str | None = None
    subnormal_weights: tuple[int, int] = (0, 0)
