"""Runs the Windows Python of `.ci/wine` with these arguments, and with a Linux board and a serial port.

git and ssh are Linux's, behind programs that pass on their streams and spell paths as Windows does.
"""

import os
import re
import secrets
import socketserver
import struct
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path, PureWindowsPath

from support.boards import PtyBoard, loops
from support.servers import HERE, Sshd

ROOT = Path(__file__).parents[2]
HOME = (ROOT / ".venv/wine").resolve()
PYTHON, PREFIX = HOME / "python/python.exe", HOME / "prefix"
DRIVES = {"C:": f"{PREFIX}/drive_c", "Z:": ""}
TOKEN = secrets.token_hex(16)


def on_windows(path):
    return "Z:" + str(path).replace("/", "\\")


def on_linux(word):
    if word[:2] in DRIVES:
        return DRIVES[word[:2]] + word[2:].replace("\\", "/")
    return re.sub(r"(^|=)nul$", r"\1/dev/null", word)


class Relay(socketserver.StreamRequestHandler):
    def handle(self):
        (count,) = struct.unpack("<i", self.rfile.read(4))
        token, folder, program, *words = (self._word() for _ in range(2 + count))
        program = PureWindowsPath(program).stem
        if token != TOKEN:
            return
        folder, words = on_linux(folder), [on_linux(word) for word in words]
        alternates = Path(words[1] if words[:1] == ["-C"] else folder, ".git/objects/info/alternates")
        if program == "git" and alternates.exists():
            alternates.write_text(on_linux(alternates.read_text()))
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        child = subprocess.Popen([self.server.programs[program], *words], cwd=folder, bufsize=0, **pipes)
        self._names_paths, self._turn = "rev-parse" in words, threading.Lock()
        threading.Thread(target=self._feed, args=[child.stdin], daemon=True).start()
        errors = threading.Thread(target=self._forward, args=[2, child.stderr])
        errors.start()
        self._forward(1, child.stdout)
        errors.join()
        self._send(struct.pack("<ii", 0, child.wait()))

    def _word(self):
        return b"".join(iter(lambda: self.rfile.read(2) or b"\0\0", b"\0\0")).decode("utf-16-le")

    def _feed(self, pipe):
        with suppress(OSError, ValueError), pipe:
            while data := self.rfile.read1(2**16):
                pipe.write(data)

    def _forward(self, stream, pipe):
        while data := pipe.read(2**16):
            if self._names_paths:
                data = data.replace(DRIVES["C:"].encode(), b"C:")
            self._send(struct.pack("<ii", stream, len(data)) + data)

    def _send(self, data):
        with self._turn, suppress(OSError):
            self.request.sendall(data)


def write_relays(folder):
    source = Path(__file__).with_name("wine_relay.c")
    subprocess.run(
        ["x86_64-w64-mingw32-gcc", "-municode", source, "-lws2_32", "-o", folder / "git.exe"], check=True
    )
    os.link(folder / "git.exe", folder / "ssh.exe")


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sshd = stack.enter_context(closing(Sshd(folder)))
        board = stack.enter_context(closing(PtyBoard(folder)))
        relay = stack.enter_context(socketserver.ThreadingTCPServer((HERE, 0), Relay))
        relay.programs, relay.daemon_threads = {"git": "git", "ssh": sshd.bin / "ssh"}, True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        write_relays(folder)
        env = {
            name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "TRUETICK"))
        }
        env |= {
            "WINEPREFIX": str(PREFIX),
            "WINEDEBUG": "-all",
            # numpy aborts in Wine's own C library. The others would open dialogs.
            "WINEDLLOVERRIDES": "ucrtbase=n,b;winedbg.exe=d;mscoree=;mshtml=",
            "WINEPATH": f"{on_windows(folder)};{on_windows(PYTHON.parent)}",
            "PYTHONPATH": on_windows(ROOT / "src"),
            "RELAY_PORT": str(relay.server_address[1]),
            "RELAY_TOKEN": TOKEN,
            "TEST_BOARD": "ssh://board",
            "TEST_PORT": "COM40",
        }
        quietly = {"env": env, "stdin": subprocess.DEVNULL}
        if not PREFIX.exists():
            subprocess.run(["wine", "winecfg", "-v", "win10"], stderr=subprocess.DEVNULL, **quietly)
            subprocess.run(["wineserver", "--wait"], **quietly)
        board.start(loops(COUNTER="FPGA_UP", OPERATORS=1, LOOPS=200_000))
        port = PREFIX / "dosdevices/com40"
        port.unlink(missing_ok=True)
        port.symlink_to(board.port.readlink())
        # Windows's Python does not start on just any stream of Linux's.
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(["wine", PYTHON, "-u", *sys.argv[1:]], **quietly, **pipes) as wine:
            for line in wine.stdout:
                print(line.decode("cp1252", "replace").rstrip(), flush=True)
        return wine.returncode


if __name__ == "__main__":
    sys.exit(main())
