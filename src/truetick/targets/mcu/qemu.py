"""Runs a model or an ELF image on an emulated board."""

import re
from pathlib import Path

from truetick.builds.compilers.boards import Board
from truetick.builds.compilers.elf import is_elf_name, read_elf
from truetick.builds.compilers.firmware import (
    BUILD_OPTIONS,
    COMPILER,
    build_image,
    check_weights_fit,
    compiler_flags,
    find_compiler,
)
from truetick.builds.compilers.model_source import model_source
from truetick.errors import UsageError
from truetick.results.document import Finding
from truetick.targets.interfaces import Launcher, Runner
from truetick.targets.mcu.emulator import NS_AN_INSTRUCTION, QEMU, Emulator, find_qemu, qemu_version
from truetick.targets.mcu.options import boot_seconds, check_options
from truetick.targets.mcu.reference import Reference
from truetick.targets.mcu.runner import BoardRunner, Firmware
from truetick.worker.system import system
from truetick.workloads.job import Job

_EMULATED = Finding(
    "emulated",
    "warning",
    f"These times are emulated: every instruction counts as {NS_AN_INSTRUCTION} ns, with no wait states, "
    "caches or pipeline. Real hardware will differ. To time a real board, use --on serial:PORT.",
)
_QUANTISED = re.compile(r"QuantizeLinear|DequantizeLinear|^QLinear|Integer$")
_NO_INT8_KERNELS = Finding(
    "no-int8-kernels",
    "warning",
    "Do not conclude from these times that quantising slows a board. The generated C has no optimised int8 "
    "kernels: it uses plain loops, and rescales in floating point in every run. To time kernels such as "
    "CMSIS-NN's, link the agent into your own firmware (`truetick firmware --port tflm`) and give its .elf.",
)


class QemuLauncher(Launcher):
    now = system.awake

    def __init__(self, job: Job) -> None:
        is_model, path = job.workload.kind == "model", Path(str(job.source))
        self._job, self._board = job, Board(job.settings.on.partition(":")[2])
        check_options(job, BUILD_OPTIONS if is_model else ())
        if job.settings.flash:
            raise UsageError("--flash is for a board on serial:PORT. QEMU loads the image itself.")
        if not (path.suffix.lower() == ".onnx" if is_model else is_elf_name(path)):
            raise UsageError(
                f"{job.workload.name} cannot run in QEMU. Give an .onnx model, or an .elf image that has the "
                "agent linked in. For TFLite Micro, start from `truetick firmware --port tflm`."
            )
        self._qemu = find_qemu()
        self._firmware = Firmware(boot_seconds(job), findings=[_EMULATED])
        self._image = self._build(path) if is_model else path
        # Firmware that polls its UART keeps a core of the host busy. Ours sleeps.
        self.can_coexist = is_model
        elf = read_elf(self._image)
        if not elf.is_arm:
            raise UsageError(
                f"{job.workload.name} is not built for Arm. Build it for the {self._board.core}."
            )
        self._firmware.footprint = elf.footprint
        self._firmware.environment.machine.cpu = f"{self._board.core} (emulated)"
        self._firmware.environment.packages[QEMU] = qemu_version(self._qemu)

    def open(self, seed: int) -> Runner:
        return BoardRunner(Emulator(self._qemu, self._board.name, self._image), self._job, self._firmware)

    def _build(self, model: Path) -> Path:
        job, firmware = self._job, self._firmware
        flags, compiler = compiler_flags(self._board, job.settings.option), find_compiler()
        title = f"{model.name} for {self._board.name}"
        check_weights_fit(model, title)
        firmware.reference = Reference(job)
        source = model_source(model, job.workload.sha256, firmware.reference.shapes, job.settings.with_)
        firmware.operators = source.operators
        if any(_QUANTISED.search(operator.type) for operator in source.operators.values()):
            firmware.findings.append(_NO_INT8_KERNELS)
        firmware.environment.packages = source.packages | {COMPILER: compiler.version}
        firmware.counter.trusted = True
        return build_image(source.files, flags, compiler, title)
