"""The verb behind `truetick doctor`."""

from contextlib import closing
from typing import Any

from truetick.measure.doctor import check_up
from truetick.plan.batch import stamped
from truetick.plan.choices import flatten, make_request
from truetick.plan.limits import parse_limits, parse_timeout
from truetick.results.checkup import Checkup
from truetick.results.errors import UsageError
from truetick.targets.lock import exclusive
from truetick.targets.registry import launcher_for
from truetick.worker import probe
from truetick.workloads.request import InstalledFirmware, WorkloadSource
from truetick.workloads.resolve import resolve

#: No Python of ours runs on these, so the probe cannot.
_WITHOUT_PYTHON = ("adb", "qemu", "tvm-rpc")


def doctor(workload: str | None = None, max_time: str | None = None, **settings: Any) -> Checkup:
    limits = parse_limits(max_time)
    target = settings.get("on") or "local"
    if workload is None and target.partition(":")[0] in _WITHOUT_PYTHON:
        raise UsageError(f"{target} cannot run the probe. Give a small model, as for `truetick bench`.")
    source: WorkloadSource
    if workload or target.startswith("serial:"):
        source, label = workload or InstalledFirmware(target), workload or target
    else:
        source, label = f"{probe.__file__}:run", "probe"
    request = make_request(source, flatten(settings), label)
    job = resolve(request, parse_timeout(None, limits))
    with exclusive(job.settings.on), closing(launcher_for(job)) as launcher:
        return stamped(check_up(launcher, limits))
