"""The runtimes, and the files that each of them runs."""

from dataclasses import dataclass
from pathlib import Path

from truetick.results.errors import UsageError, unknown


@dataclass(frozen=True)
class ModelFormat:
    what: str
    #: The first is the default.
    runtimes: tuple[str, ...]
    #: Where a file has one of these at `offset`, it is of this format.
    marks: tuple[bytes, ...] = ()
    offset: int = 0


PACKAGES = {
    "onnxruntime": "onnxruntime",
    "tvm": "apache-tvm",
    "executorch": "executorch",
    "litert": "ai-edge-litert",
    "openvino": "openvino",
    "torch": "torch",
}
_LIBRARY = ModelFormat("a compiled library", ("tvm",), (b"\x7fELF", b"\xcf\xfa\xed\xfe"))
FORMATS = {
    ".onnx": ModelFormat("an ONNX model", ("onnxruntime", "openvino", "tvm")),
    ".ort": ModelFormat("a model in ONNX Runtime's own format", ("onnxruntime",), (b"ORTM",), 4),
    ".so": _LIBRARY,
    ".dylib": _LIBRARY,
    ".pte": ModelFormat("an ExecuTorch program", ("executorch",), (b"ET1",), 4),
    ".tflite": ModelFormat("a LiteRT model", ("litert", "openvino"), (b"TFL3",), 4),
    ".xml": ModelFormat("an OpenVINO model", ("openvino",), (b"<", b"\xef\xbb\xbf<")),
    ".pt2": ModelFormat("a PyTorch archive", ("torch",), (b"PK\x03\x04",)),
}
_CHECKPOINTS = (".pt", ".pth", ".safetensors", ".ckpt")


def runtime_for(path: Path, chosen: str | None) -> str:
    """Checks too that the file is what its name says, as some runtimes crash on one that is not."""
    if chosen is not None and chosen not in PACKAGES:
        raise unknown("runtime", chosen, PACKAGES)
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
            f"{path.name} is not a kind of model that truetick runs ({', '.join(FORMATS)}). Try --runtime."
        )
    suffix = next((s for s, f in FORMATS.items() if head.startswith(f.marks, f.offset)), None)
    found = FORMATS[suffix] if suffix else None
    # Any page of an error starts as XML does.
    if named and found and found is not named and suffix != ".xml":
        raise UsageError(f"{path.name} is {found.what}, not {named.what}. Give it the ending {suffix}.")
    if named and named.marks and found is not named:
        raise UsageError(f"{path.name} is not {named.what}, or is corrupt. Export or download it again.")
    form = named or found
    if form and chosen and chosen not in form.runtimes:
        raise UsageError(
            f"{path.name} is {form.what}, which {chosen} does not run. "
            f"Use --runtime {' or '.join(form.runtimes)}, or export the model for {chosen}."
        )
    return chosen or FORMATS[path.suffix.lower()].runtimes[0]
