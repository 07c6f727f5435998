"""Real servers for the remote targets, and a link that can be slow, cut or silent. All are on 127.0.0.1."""

import contextlib
import getpass
import os
import queue
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

from truetick.worker.system import system

HERE = "127.0.0.1"
SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


def closed_port():
    with socket.create_server((HERE, 0)) as listener:
        return listener.getsockname()[1]


class Sshd:
    """With keys, a home and a cache of its own. Put `bin` on PATH for an ssh that reads only its config."""

    def __init__(self, folder):
        self.folder, self.port = Path(folder), closed_port()
        self.bin, self.cache, self.log = (self.folder / name for name in ("bin", "cache", "sshd.log"))
        for key in ("host", "client", "stranger"):
            subprocess.run(
                ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key], check=True
            )
        (self.folder / "known_hosts").write_text("board " + (self.folder / "host.pub").read_text())
        (self.folder / "sshd_config").write_text(f"""
            ListenAddress {HERE}:{self.port}
            HostKey {folder}/host
            AuthorizedKeysFile {folder}/client.pub
            PidFile none
            StrictModes no
            PermitUserRC no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            SetEnv HOME={folder} TRUETICK_CACHE={self.cache} PATH={Path(sys.executable).parent}:/usr/bin:/bin
        """)
        (self.folder / "ssh_config").write_text(f"""
            Host Stranger
                IdentityFile {folder}/stranger
            Host unknown
                HostKeyAlias unknown
            Host * !Stranger
                IdentityFile {folder}/client
            Host *
                HostName {HERE}
                Port {self.port}
                User {getpass.getuser()}
                HostKeyAlias board
                UserKnownHostsFile {folder}/known_hosts
                GlobalKnownHostsFile /dev/null
                StrictHostKeyChecking yes
                IdentitiesOnly yes
                IdentityAgent none
                BatchMode yes
        """)
        self.bin.mkdir()
        ssh = shlex.join([shutil.which("ssh"), "-F", str(self.folder / "ssh_config")])
        (self.bin / "ssh").write_text(f'#!/bin/sh\nexec {ssh} "$@"\n')
        (self.bin / "ssh").chmod(0o755)
        if os.getuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # Its service would have made this.
        command = [SSHD, "-D", "-f", str(self.folder / "sshd_config"), "-E", str(self.log)]
        # sshd closes what it inherits, so a shell holds the lifeline that ends it with a killed test run.
        self._child = system.spawn(["sh", "-c", '"$@"; exit', "sh", *command])
        _wait_for(self._child, self.log, "Server listening")

    def logins(self):
        return self.log.read_text().count("Accepted publickey")

    def close(self):
        self._child.kill()


class TvmServers:
    """TVM's own: a server on `port`, and a tracker on `tracker_port` that lends another by the key pi4."""

    _SERVE = """
import os, sys, time
sys.modules["torch"] = sys.modules["ml_dtypes"] = None
from tvm.rpc.server import PopenRPCServerState as Server
from tvm.rpc.tracker import PopenTrackerServerState as Tracker
host, port, tracker_port, lent_port = sys.argv[1], *map(int, sys.argv[2:])
if os.fork():
    server = Server(host, port, port + 1)
    print("direct is up", flush=True)
else:
    tracker = Tracker(host, tracker_port, tracker_port + 1)
    server = Server(host, lent_port, lent_port + 1, tracker_addr=(host, tracker_port), key="pi4")
    print("tracker is up", flush=True)
time.sleep(1e6)
"""

    def __init__(self, folder):
        self.port, self.tracker_port, _ = ports = [closed_port() for _ in range(3)]
        self.direct, self.tracked = (
            f"tvm-rpc://{HERE}:{self.port}",
            f"tvm-rpc://{HERE}:{self.tracker_port}/pi4",
        )
        self.log = Path(folder, "tvm.log")
        with self.log.open("a") as log:
            command = [sys.executable, "-c", self._SERVE, HERE, *map(str, ports)]
            # Without the compiler, as on a board.
            env = {**os.environ, "TMPDIR": str(folder), "TVM_USE_RUNTIME_LIB": "1"}
            self._child = system.spawn(command, stdout=log, stderr=log, env=env)
        for words in ("direct is up", "tracker is up"):
            _wait_for(self._child, self.log, words)

    def sessions(self):
        return self.log.read_text().count("connected from")

    def close(self):
        self._child.kill()


def _wait_for(child, log, words):
    deadline = time.monotonic() + 120
    while not (log.exists() and words in log.read_text()):
        if child.poll() is not None or time.monotonic() > deadline:
            child.kill()
            raise RuntimeError(f"The server did not start: {log.exists() and log.read_text()}")
        time.sleep(0.02)


class Link:
    """A proxy for a port, which adds `round_trip` seconds."""

    def __init__(self, port, round_trip=0.0):
        self._listener = socket.create_server((HERE, 0))
        self.port = self._listener.getsockname()[1]
        #: Set it, and nothing more passes, though no connection closes.
        self.silent = False
        self.bytes_sent = 0
        self._sockets = []
        _in_background(self._accept, port, round_trip / 2)

    def cut(self):
        while self._sockets:
            with self._sockets.pop() as end, contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._sockets.append(self._listener)
        self.cut()

    def _accept(self, port, delay):
        while True:
            near, _ = self._listener.accept()
            far = socket.create_connection((HERE, port))
            self._sockets += [near, far]
            for source, sink in ((near, far), (far, near)):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                under_way = queue.SimpleQueue()
                _in_background(self._take, source, under_way, delay, source is near)
                _in_background(self._give, sink, under_way)

    def _take(self, source, under_way, delay, counts):
        try:
            while data := source.recv(2**16):
                self.bytes_sent += len(data) if counts else 0
                under_way.put((time.monotonic() + delay, data))
        finally:
            under_way.put((0, b""))

    def _give(self, sink, under_way):
        while (parcel := under_way.get())[1]:
            time.sleep(max(0, parcel[0] - time.monotonic()))
            if not self.silent:
                sink.sendall(parcel[1])
        if not self.silent:
            sink.shutdown(socket.SHUT_WR)


def _in_background(function, *arguments):
    def run():
        with contextlib.suppress(OSError):
            function(*arguments)

    threading.Thread(target=run, daemon=True).start()
