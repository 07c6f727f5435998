"""Reads the arrays that `--input` names. Pickles are never loaded."""

import os
import zipfile
from pathlib import Path

import numpy as np

from truetick.errors import UsageError
from truetick.results.values import Array

#: The name under which `--input PATH` is kept: an .npz file, or a folder of them, with every input.
ALL_INPUTS = "*"


def read_input_sets(name: str, location: str) -> dict[str, dict[str, Array]]:
    """One set for a file, and for a folder one for each file in it, under the files' paths."""
    path = Path(location).expanduser()
    if not path.exists():
        raise UsageError(f"--input {location}: there is no such file or folder. Check the path.")
    files = sorted(f for f in path.iterdir() if f.suffix in (".npy", ".npz")) if path.is_dir() else [path]
    if not files:
        raise UsageError(f"--input {location} contains no .npy or .npz files. Save inputs with numpy.save.")
    return {os.path.join(location, file.name): _read(name, file) for file in files}


def _read(name: str, file: Path) -> dict[str, Array]:
    try:
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {name: loaded}
        with loaded:
            arrays = dict(loaded)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UsageError(
            f"{file} is not a .npy or .npz file of numbers (pickles are never loaded). Save "
            "it with numpy.save."
        ) from error
    if name == ALL_INPUTS:
        return arrays
    if name not in arrays and len(arrays) != 1:
        raise UsageError(
            f"{file} has no array {name!r}, only {', '.join(arrays)}. Save the array under the name {name!r}."
        )
    return {name: arrays[name] if name in arrays else next(iter(arrays.values()))}
