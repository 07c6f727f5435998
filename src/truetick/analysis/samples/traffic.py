"""What became of requests under load: their wait, the rate that was reached, and what limited it."""

import heapq
import math
from collections.abc import Sequence
from statistics import fmean, median

import numpy as np

from truetick.catalog.parsers import MOST_CLIENTS
from truetick.quantities import counted, format_rate, format_time
from truetick.results.clock import NS_PER_SECOND
from truetick.results.document import Finding
from truetick.results.measurement import Spread, Traffic
from truetick.results.readings import Process, Series, Served
from truetick.results.subject import Subject
from truetick.results.values import Array

#: A backlog grows if latency rises by this share of the time that passes, and the queue by this many.
_GROWTH, _GROWTH_IN_REQUESTS = 0.02, 10
#: A stretch of fewer settling times than this meets too short a queue.
_FEWEST_SETTLING_TIMES = 3
#: Just at its capacity, a queue grows by about 0.4 times the root of the number of requests.
_FILLING = 0.25
#: What a request that finds the workload asleep may take beyond a run of a loop.
_WAKING_NS = 1_000_000
#: Of the latency, the share that lateness may take.
_LATE_SHARE = 0.2
#: Requests block each other if they sleep for this share of their time alone, on about one core.
_BLOCKED, _ONE_CORE = 0.4, (0.75, 1.25)
#: Of the service time, the share that the wait for an event loop may take.
_LOOP_SHARE = 0.5


def stretches_of(processes: Sequence[Process]) -> list[Series]:
    return [turn for process in processes for turn in process.turns if turn.served]


def _served(stretch: Series) -> Served:
    assert stretch.served
    return stretch.served


def _waits(stretch: Series) -> Array:
    return np.array(_served(stretch).waits[stretch.lead_in :], float)


def _services(stretch: Series) -> Array:
    return np.asarray(np.subtract(stretch.ends, stretch.starts)[stretch.lead_in :] - _waits(stretch))


def utilisation(stretches: Sequence[Series]) -> float:
    """The share of the clients' time that the arrivals ask for. It is 0 without a rate."""
    served, service = _served(stretches[0]), np.concatenate([_services(each) for each in stretches]).mean()
    return float((served.rate or 0) * service / NS_PER_SECOND / served.clients)


def _has_own_queue(stretches: Sequence[Series]) -> bool:
    """Requests wait inside the workload, as in a server or on an event loop, and not for a client."""
    return _served(stretches[0]).clients == MOST_CLIENTS


def _alone_and_usual(stretches: Sequence[Series]) -> tuple[float, float]:
    """The median time inside the workload of the requests that found it empty, and that of all."""
    alone, every = [], []
    for stretch in stretches:
        entered = np.add(stretch.starts, 0 if _has_own_queue(stretches) else _served(stretch).waits)
        every.append(np.array(stretch.ends) - entered)
        alone.append(every[-1][np.r_[True, entered[1:] >= np.maximum.accumulate(stretch.ends)[:-1]]])
    # In a burst, even the first request is slowed by those that follow it.
    most = _served(stretches[0]).alone_ns + _WAKING_NS
    return max(1, min(most, float(np.median(np.concatenate(alone))))), float(np.median(np.concatenate(every)))


def settling_requests(stretches: Sequence[Series]) -> float:
    """After about this many, a queue that began empty has its usual length. Its relaxation time."""
    if not (rate := _served(stretches[0]).rate):
        return 0
    # A queue inside the workload shows only as longer requests. This is the M/D/1 queue with that wait.
    alone, usual = _alone_and_usual(stretches)
    wait = max(0, usual / alone - 1) if _served(stretches[0]).clients > 1 else 0
    busy = max(utilisation(stretches), 2 * wait / (2 * wait + 1))
    in_flight = rate * usual / NS_PER_SECOND
    return max(in_flight, 2 * busy / (1 - busy) ** 2) if busy < 1 else math.inf


def is_overloaded(stretches: Sequence[Series]) -> bool:
    if not _served(stretches[0]).rate:
        return False
    services = np.concatenate([_services(each) for each in stretches])
    doubt = 2 * services.std() / max(1, services.mean()) / math.sqrt(services.size)
    if utilisation(stretches) * (1 - doubt) >= 1:
        return True
    # A server or a blocked event loop has a backlog although its clients are free.
    alone, _ = _alone_and_usual(stretches)
    return all(_backlog_grows(stretch, alone) for stretch in stretches)


def is_settled(stretches: Sequence[Series]) -> bool:
    requests = median(len(stretch.ends) for stretch in stretches)
    # How many a workload serves at once is unknown, so only the trend shows that its own queue is filling.
    if _has_own_queue(stretches) and fmean(map(_queue_growth, stretches)) > _FILLING * math.sqrt(requests):
        return False
    return requests >= _FEWEST_SETTLING_TIMES * settling_requests(stretches)


def _queue_growth(stretch: Series) -> float:
    """In requests, from the first third of a stretch to the last."""
    latencies = np.subtract(stretch.ends, stretch.starts)[stretch.lead_in :]
    part = max(1, latencies.size // 3)
    rise = np.median(latencies[-part:]) - np.median(latencies[:part])
    return float(rise * (_served(stretch).rate or 0) / NS_PER_SECOND)


def _backlog_grows(stretch: Series, service: float) -> bool:
    """The least latency of a part is the backlog that it never got rid of."""
    latencies, part = np.subtract(stretch.ends, stretch.starts), max(1, len(stretch.ends) // 3)
    rise = latencies[-part:].min() - latencies[:part].min()
    span = stretch.starts[-1] - stretch.starts[0]
    many = _GROWTH_IN_REQUESTS * NS_PER_SECOND / completion_rate([stretch])
    return bool(rise > max(_GROWTH * span, many, service))


def completion_rate(stretches: Sequence[Series]) -> float:
    requests = sum(len(stretch.ends) - stretch.lead_in for stretch in stretches)
    return requests * NS_PER_SECOND / max(1, sum(_served(stretch).span_ns for stretch in stretches))


def reached_rate(stretches: Sequence[Series]) -> float:
    """A rate that is held is reached, however many requests chance sent."""
    rate = _served(stretches[0]).rate
    if rate and is_settled(stretches) and not is_overloaded(stretches):
        return rate
    return min(rate or math.inf, completion_rate(stretches))


def summarise_traffic(processes: Sequence[Process]) -> Traffic | None:
    if not (stretches := stretches_of(processes)):
        return None
    first, overloaded = _served(stretches[0]), is_overloaded(stretches)
    is_passed_on = bool(first.rate and not overloaded and not _has_own_queue(stretches))
    return Traffic(
        rate=first.rate,
        clients=first.clients,
        reached=reached_rate(stretches),
        overloaded=overloaded,
        utilisation=utilisation(stretches) if first.rate and not _has_own_queue(stretches) else None,
        wait=_spread([_waits(stretch) for stretch in stretches]),
        service=_spread([_services(stretch) for stretch in stretches]),
        lateness=_spread([_lateness(each, is_passed_on)[each.lead_in :] for each in stretches]),
    )


def _lateness(stretch: Series, is_passed_on: bool) -> Array:
    """A late request also holds up those behind it, so each is set against a queue that is never late."""
    served = _served(stretch)
    if not is_passed_on:
        return np.array(served.late)
    free, late = [stretch.starts[0]] * served.clients, []
    for arrival, wait, end in zip(stretch.starts, served.waits, stretch.ends, strict=True):
        late.append(max(0, arrival + wait - max(arrival, free[0])))
        heapq.heapreplace(free, end - late[-1])
    return np.array(late)


def _spread(parts: Sequence[Array]) -> Spread:
    values = np.concatenate(parts)
    least, middle, p90, p99, most = map(float, np.percentile(values, [0, 50, 90, 99, 100]))
    return Spread(mean=float(values.mean()), min=least, median=middle, p90=p90, p99=p99, max=most)


def traffic_doubt(processes: Sequence[Process]) -> str | None:
    """Why the latencies may be lower than those that lasting traffic would meet."""
    if not (stretches := stretches_of(processes)):
        return None
    if is_overloaded(stretches):
        return "The rate cannot be held, so the latency has no bound. Lower --rate."
    if not is_settled(stretches):
        return "The queue had no time to reach its full length. Raise --max-time, or lower --rate."
    return None


def traffic_findings(subject: Subject, processes: Sequence[Process]) -> list[Finding]:
    traffic, stretches, findings = summarise_traffic(processes), stretches_of(processes), []
    if traffic is None:
        return []
    if traffic.rate and traffic.overloaded:
        more = f", or serve more than {counted(traffic.clients, 'request')} at once with --clients"
        message = (
            f"{subject.label} cannot hold {format_rate(traffic.rate)}: it reached "
            f"{format_rate(traffic.reached)}. Its backlog grows for as long as the traffic lasts, so its "
            f"latencies have no bound. Lower --rate{'' if _has_own_queue(stretches) else more}."
        )
        findings.append(Finding("overloaded", "warning", message))
    elif not is_settled(stretches):
        message = (
            f"{subject.label} may be near its capacity or past it: its queue had no time to reach its "
            "full length. Lasting traffic can meet higher latencies. Raise --max-time, or lower --rate."
        )
        findings.append(Finding("near-capacity", "warning", message))
    limit = (
        _lock_limit(subject, processes, traffic)
        or _loop_limit(subject, stretches, traffic)
        or _generator_limit(subject, traffic)
    )
    return findings + ([limit] if limit else [])


def _generator_limit(subject: Subject, traffic: Traffic) -> Finding | None:
    late, service = traffic.lateness, traffic.service.mean
    # Where every request waits, lateness adds to the time for which each holds a client.
    is_saturated = traffic.overloaded or not traffic.rate
    if late.mean < _LATE_SHARE * (service if is_saturated else service + traffic.wait.mean):
        return None
    effect = "The rate that was reached is lower" if is_saturated else "The latencies are higher"
    message = (
        f"Requests were sent {format_time(late.mean)} late on average (p99 {format_time(late.p99)}), and "
        f"{subject.label} serves one in {format_time(service)}. {effect} for that reason, which lies with "
        "the load generator: it waited for a timer, a core or Python's global lock. Use a quieter machine, "
        "fewer --clients, or more work in each request."
    )
    return Finding("generator-limit", "warning", message)


def _loop_limit(subject: Subject, stretches: Sequence[Series], traffic: Traffic) -> Finding | None:
    """Requests wait although a client is free, which only those of a coroutine can."""
    wait = traffic.wait.mean - (traffic.lateness.mean if traffic.rate else 0)
    if (traffic.rate and not _has_own_queue(stretches)) or wait < _LOOP_SHARE * traffic.service.mean:
        return None
    message = (
        f"Requests waited {format_time(wait)} on average for the event loop of {subject.label}, which serves "
        f"one in {format_time(traffic.service.mean)}. The loop runs one thing at a time, so this is not the "
        "machine's limit. Move work that blocks to a thread, or serve from several processes."
    )
    return Finding("lock-limit", "warning", message)


def _lock_limit(subject: Subject, processes: Sequence[Process], traffic: Traffic) -> Finding | None:
    """Requests that overlap sleep for longer than they do alone, while just one core works."""
    plain = [turn for process in processes for turn in process.warmup if turn.ends and not turn.served]
    stretches = [stretch for stretch in stretches_of(processes) if "cpu" in stretch.totals]
    if traffic.clients == 1 or not (plain and stretches) or len(subject.environment.machine.cpus) < 2:
        return None
    alone = min(float(np.mean(np.subtract(turn.ends, turn.starts))) / turn.batch for turn in plain)
    # Each of these is for one request. A wait for a core counts as wanting one, so a busy machine is no lock.
    requests = sum(len(stretch.ends) for stretch in stretches)
    cpu = fmean(total / count for total, count in (stretch.totals["cpu"] for stretch in stretches))
    wanted = sum(_served(stretch).wanted_ns for stretch in stretches) / requests
    busy = sum(map(_busy_ns, stretches)) / requests
    extra_sleep = traffic.service.mean - wanted - max(0, alone - cpu)
    if extra_sleep < _BLOCKED * alone or wanted < _ONE_CORE[0] * busy or cpu > _ONE_CORE[1] * busy:
        return None
    message = (
        f"A request to {subject.label} takes {format_time(alone)} alone, but "
        f"{format_time(traffic.service.mean)} among others, and together they use only one core. They are "
        "waiting for Python's global lock (the GIL), for one event loop or for a lock in the workload or its "
        "runtime, so this is not the machine's limit. To use more cores, serve from several processes."
    )
    return Finding("lock-limit", "warning", message)


def _busy_ns(stretch: Series) -> int:
    """The time in which any request was being served."""
    begun = np.add(stretch.starts, _served(stretch).waits)
    order = np.argsort(begun)
    begun, covered = begun[order], np.maximum.accumulate(np.array(stretch.ends)[order])
    return int(covered[-1] - begun[0] - np.maximum(0, begun[1:] - covered[:-1]).sum())
