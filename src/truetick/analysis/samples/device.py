"""Wall, device and enqueue time of work on a GPU, and what they show when held against each other."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median
from typing import Literal

from truetick.quantities import counted, format_time
from truetick.results.device import DeviceState, DeviceTimes
from truetick.results.document import Finding
from truetick.results.readings import Process, Series
from truetick.results.subject import Subject

_LEAST_OVERRUN_NS = 50_000
#: Even an idle device takes time to wait for, and this many times longer when the host has just woken.
_COLD_WAIT = 4
_OVERRUN_SHARE = 0.02
_HOST_BOUND = 0.8
_NEAR_EMPTY = 1.5
HOST_CLOCK = "perf_counter_ns"


def summarise_device(turns: Sequence[Series]) -> DeviceTimes | None:
    wall, enqueue = _typical(turns, "wall"), _typical(turns, "enqueue")
    if wall is None or enqueue is None:
        return None
    held, states = _held(turns), _states(turns)
    clocks = [state.mhz for state in states if state.mhz]
    return DeviceTimes(
        wall=None if held else wall,
        device=_typical(turns, "device"),
        # A call that outlasted the hold may have been waiting for it.
        enqueue=None if 0 < held <= enqueue else enqueue,
        empty=None if held else float(median(turn.device.empty for turn in turns if turn.device)),
        mhz=(min(clocks), max(clocks)) if clocks else None,
        celsius=max((state.celsius for state in states if state.celsius is not None), default=None),
    )


def audit_device(subject: Subject, processes: Sequence[Process]) -> list[Finding]:
    turns = [turn for process in processes for turn in process.turns if turn.device]
    if not turns:
        return []
    unseen = escaped_work(turns) or _empty_stream(subject, turns) or _host_bound(subject, turns)
    return [finding for finding in (unseen, _refusals(turns), _throttling(subject, turns)) if finding]


def escaped_work(turns: Sequence[Series]) -> Finding | None:
    overrun, device = _typical(turns, "overrun"), _typical(turns, "device")
    if overrun is None:
        return None
    overrun = max(overrun, median(turn.device.unheld_overrun for turn in turns if turn.device))
    idle = median(turn.device.empty_overrun for turn in turns if turn.device)
    if overrun < max(_LEAST_OVERRUN_NS + _COLD_WAIT * idle, _OVERRUN_SHARE * (device or 0)):
        return None
    message = (
        f"The device kept working for {format_time(overrun)} after the timed stream had finished, so work "
        "on another stream is missing from the device time. Wall time includes that work. Make the timed "
        "stream wait for the others, or name the right stream with `run.device_stream = stream`."
    )
    return Finding("escaped-work", "warning", message)


def _empty_stream(subject: Subject, turns: Sequence[Series]) -> Finding | None:
    device = _typical(turns, "device")
    empty = next((clock.step for clock in subject.clocks if clock.name != HOST_CLOCK), 0)
    if device is None or device > _NEAR_EMPTY * empty:
        return None
    message = (
        f"The device time is {format_time(device)}, and an empty run measures {format_time(empty)}. The "
        "work is too small for the timer, or is not on the timed stream. Do more in each run, or name the "
        "stream with `run.device_stream = stream`."
    )
    return Finding("empty-stream", "warning", message)


def _host_bound(subject: Subject, turns: Sequence[Series]) -> Finding | None:
    enqueue, device = _typical(turns, "enqueue"), _typical(turns, "device")
    # A model's call waits for its outputs unless they stay on the device.
    waits = subject.workload.kind == "model" and not subject.settings.keep_on_device
    held = _held(turns)
    if (waits and not held) or enqueue is None or device is None or enqueue - held < _HOST_BOUND * device:
        return None
    advice = (
        "Add --keep-on-device."
        if waits
        else "If kernel launch overhead is the cause, fuse kernels or replay a captured graph."
    )
    message = (
        f"The call took {format_time(enqueue)} to return, against a device time of {format_time(device)}. "
        "Either the call waits for the device, or the device sits idle waiting for the CPU. Device time "
        f"includes such gaps, and any work that is really on the CPU. {advice}"
    )
    return Finding("host-bound", "warning" if held else "info", message)


def _refusals(turns: Sequence[Series]) -> Finding | None:
    reasons = Counter(
        reason
        for turn in turns
        if turn.device
        for index, reason in turn.device.refused.items()
        if index >= turn.lead_in
    )
    if not reasons:
        return None
    total = sum(len(turn.ends) - turn.lead_in for turn in turns)
    listed = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
    message = (
        f"{reasons.total():,} of the device timer's {counted(total, 'reading')} cannot be true ({listed}). "
        "Those readings are left out of the device time, but kept in the saved result. If there are many, "
        "trust the wall time."
    )
    return Finding("impossible-sample", "warning", message)


def _throttling(subject: Subject, turns: Sequence[Series]) -> Finding | None:
    states = _states(turns)
    throttled = [state for state in states if state.throttled]
    if not throttled:
        return None
    reasons = " and ".join(sorted({reason for state in throttled for reason in state.throttled}))
    lowest = min((state.mhz for state in throttled if state.mhz), default=None)
    device = subject.environment.device
    most = f" of {device.max_mhz:,}" if device and device.max_mhz else ""
    clock = f", down to {lowest:,}{most} MHz" if lowest else ""
    message = (
        f"The GPU was throttled ({reasons}) at {len(throttled):,} of "
        f"{counted(len(states), 'check')}{clock}. The throttled runs are included. Unless the GPU also "
        "throttles in production, cool it, add --pause, or lock its clock lower."
    )
    return Finding("gpu-throttled", "warning", message)


def _typical(turns: Iterable[Series], name: Literal["wall", "enqueue", "device", "overrun"]) -> float | None:
    values = [
        value
        for turn in turns
        if turn.device
        for index, value in enumerate(getattr(turn.device, name) or ())
        if index >= turn.lead_in and not (name == "device" and index in turn.device.refused)
    ]
    return float(median(values)) if values else None


def _held(turns: Iterable[Series]) -> int:
    return max((turn.device.held for turn in turns if turn.device), default=0)


def _states(turns: Iterable[Series]) -> list[DeviceState]:
    return [turn.device.state for turn in turns if turn.device and turn.device.state]
