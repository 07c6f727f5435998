"""The verb behind `truetick doctor`."""

from typing import Any

from truetick.catalog.targets import target_for
from truetick.errors import UsageError
from truetick.measure.doctor import check_up
from truetick.plan.choices import flatten, make_request
from truetick.plan.jobs import launchers_for
from truetick.plan.limits import parse_limits, parse_timeout
from truetick.plan.verb import verb
from truetick.results.checkup import Checkup
from truetick.worker import probe
from truetick.workloads.request import InstalledFirmware
from truetick.workloads.resolve import resolve


@verb
def doctor(workload: str | None = None, max_time: str | None = None, **settings: Any) -> Checkup:
    limits = parse_limits(max_time)
    on = settings.get("on") or None
    target = target_for(on)
    if workload or target.holds_firmware:
        source, label = workload or InstalledFirmware(str(on)), workload or str(on)
    elif target.has_python:
        source, label = f"{probe.__file__}:run", "probe"
    else:
        raise UsageError(
            f"{on} cannot run the built-in test workload, which needs Python. Give a small model, as in "
            f"`truetick doctor model.onnx --on {on}`."
        )
    request = make_request(source, flatten(settings), label)
    with launchers_for(resolve(request, parse_timeout(None, limits))) as (launcher,):
        return check_up(launcher, limits)
