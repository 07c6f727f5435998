"""Checks a model in OpenVINO's own format, whose weights lie in a file beside it."""

import re
from pathlib import Path

from truetick.results.errors import UsageError
from truetick.workloads.model_facts import ModelFacts

# Coarsest first.
_PRECISIONS = {
    b"i4": "int8",
    b"u4": "int8",
    b"i8": "int8",
    b"u8": "int8",
    b"bf16": "bfloat16",
    b"f16": "float16",
    b"f32": "float32",
}
_CONSTANT = re.compile(rb'<data element_type="(\w+)" shape="[^"]*" offset="(\d{1,18})" size="(\d{1,18})"')
_FEWEST_WEIGHT_BYTES = 128


def inspect_model(path: Path, name: str) -> ModelFacts:
    content, weights = path.read_bytes(), path.with_suffix(".bin")
    if b"<net" not in content[:4096]:
        raise UsageError(f"{name} is XML, but not an OpenVINO model. Save one with openvino.save_model.")
    constants = [(kind, int(offset), int(size)) for kind, offset, size in _CONSTANT.findall(content)]
    if constants and not weights.is_file():
        raise UsageError(
            f"{name} keeps its weights in {weights.name!r}, which is missing. Put it beside the model."
        )
    if any(offset + size > weights.stat().st_size for _, offset, size in constants):
        raise UsageError(f"{weights.name!r} is too short for the weights of {name}. Download it again.")
    types = {kind for kind, _, size in constants if size >= _FEWEST_WEIGHT_BYTES}
    return ModelFacts(
        external_files=[weights] if weights.is_file() else [],
        precision=next((precision for kind, precision in _PRECISIONS.items() if kind in types), None),
    )
