"""Settings that race on the simulated device."""

from functools import partial

from truetick.measure.limits import Limits
from truetick.measure.tune.entrant import Entrant
from truetick.measure.tune.search import tune
from truetick.targets.simulated import SimulatedDevice, Work


def taking(factor, **fields):
    """Slow enough that a pair has few runs to simulate."""
    return Work.taking(40e6 * factor, **fields)


def entrant(device, label, work, **fields):
    settings = {"arg.way": label} if label != "defaults" else {}
    return Entrant(label, settings, partial(device.launcher, work, label), **fields)


def race(works, seed=0, noise=None, prepare=lambda entrants: None, **limits):
    """`works` are by label, with the defaults first."""
    device = SimulatedDevice(seed, noise)
    entrants = {label: entrant(device, label, work) for label, work in works.items()}
    prepare(entrants)
    defaults, *others = entrants.values()
    try:
        return tune([defaults], lambda *_: others, Limits(seed=seed, **limits))
    finally:
        assert device.open_runners == 0
