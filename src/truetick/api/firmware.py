"""Writes the C agent, alone or around a model, for a user's own build."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from truetick.builds.compilers.boards import DEFAULT_BOARD, Board
from truetick.builds.compilers.firmware import Files, agent_files, compiler_flags, project_files, write_files
from truetick.builds.compilers.model_source import model_source
from truetick.errors import UsageError
from truetick.plan.choices import flatten, make_request
from truetick.targets.mcu.reference import Reference
from truetick.workloads.resolve import resolve


def write_firmware(
    folder: Path,
    model: str | None = None,
    ports: Sequence[str] = (),
    board: str | None = None,
    force: bool = False,
    **sizes: Any,
) -> list[str]:
    """Returns the names of the files. `sizes` are `dim` and `shape`, as for `bench`."""
    files = agent_files(ports)
    if model is not None:
        files |= _model_project(model, Board(board or DEFAULT_BOARD), sizes)
    elif board or any(sizes.values()):
        raise UsageError(
            "--board, --dim and --shape need a model. Give an .onnx file, or remove those options."
        )
    try:
        edited = [n for n in files if (folder / n).exists() and (folder / n).read_bytes() != files[n]]
        if edited and not force:
            raise UsageError(
                f"Writing to {folder} would overwrite a different {', '.join(edited)}. Choose another "
                "folder, or add --force."
            )
        write_files(files, folder)
    except OSError as error:
        raise UsageError(f"Cannot write {error.filename}: {error.strerror}. Choose another folder.") from None
    return sorted(files)


def _model_project(model: str, board: Board, sizes: dict[str, Any]) -> Files:
    if not model.lower().endswith(".onnx"):
        raise UsageError(
            f"{model} cannot be turned into C. Give an .onnx model, or give no model to write only the "
            "timing code."
        )
    job = resolve(make_request(model, flatten(sizes), model), timeout=0)
    source = model_source(Path(str(job.source)), job.workload.sha256, Reference(job).shapes)
    return project_files(source.files, compiler_flags(board, {}))
