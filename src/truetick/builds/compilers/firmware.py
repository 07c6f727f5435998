"""Gathers the agent, its ports and a model into a C project, and compiles that."""

import hashlib
import logging
import math
import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from truetick.builds.cache import cached
from truetick.builds.compilers.boards import FLASH_BYTES, Board
from truetick.builds.tools import run_tool
from truetick.errors import UsageError, WorkloadError, unknown
from truetick.importers.onnx.proto import parse_graph, tensors_in
from truetick.quantities import format_bytes

log = logging.getLogger(__name__)

#: File contents, by their path within a project.
Files = dict[str, bytes]

PORTS = ("cortex-m", "zephyr", "tflm")
COMPILER = "arm-none-eabi-gcc"
_SOURCES = Path(__file__).parents[2] / "firmware"
_INSTALL = "On Debian or Ubuntu: apt-get install gcc-arm-none-eabi libnewlib-arm-none-eabi"
_IMAGE = "firmware.elf"
#: Just under the stack that board.ld leaves.
_LARGEST_FRAME = 250_000
_OPTIONS = {"counter": ("systick", "dwt"), "optimization": ("2", "0", "1", "3", "s")}
#: By ONNX's codes. Any other element is taken for one byte.
_ELEMENT_BYTES = {1: 4, 6: 4, 7: 8, 10: 2, 11: 8}
BUILD_OPTIONS = tuple(_OPTIONS)


@dataclass(frozen=True)
class Compiler:
    path: str
    version: str
    banner: str


def agent_files(ports: Iterable[str]) -> Files:
    files = _files_in("agent")
    for port in ports:
        if port not in PORTS:
            raise unknown("port", port, PORTS)
        files |= _files_in(port)
    return files


def compiler_flags(board: Board, options: dict[str, str]) -> list[str]:
    """An option that is not given takes the first of its values."""
    chosen = {key: options.get(key, values[0]) for key, values in _OPTIONS.items()}
    for key, value in chosen.items():
        if value not in _OPTIONS[key]:
            raise unknown(key, value, _OPTIONS[key])
    return [
        *board.flags,
        f"-O{chosen['optimization']}",
        f"-DSTART_COUNTER=truetick_{chosen['counter']}",
        "-std=gnu11",
        "-mfp16-format=ieee",
        "-ffunction-sections",
        "-fdata-sections",
        f"-Werror=frame-larger-than={_LARGEST_FRAME}",
        "-nostartfiles",
        "--specs=nano.specs",
        "-Wl,--gc-sections",
        "-Tboard.ld",
    ]


def project_files(application: Files, flags: list[str]) -> Files:
    """All that `make` needs. A main.c in `application` replaces the one that serves a model."""
    files = agent_files(["cortex-m"]) | _files_in("mps2") | application
    makefile = (
        f"CC = {COMPILER}\nFLAGS = {' '.join(flags)}\nSOURCES = {' '.join(_c_files(files))}\n\n"
        f"{_IMAGE}: $(SOURCES) $(wildcard *.h) board.ld Makefile\n\t$(CC) $(FLAGS) $(SOURCES) -lm -o $@\n"
    )
    return files | {"Makefile": makefile.encode()}


def write_files(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def find_compiler() -> Compiler:
    path = shutil.which(COMPILER)
    if path is None:
        raise UsageError(f"Building firmware needs {COMPILER}, which is not on PATH. {_INSTALL}")
    answer = subprocess.run([path, "--version"], capture_output=True, text=True, errors="replace")
    banner = answer.stdout.partition("\n")[0]
    versions = re.findall(r"\d+\.\d+\.\d+", banner)
    return Compiler(os.path.abspath(path), versions[-1] if versions else banner, banner)


def check_weights_fit(model: Path, title: str) -> None:
    """The linker would say the same, but only after a long wait for C of that size."""
    tensors = tensors_in(parse_graph(model.read_bytes()))
    size = sum(math.prod(tensor.dims) * _ELEMENT_BYTES.get(tensor.data_type, 1) for tensor in tensors)
    if size > FLASH_BYTES:
        raise _too_large(
            title,
            f"{format_bytes(size)} of flash for its weights, and the board has {format_bytes(FLASH_BYTES)}",
        )


def build_image(application: Files, flags: list[str], compiler: Compiler, title: str) -> Path:
    files = project_files(application, flags)

    def build(folder: Path) -> None:
        log.info("Compiling %s", title)
        write_files(files, folder)
        command = [compiler.path, *flags, *_c_files(files), "-lm", "-o", _IMAGE]
        ran = run_tool(command, os.environ | {"LC_ALL": "C"}, log=folder / "build.log", cwd=folder)
        if ran.status:
            raise _failure(ran.printed, title, folder / "build.log")

    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    return (
        cached("firmware", {"files": digests, "compiler": [compiler.path, compiler.banner]}, build) / _IMAGE
    )


def _failure(printed: str, title: str, log_file: Path) -> UsageError | WorkloadError:
    excess = [
        f"{format_bytes(int(size))} more {'flash' if region == 'FLASH' else region} than there is"
        for region, size in re.findall(r"region `(\w+)' overflowed by (\d+) bytes", printed)
    ]
    excess += [f"{format_bytes(int(size))} of stack" for size in re.findall(r"frame size of (\d+)", printed)]
    if excess:
        return _too_large(title, " and ".join(excess))
    if re.search(r"(nano\.specs|math\.h|stdint\.h|string\.h)'?: No such file", printed):
        return UsageError(f"{COMPILER} has no C library. {_INSTALL}")
    causes = [line for line in printed.splitlines() if re.search("error|undefined reference", line)]
    cause = (causes or ["no message"])[0][:300]
    return WorkloadError(f"{COMPILER} could not build {title}: {cause}\nThe whole log is in {log_file}")


def _too_large(title: str, need: str) -> WorkloadError:
    return WorkloadError(
        f"{title} is too large for the board: it needs {need}. Use a smaller or quantised model, or smaller "
        "inputs (--dim, --shape)."
    )


def _files_in(name: str) -> Files:
    root = _SOURCES / name
    paths = sorted(path for path in root.rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def _c_files(files: Files) -> list[str]:
    return sorted(name for name in files if name.endswith(".c"))
