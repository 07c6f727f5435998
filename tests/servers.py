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

from truetick.targets.child import Child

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
        self._child = Child([SSHD, "-D", "-f", str(self.folder / "sshd_config"), "-E", str(self.log)])
        _wait_for(self._child, self.log, "Server listening")

    def logins(self):
        return self.log.read_text().count("Accepted publickey")

    def close(self):
        self._child.end()


class TvmServer:
    """TVM's own server. With a `key`, it reports to a tracker that is started too."""

    _SERVE = """
import sys, time
sys.modules["torch"] = None
from tvm.rpc.server import PopenRPCServerState
from tvm.rpc.tracker import PopenTrackerServerState
host, port, key, tracker_port = sys.argv[1], int(sys.argv[2]), sys.argv[3], int(sys.argv[4])
if key:
    tracker = PopenTrackerServerState(host, tracker_port, tracker_port + 1)
reports_to = (host, tracker_port) if key else None
server = PopenRPCServerState(host, port, port + 1, tracker_addr=reports_to, key=key)
print("serving", flush=True)
time.sleep(1e6)
"""

    def __init__(self, folder, key="", python=sys.executable):
        self.port, self.tracker_port = closed_port(), closed_port()
        self.log = Path(folder, "tvm.log")
        with self.log.open("w") as log:
            command = [python, "-c", self._SERVE, HERE, str(self.port), key, str(self.tracker_port)]
            self._child = Child(command, stdout=log, stderr=log, env={**os.environ, "TMPDIR": str(folder)})
        _wait_for(self._child, self.log, "serving")

    def close(self):
        self._child.end()


def _wait_for(child, log, words):
    deadline = time.monotonic() + 120
    while not (log.exists() and words in log.read_text()):
        if child.process.poll() is not None or time.monotonic() > deadline:
            child.end()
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
