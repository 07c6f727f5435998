"""Chooses the launcher for `--on`."""

from pkgutil import resolve_name

from truetick.results.errors import UsageError, unknown
from truetick.targets.interfaces import Launcher
from truetick.workloads.job import Job

#: By the part of `--on` before its colon. Each class is made from a `Job`.
LAUNCHERS = {
    "local": "truetick.targets.process.local:LocalLauncher",
    "ssh": "truetick.targets.remote.launcher:RemoteLauncher",
    "exec": "truetick.targets.remote.launcher:RemoteLauncher",
    "tvm-rpc": "truetick.targets.tvm.launcher:TvmRpcLauncher",
    "adb": "truetick.targets.android.launcher:AndroidLauncher",
    "qemu": "truetick.targets.mcu.qemu:QemuLauncher",
    "serial": "truetick.targets.mcu.serial_port:SerialLauncher",
}


def scheme_of(target: str) -> str:
    scheme = target.partition(":")[0]
    if scheme not in LAUNCHERS:
        raise unknown("target", scheme, LAUNCHERS)
    return scheme


def launcher_for(job: Job) -> Launcher:
    scheme = scheme_of(job.settings.on)
    if job.settings.runner and scheme != "adb":
        raise UsageError("--runner is for an Android device. Add --on adb:SERIAL, or leave it out.")
    name = (
        "truetick.targets.process.in_process:InProcessLauncher" if callable(job.source) else LAUNCHERS[scheme]
    )
    launcher: Launcher = resolve_name(name)(job)
    return launcher
