"""One boot of an image in QEMU, as a link."""

import json
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from truetick.errors import UsageError, WorkloadError
from truetick.targets.mcu.link import Link
from truetick.worker.system import system

QEMU = "qemu-system-arm"
_SHIFT = 5
NS_AN_INSTRUCTION = 2**_SHIFT
#: An MPS2 board counts hundredths of a second here, whatever the firmware does with its timers.
_HUNDREDTHS = 0x40028014
_MONITOR_SECONDS = 30


def find_qemu() -> str:
    if "emulator" in system.lacks:
        raise UsageError(
            "--on qemu: talks to QEMU over inherited sockets, which this system does not have. Run truetick "
            "in WSL, or use a board with --on serial:PORT."
        )
    path = shutil.which(QEMU)
    if path is None:
        raise UsageError(
            f"Emulating a board needs {QEMU}, which is not on PATH. On Debian or Ubuntu: apt-get install "
            f"{QEMU}"
        )
    return path


def qemu_version(qemu: str) -> str:
    banner = subprocess.run([qemu, "--version"], capture_output=True, text=True, errors="replace").stdout
    version = re.search(r"\d+(\.\d+)+", banner)
    return version[0] if version else "unknown"


class Emulator(Link):
    witness = "the emulator's clock"
    resolution = 0.01
    advice = (
        "Check that the image is built for this board, and calls truetick_poll with UART0 as the serial port."
    )

    def __init__(self, qemu: str, machine: str, image: Path) -> None:
        # Pairs of sockets have no address, so nothing else can connect to the board or its monitor.
        self._uart, their_uart = socket.socketpair()
        self._uart.setblocking(False)  # A board that reads nothing must not block us.
        self._monitor, their_monitor = socket.socketpair()
        self._monitor.settimeout(_MONITOR_SECONDS)
        self._replies = self._monitor.makefile("rb")
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        command = [
            *(qemu, "-M", machine, "-display", "none", "-nic", "none", "-icount", f"shift={_SHIFT}"),
            *("-chardev", "socket,id=uart,fd=0", "-serial", "chardev:uart"),
            *("-chardev", "socket,id=monitor,fd=1", "-mon", "chardev=monitor,mode=control"),
            *("-kernel", str(image)),
        ]
        with their_uart, their_monitor:
            self._process = system.spawn(command, stdin=their_uart, stdout=their_monitor, stderr=self._errors)

    def connect(self) -> None:
        self._await("QMP")
        self._command("qmp_capabilities")

    def write(self, data: bytes) -> None:
        try:
            self._uart.send(data)
        except BlockingIOError:
            pass  # To the protocol, these are lost bytes.
        except OSError:
            raise self._ended() from None

    def read(self, timeout: float) -> bytes:
        if not system.ready(timeout, self._uart.fileno()):
            return b""
        try:
            received = self._uart.recv(65536)
        except OSError:
            received = b""
        if not received:
            raise self._ended()
        return received

    def now(self) -> float:
        printed = self._command("human-monitor-command", {"command-line": f"xp /1wx {_HUNDREDTHS:#x}"})
        return int(printed.split()[-1], 16) / 100

    def close(self) -> None:
        self._process.kill()
        for resource in (self._uart, self._replies, self._monitor, self._errors):
            resource.close()

    def _command(self, name: str, arguments: dict[str, str] | None = None) -> Any:
        try:
            self._monitor.sendall(json.dumps({"execute": name, "arguments": arguments or {}}).encode())
        except OSError:
            raise self._ended() from None
        return self._await("return")

    def _await(self, key: str) -> Any:
        """Events, such as a reset, come in between."""
        try:
            for line in self._replies:
                if line.startswith(b"{") and key in (message := json.loads(line)):
                    return message[key]
        except OSError:
            pass
        raise self._ended()

    def _ended(self) -> WorkloadError:
        try:
            self._process.wait(2)
        except subprocess.TimeoutExpired:
            return WorkloadError(f"{QEMU} does not respond. Try again on a machine that is less busy.")
        self._errors.seek(0)
        lines = self._errors.read().decode(errors="replace").splitlines()
        reason = next((line for line in lines if line and "warning:" not in line), "no message")
        return WorkloadError(f"{QEMU} ended ({reason}). {self.advice}")
