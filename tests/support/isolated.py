"""Real adbd and Slurm. Both listen widely, so they run in a network of their own that has only a loopback."""

import getpass
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from support.commands import eventually, require_program, write
from truetick.worker.system import system

_PATH = f"{os.environ['PATH']}:/usr/sbin:{sys.prefix}/adbd/usr/sbin"
_IS_ROOT = os.getuid() == 0
# adbd also serves its shell, with no key, on a virtual machine's vsock, which no namespace confines.
_NO_VSOCK = """
    #include <errno.h>
    #include <sys/socket.h>
    #include <sys/syscall.h>
    #include <unistd.h>

    int socket(int family, int type, int protocol)
    {
        return family == AF_VSOCK ? (errno = EAFNOSUPPORT, -1) : syscall(SYS_socket, family, type, protocol);
    }
"""


class Isolated:
    """Runs a script that starts servers. Put `bin` on PATH for `clients` that join their network."""

    def __init__(self, folder, script, clients, env):
        require_program("ip", "iproute2")
        self.folder, self.bin, self.log = folder, folder / "bin", folder / "log"
        # With 127.0.0.1 alone, the C library takes the machine to have no IPv4.
        network = "ip link set lo up; ip address add 127.0.0.2/8 dev lo; hostname localhost"
        as_user = [] if _IS_ROOT else ["--map-current-user", "--keep-caps"]
        ready = f"echo $$ > {folder}/pid"
        command = ["unshare", *as_user, "--net", "--uts", "sh", "-ec", f"{network}\n{script}\n{ready}; wait"]
        with self.log.open("w") as log:
            env = {"HOME": str(folder), **env}
            self._child = system.spawn(command, stdout=log, stderr=log, env=env | {"PATH": _PATH})
        pid = folder / "pid"
        self.wait_until(lambda: pid.exists() and pid.read_text())
        as_user = [] if _IS_ROOT else ["--user", "--preserve-credentials"]
        enter = ["env", *map("=".join, env.items()), "nsenter", "-t", pid.read_text().strip(), *as_user]
        for client in clients:
            words = shlex.join([*enter, "--net", "--uts", shutil.which(client)])
            os.chmod(write(self.bin / client, f'#!/bin/sh\nexec {words} "$@"\n'), 0o755)

    def ask(self, client, *arguments):
        done = subprocess.run([self.bin / client, *arguments], input="", capture_output=True, text=True)
        return done.stdout.strip()

    def wait_until(self, condition):
        if not eventually(lambda: self._child.poll() is not None or condition()) or not condition():
            self.close()
            raise RuntimeError(f"The servers did not start: {self.log.read_text()}")

    def close(self):
        self._child.kill()


def _require(program, advice):
    if shutil.which(program, path=_PATH) is None:
        pytest.skip(f"needs {program}: {advice}")


@pytest.fixture(scope="module")
def adbd(tmp_path_factory):
    """A device at 127.0.0.1:5555, whose shell and files are this machine's."""
    _require("adbd", ".ci/run unpacks it into .venv")
    require_program("cc", "gcc")
    folder = tmp_path_factory.mktemp("adbd")
    source, guard = write(folder / "no_vsock.c", _NO_VSOCK), folder / "no_vsock.so"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", guard], check=True)
    env = {"ADB_USB": "0", "ADB_EMU": "0", "ADB_MDNS": "0", "TMPDIR": str(folder)}
    script = f"""
        LD_PRELOAD={guard} adbd &
        adb server nodaemon &
        until [ $(ss -Hltn | wc -l) -ge 2 ]; do sleep 0.05; done"""
    with closing(Isolated(folder, script, ["adb"], env)) as servers:
        yield servers


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A cluster of one node, with room for one job."""
    for program in ("munged", "slurmctld", "slurmd", "srun"):
        _require(program, "apt-get install munge slurmctld slurmd slurm-client")
    folder = tmp_path_factory.mktemp("slurm")
    settings = f"""
        ClusterName=test
        SlurmctldHost=localhost(127.0.0.1)
        SlurmUser={getpass.getuser()}
        SlurmdUser={getpass.getuser()}
        AuthInfo=socket={folder}/munge
        StateSaveLocation={folder}/state
        SlurmdSpoolDir={folder}/spool
        SlurmctldPidFile={folder}/slurmctld.pid
        SlurmdPidFile={folder}/slurmd.pid
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none
        MpiDefault=none
        MailProg=/bin/true
        SlurmdParameters=config_overrides
        NodeName=localhost NodeAddr=127.0.0.1 CPUs=1
        PartitionName=all Nodes=ALL Default=YES OverSubscribe=EXCLUSIVE
    """
    script = f"""
        cd {folder}; mkdir state spool; mungekey --keyfile=key
        munged -Ff --socket={folder}/munge --key-file=key --pid-file=munge.pid --seed-file=seed &
        until [ -S munge ]; do sleep 0.05; done
        slurmctld -D & slurmd -D &"""
    env = {"SLURM_CONF": write(folder / "slurm.conf", settings)}
    with closing(Isolated(folder, script, ["srun", "sinfo", "squeue", "scontrol"], env)) as servers:
        servers.wait_until(lambda: servers.ask("sinfo", "-ho", "%T") == "idle")
        yield servers
