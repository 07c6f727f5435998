"""Builds the tests' firmware, and puts it behind a serial port."""

import os
import re
import subprocess
import threading
from pathlib import Path

import truetick
from support.commands import require_program
from truetick.builds.compilers.boards import Board
from truetick.builds.compilers.elf import read_elf
from truetick.builds.compilers.firmware import build_image, compiler_flags, find_compiler
from truetick.worker.system import system

SOURCES = Path(__file__).with_name("firmware")
AGENT = Path(truetick.__file__).with_name("firmware") / "agent"
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
QEMU = "qemu:mps2-an385"
#: QEMU's instructions take 32 ns, and the board's counters tick every 40.
INSTRUCTION_NS, TICK_NS = 32, 40


def require_cross_tools():
    require_program("arm-none-eabi-gcc", "gcc-arm-none-eabi libnewlib-arm-none-eabi")
    require_program("qemu-system-arm", "qemu-system-arm")


def build(files, *flags, optimization="2"):
    require_cross_tools()
    usual = compiler_flags(Board("mps2-an385"), {"optimization": optimization})
    return str(build_image(files, [*usual, *flags], find_compiler(), "a test's firmware"))


def loops(optimization="2", **macros):
    """An image of firmware/loops.c."""
    flags = [f"-D{name}={value}" for name, value in macros.items()]
    return build({"main.c": (SOURCES / "loops.c").read_bytes()}, *flags, optimization=optimization)


def agent_size(folder):
    """Bytes on a Cortex-M3 at -Os. The stack is that of the deepest call, without the firmware's own."""
    require_cross_tools()
    flags = ["-mcpu=cortex-m3", "-mthumb", "-Os", "-fcallgraph-info=su", *STRICT]
    subprocess.run(["arm-none-eabi-gcc", *flags, "-c", AGENT / "truetick.c"], cwd=folder, check=True)
    graph = (folder / "truetick.ci").read_text()
    frames = dict(re.findall(r'title: "([^"]+)" label: "[^"]*?(\d+) bytes', graph))
    calls = re.findall(r'sourcename: "([^"]+)" targetname: "([^"]+)"', graph)

    def depth(function):
        return int(frames.get(function, 0)) + max(
            (depth(to) for by, to in calls if by == function), default=0
        )

    return read_elf(folder / "truetick.o").footprint | {"stack": depth("truetick_poll")}


def instructions_a_hook(counter, pairs=100):
    """In a plain run and in a profiled one, at -Os, with the call and a share of the loop around it."""
    image = loops("s", COUNTER=counter, HOOK_PAIRS=pairs, CAPACITY=2 * pairs + 2)
    summary = truetick.profile(image, on=QEMU, runs=1).summary
    return [time / INSTRUCTION_NS / (2 * pairs) for time in (summary.latency, summary.total)]


def all_series(result):
    return [turn for process in result.processes for turn in process.turns]


def emulators(parent=None):
    """The ids of the boards that a process, by default this one, has running."""
    listed = subprocess.run(
        ["/bin/ps", "-o", "pid=,args=", "--ppid", str(parent or os.getpid())], capture_output=True, text=True
    )
    return re.findall(r"(\d+) \S*qemu-system-arm -M", listed.stdout)


class PtyBoard:
    """QEMU in real time, on a pty that `port` links to. As with USB, the port goes away in a restart."""

    def __init__(self, folder):
        require_cross_tools()
        self.port = folder / "port"
        self.flashed = []
        self._folder, self._child, self._programmer = folder, None, None

    def start(self, image):
        self.stop()
        command = ["qemu-system-arm", "-M", "mps2-an385", "-display", "none", "-monitor", "none"]
        command += ["-nic", "none", "-serial", "pty", "-kernel", image]
        self._child = system.spawn(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self.port.symlink_to(re.search(r"/dev/\S+", self._child.stdout.readline().decode())[0])

    def stop(self):
        self.port.unlink(missing_ok=True)
        if self._child:
            self._child.kill()

    def flash_command(self):
        """A value for --flash, which restarts the board with the image and then ends."""
        for name in ("image", "done"):
            os.mkfifo(self._folder / name)
        self._programmer = threading.Thread(target=self._program, daemon=True)
        self._programmer.start()
        return f"printf %s {{image}} > {self._folder}/image && cat {self._folder}/done"

    def close(self):
        if self._programmer:
            (self._folder / "image").write_text("")
            self._programmer.join()
        self.stop()

    def _program(self):
        while image := (self._folder / "image").read_text():
            self.flashed.append(image)
            self.start(image)
            (self._folder / "done").write_text("")
