"""How a comparison was measured, and how far into a process's life it looked."""

from typing import Literal

from msgspec import Struct

Schedule = Literal["turns", "together", "alone"]


class Method(Struct, frozen=True, kw_only=True):
    #: The sides alternate in short turns, run at once on one core, or each run undisturbed.
    schedule: Schedule = "turns"
    #: Each process has its long run before it is timed.
    aged: bool = False
    #: Each process is timed for as long as a long run lasts.
    long: bool = False


class LongRun(Struct, frozen=True, kw_only=True):
    """One process, called without a break."""

    runs: int
    seconds: float
    #: The median of its first tenth and of its last, in the clock's unit.
    early: float
    late: float
    #: Resident bytes at its start, middle and end, with those of its helper processes. Empty if not known.
    memory: list[int] = []
    #: Its length was set by --soak.
    is_soak: bool = False
