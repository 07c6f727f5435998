"""Measures a board on a serial port: what it already holds, or an image that is flashed first."""

import errno
import re
import time
from pathlib import Path

import serial

from truetick.builds.compilers.elf import is_elf_name, read_elf
from truetick.builds.placeholders import in_shell
from truetick.builds.tools import run_tool
from truetick.errors import UsageError, WorkloadError
from truetick.targets.interfaces import Launcher, Runner
from truetick.targets.mcu.link import Link
from truetick.targets.mcu.options import boot_seconds, check_options
from truetick.targets.mcu.runner import BoardRunner, Firmware
from truetick.worker.system import system
from truetick.workloads.job import Job

_ADDRESS = re.compile(r"serial:([^?]+)(?:\?baud=([1-9]\d{0,8}))?")
_DEFAULT_BAUD = 115200
_BITS_A_BYTE = 10
_RETRY_SECONDS = 0.1
_PLACEHOLDER = "{image}"


class SerialLauncher(Launcher):
    now = system.awake
    can_coexist = False

    def __init__(self, job: Job) -> None:
        address = _ADDRESS.fullmatch(job.settings.on)
        if not address:
            raise UsageError(
                f"--on {job.settings.on} names no port. Write it like serial:/dev/ttyACM0 or "
                "'serial:/dev/ttyACM0?baud=9600'."
            )
        self._job, self._port, self._baud = job, address[1], int(address[2] or _DEFAULT_BAUD)
        check_options(job)
        _check_image(job)
        image = Path(str(job.source))
        self._flash = flash_command(job.settings.flash, image) if job.settings.flash else None
        self.can_restart = self._flash is not None
        self._firmware = Firmware(boot_seconds(job), flashed=self.can_restart)
        if is_elf_name(image):
            self._firmware.footprint = read_elf(image).footprint

    def open(self, seed: int) -> Runner:
        if self._flash:
            flash(self._flash, self._job.directory, self._job.timeout)
        link = SerialLink(self._port, self._baud, self._firmware.boot_seconds, self._firmware.flashed)
        return BoardRunner(link, self._job, self._firmware)


def _check_image(job: Job) -> None:
    name = job.workload.name
    if job.workload.kind == "model":
        raise UsageError(
            f"truetick cannot build {name} for the board on {job.settings.on}. Run `truetick firmware "
            f"{name} -o DIR`, build the sources in DIR for your board, and give the image with --flash 'CMD "
            "{image}'."
        )
    if job.source and not job.settings.flash:
        raise UsageError(
            f"No command was given to flash {name} to the board. Add --flash 'CMD {{image}}', or leave "
            f"{name} out to measure the firmware already on the board."
        )
    if job.settings.flash and not job.source:
        raise UsageError("--flash needs an image to write. Give the firmware file as the workload.")


def flash_command(template: str, image: Path) -> str:
    """The path stays one word and plain text, whether or not the template has quotes around it."""
    if _PLACEHOLDER not in template:
        raise UsageError(
            f"--flash needs a placeholder for the image's path, as in --flash 'pyocd flash {_PLACEHOLDER}'."
        )
    return in_shell(template, image, _PLACEHOLDER)


def flash(command: str, directory: Path | None, timeout: float) -> None:
    words = [system.shell_path, *system.shell(command)[1:]]
    status, printed = run_tool(words, cwd=directory, timeout=timeout, as_tree=True)
    if status != 0:
        problem = (
            f"took over {timeout:g} s. The command must exit by itself. If flashing is only slow, raise "
            "--timeout."
            if status is None
            else f"ended with status {status}. Check the debug probe, and try running the command by itself."
        )
        raise WorkloadError("\n  ".join([f"--flash `{command}` {problem}", *printed.splitlines()[-8:]]))


class SerialLink(Link):
    """A USB port goes away while its board restarts, and is given `boot_seconds` to come back."""

    def __init__(self, port: str, baud: int, boot_seconds: float, is_booting: bool) -> None:
        self._name, self._baud, self._boot_seconds = port, baud, boot_seconds
        self.seconds_a_byte = _BITS_A_BYTE / baud
        self.advice = (
            f"Check that the firmware calls truetick_poll, that it uses {baud} baud (or add ?baud=N to the "
            "port), and that no terminal has the port open."
        )
        self._port = self._open(boot_seconds if is_booting else 0)

    def write(self, data: bytes) -> None:
        try:
            self._port.write(data)
        except serial.SerialTimeoutException:
            pass  # To the protocol, these are lost bytes.
        except OSError:
            self._reopen()

    def read(self, timeout: float) -> bytes:
        try:
            return self._port.read(4096) if system.has_input(self._port, timeout) else b""
        except OSError:
            self._reopen()
            return b""

    def close(self) -> None:
        self._port.close()

    def _open(self, patience: float) -> serial.Serial:
        deadline = time.monotonic() + patience
        while True:
            try:
                return serial.Serial(self._name, self._baud, timeout=0, write_timeout=1, exclusive=True)
            except Exception as error:  # pyserial lets the platform's own errors through.
                if time.monotonic() >= deadline:
                    raise _cannot_open(self._name, self._baud, error) from None
            time.sleep(_RETRY_SECONDS)

    def _reopen(self) -> None:
        self._port.close()
        time.sleep(_RETRY_SECONDS)
        try:
            self._port = self._open(self._boot_seconds)
        except UsageError:
            raise WorkloadError(
                f"{self._name} disconnected, and did not reconnect within {self._boot_seconds:g} s. Check "
                "the cable and the board's power. A name under /dev/serial/by-id stays the same across "
                "restarts."
            ) from None


def _cannot_open(port: str, baud: int, error: Exception) -> UsageError:
    code = system.port_errno(error)
    if code == errno.ENOENT:
        from serial.tools.list_ports import comports  # On Windows it loads libraries that Wine lacks.

        found = ", ".join(sorted(entry.device for entry in comports())) or "none"
        return UsageError(f"There is no serial port {port}. Plug the board in. Ports found: {found}.")
    if code in (errno.EBUSY, errno.EAGAIN):
        return UsageError(
            f"{port} is in use. Close the terminal, debugger or other truetick process that has the port "
            "open."
        )
    if code == errno.EACCES:
        return UsageError(
            f"No permission to open {port}. Add your user to the group that owns the port, often dialout."
        )
    return UsageError(
        f"{port} does not open as a serial port at {baud} baud ({error}). Check the port's name and the "
        "baud rate."
    )
