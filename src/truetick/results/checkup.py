"""Whether a machine or target is fit to measure on."""

from msgspec import Struct

from truetick.quantities import Unit
from truetick.results.comparison import Sides
from truetick.results.document import Document
from truetick.results.readings import MachineCounters


class Fitness(Struct, kw_only=True):
    unit: Unit
    #: The larger of the clock's resolution and the cost of reading it.
    clock_step: float
    clock_resolution: float | None = None
    #: Relative standard deviations: of runs, of turns over the checkup, and of fresh pairs of processes.
    run_noise: float
    drift: float
    pair_noise: float
    #: The half-width that a comparison of the probe would reach, by its budget in seconds.
    smallest_change: dict[int, float]
    machine: MachineCounters


class Checkup(Document, tag="checkup", kw_only=True):
    summary: Fitness
    #: A small workload against itself.
    sides: Sides
