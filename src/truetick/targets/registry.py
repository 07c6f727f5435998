"""Makes the launcher for a job, unless its target cannot run it or would ignore one of its settings."""

from pkgutil import resolve_name

from truetick.catalog.settings import given
from truetick.catalog.targets import target_for
from truetick.errors import UsageError
from truetick.targets.interfaces import HostMetrics, Launcher
from truetick.workloads.job import Job

_IN_PROCESS = "truetick.targets.process.in_process:InProcessLauncher"


def launcher_for(job: Job) -> Launcher:
    on = job.settings.on
    target = target_for(on)
    accepted = target.accepts(job).split() if target.accepts else []
    if job.settings.runner and "runner" not in accepted:
        raise UsageError("--runner is for an Android device. Add --on adb:SERIAL, or leave it out.")
    if not target.can_run(job):
        raise UsageError(target.refusal.format(on=on))
    if target.accepts and job.settings.metric == "device" and job.settings.device == "cpu":
        raise UsageError(f"--metric device does not apply on {on}. Leave it out.")
    for setting, _ in given(job.settings):
        if target.accepts and setting.stage != "host" and setting.name not in accepted:
            raise UsageError(f"{setting.flag} does not apply on {on}. {target.advice}")
    launcher: Launcher = resolve_name(_IN_PROCESS if callable(job.source) else target.launcher)(job)
    launcher.on_host = HostMetrics(job.size, job.items, job.score if job.scorer else None)
    return launcher
