"""What is read from a GPU or another device beside the host. Times are in ns."""

from msgspec import Struct


class Device(Struct, kw_only=True, omit_defaults=True):
    name: str
    driver: str | None = None
    max_mhz: int | None = None


class DeviceState(Struct, kw_only=True, omit_defaults=True):
    """A field is None or empty where the driver does not tell."""

    mhz: int | None = None
    memory_mhz: int | None = None
    celsius: int | None = None
    #: Why it was holding its clock down.
    throttled: list[str] = []


class DeviceReadings(Struct, kw_only=True, omit_defaults=True):
    """Each list has an entry for every reading of its turn, lead-in included."""

    #: Until the whole device was idle.
    wall: list[int]
    #: Until the call returned.
    enqueue: list[int]
    #: From a mark ahead of the run's work to one behind it, on the device's timer. None where it has none.
    device: list[int] | None = None
    #: How long the device went on after the second mark.
    overrun: list[int] | None = None
    #: Entries of `device` that are impossible, and why. They enter no statistic.
    refused: dict[int, str] = {}
    #: How long the stream was held at the start of each run, which `wall` then includes.
    held: int = 0
    #: The wall time and overrun of a run that does nothing, in this process. They are never subtracted.
    empty: int = 0
    empty_overrun: int = 0
    #: The least overrun of a few more runs, without the hold, during which other streams would go on.
    unheld_overrun: int = 0
    #: Just after the last run.
    state: DeviceState | None = None

    def __post_init__(self) -> None:
        if len({len(times) for times in (self.wall, self.enqueue, self.device, self.overrun) if times}) > 1:
            raise ValueError("a device's readings have lists of unequal length")


class DeviceTimes(Struct, kw_only=True):
    """Medians of one run. None where it was not measured."""

    wall: float | None
    device: float | None
    enqueue: float | None
    #: The wall time of a run that does nothing.
    empty: float | None = None
    #: The lowest and highest that were seen.
    mhz: tuple[int, int] | None = None
    #: The highest.
    celsius: int | None = None
