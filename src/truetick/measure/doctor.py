"""Checks a machine by comparing a small workload with itself."""

from contextlib import closing
from dataclasses import replace

from truetick.analysis.intervals import FEWEST_PAIRS
from truetick.analysis.samples.fitness import assess, noise_findings
from truetick.catalog import defaults
from truetick.measure.limits import Limits
from truetick.measure.pairs.conclusion import conclude
from truetick.measure.pairs.pairing import Pairing
from truetick.measure.progress import report_status
from truetick.quantities import counted
from truetick.results.checkup import Checkup
from truetick.targets.interfaces import Launcher


def check_up(launcher: Launcher, limits: Limits) -> Checkup:
    budget = limits.max_time or defaults.DOCTOR_SECONDS
    with closing(Pairing(launcher, launcher, replace(limits, tolerance="off", explain=False))) as pairing:
        while len(pairing.pairs) < FEWEST_PAIRS or pairing.seconds * (1 + 1 / len(pairing.pairs)) < budget:
            pairing.add_pair()
            report_status(counted(len(pairing.pairs), "pair"))
    sides, findings = pairing.sides(), conclude(pairing).findings
    fitness = assess(sides, pairing.pairs, pairing.seconds)
    findings += noise_findings(fitness, limits.threshold)
    return Checkup(summary=fitness, sides=sides, findings=findings)
