"""Turns the stamps of profiled runs into a `Trace`."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import cast

from msgspec.structs import replace

from truetick.errors import WorkloadError
from truetick.importers.common.assembly import LooseEvent, assemble
from truetick.results.clock import Clock
from truetick.results.trace import Operator, Trace
from truetick.targets.mcu.agent import Burst, StampKind


def trace_of(bursts: Sequence[tuple[Burst, bool]], clock: Clock, known: Mapping[str, Operator]) -> Trace:
    """Each burst comes with whether it is valid. `known` has what the model says of each operator."""
    runs: list[tuple[int, int]] = []
    events: list[LooseEvent] = []
    origin = doubtful = 0
    for burst, is_valid in bursts:
        if not is_valid:
            doubtful += len(burst.stamps)
            continue
        run_start = None
        begun: list[tuple[tuple[str, str], int]] = []
        unnamed = Counter[str]()
        for stamp, ticks in zip(burst.stamps, burst.line.ticks, strict=True):
            # On a coarse counter, one run may start in the tick in which the last one ended.
            at = origin + ticks + len(runs)
            if stamp.mark == StampKind.OPERATOR_BEGIN:
                unnamed[stamp.type] += not stamp.name
                begun.append(((stamp.type, stamp.name or f"{stamp.type}_{unnamed[stamp.type]}"), at))
            elif stamp.mark == StampKind.OPERATOR_END and begun:
                key, start = begun.pop()
                events.append(LooseEvent(key, start, at))
            elif stamp.mark == StampKind.OPERATOR_END or begun:
                which = (
                    f"{begun[-1][0][1]!r} begins and never ends"
                    if begun
                    else "an operator ends that never began"
                )
                raise WorkloadError(
                    f"the operators' hooks do not pair up: {which}. Follow each truetick_begin with one "
                    "truetick_end."
                )
            elif run_start is None:
                run_start = at
            else:
                runs.append((run_start, at))
                run_start = None
                unnamed.clear()
        origin += burst.line.ticks[-1]

    def describe(key: Hashable) -> Operator:
        kind, name = cast(tuple[str, str], key)
        return replace(known[name]) if name in known else Operator(name=name, type=kind)

    trace = assemble(replace(clock, modulus=None, direction="up"), runs, events, describe)
    trace.skipped |= {"in a turn that was set aside": doubtful} if doubtful else {}
    return trace
