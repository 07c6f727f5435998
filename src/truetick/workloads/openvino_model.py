"""Checks a model in OpenVINO's own format, whose weights lie in a file beside it."""

import re
from pathlib import Path

from truetick.errors import UsageError
from truetick.workloads.model_formats import ModelFacts

_CONSTANT = re.compile(rb'<data element_type="\w+" shape="[^"]*" offset="(\d{1,18})" size="(\d{1,18})"')


def inspect_model(path: Path, name: str) -> ModelFacts:
    content, weights = path.read_bytes(), path.with_suffix(".bin")
    if b"<net" not in content[:4096]:
        raise UsageError(
            f"{name} is XML, but not an OpenVINO model. Save the model with openvino.save_model."
        )
    ends = [int(offset) + int(size) for offset, size in _CONSTANT.findall(content)]
    if ends and not weights.is_file():
        raise UsageError(
            f"{name} keeps its weights in {weights.name!r}, which is missing. Put that file beside the model."
        )
    if any(end > weights.stat().st_size for end in ends):
        raise UsageError(
            f"{weights.name!r} is too short for the weights of {name}. Download the weights again."
        )
    return ModelFacts(external_files=[weights] if weights.is_file() else [])
