"""The verb behind `truetick doctor`."""

from contextlib import closing
from typing import Any

from truetick.api.batch import stamped
from truetick.api.effort import parse_effort, parse_timeout
from truetick.api.settings import flatten, make_request
from truetick.measure.doctor import check_up
from truetick.results.checkup import Checkup
from truetick.targets.lock import exclusive
from truetick.targets.table import launcher_for
from truetick.worker import probe
from truetick.workloads.resolve import resolve


def doctor(max_time: str | None = None, **settings: Any) -> Checkup:
    effort = parse_effort(max_time)
    request = make_request(f"{probe.__file__}:run", flatten(settings), "probe")
    job = resolve(request, parse_timeout(None, effort))
    with exclusive(job.settings.on), closing(launcher_for(job)) as launcher:
        return stamped(check_up(launcher, effort.max_time))
