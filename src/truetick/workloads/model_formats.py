"""Chooses the runtime for a model file, and checks that the file is what its name says."""

from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name

from truetick.catalog.runtimes import FORMATS, RUNTIMES, runtime_named
from truetick.errors import UsageError
from truetick.workloads.inputs import TensorSpec

_CHECKPOINTS = (".pt", ".pth", ".safetensors", ".ckpt")


@dataclass(frozen=True)
class ModelFacts:
    """What the host learns from a model file, without its runtime."""

    external_files: list[Path] = field(default_factory=list)
    #: For each input that indexes a table, the number of rows in that table.
    index_bounds: dict[str, int] = field(default_factory=dict)
    signature: list[TensorSpec] | None = None
    precision: str | None = None
    subnormal_weights: tuple[int, int] = (0, 0)


def inspect_model(path: Path, name: str) -> ModelFacts:
    form = FORMATS.get(path.suffix.lower())
    return resolve_name(form.inspector)(path, name) if form and form.inspector else ModelFacts()


def runtime_for(path: Path, chosen: str | None) -> str:
    """Some runtimes crash on a file that is not what its name says."""
    if chosen is not None:
        runtime_named(chosen)
    if path.suffix.lower() in _CHECKPOINTS:
        raise UsageError(
            f"{path.name} is a checkpoint, which needs its model's code. Save a .pt2 with torch.export, "
            "or load it in a Python file and give file.py:module with --runtime torch."
        )
    with path.open("rb") as file:
        head = file.read(64)
    if head.startswith(b"version https://git-lfs"):
        raise UsageError(f"{path.name} is a Git LFS pointer, not the model. Run `git lfs pull`.")
    named = FORMATS.get(path.suffix.lower())
    if named is None and chosen is None:
        raise UsageError(
            f"{path.name} is not a kind of model that truetick runs ({', '.join(FORMATS)}). If it is such a "
            "model under another name, add --runtime."
        )
    found = next((form for form in FORMATS.values() if head.startswith(form.marks, form.offset)), None)
    # Any page of an error starts as XML does.
    if named and found and found is not named and not found.telltale:
        raise UsageError(
            f"{path.name} is {found.what}, not {named.what}. Change its file extension to "
            f"{found.suffixes[0]}."
        )
    if named and named.marks and found is not named:
        raise UsageError(f"{path.name} is not {named.what}, or is corrupt. Export or download it again.")
    form = named or found
    able = [name for name, runtime in RUNTIMES.items() if form in runtime.formats]
    if form and chosen and chosen not in able:
        raise UsageError(
            f"{path.name} is {form.what}, which {chosen} does not run. "
            f"Use --runtime {' or '.join(sorted(able))}, or export the model for {chosen}."
        )
    return chosen or able[0]
