"""What a comparison of a workload with itself says of the machine."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from truetick.analysis.compare.verdict import Pair, smallest_change, spread_of
from truetick.analysis.samples.health import combined_counters
from truetick.results.checkup import Fitness
from truetick.results.comparison import Sides
from truetick.results.document import Finding
from truetick.results.readings import samples

_BUDGETS = (5, 30)
#: Turns a median absolute deviation into a standard deviation, for normal noise.
_MAD_TO_SD = 1.4826


def assess(sides: Sides, pairs: Sequence[Pair], seconds: float) -> Fitness:
    clocks = sides.baseline.subject.clocks
    processes = sides.baseline.processes + sides.candidate.processes
    turns = [np.array(samples(turn, clocks)) for process in processes for turn in process.turns]
    logs = [np.log(turn[turn > 0]) for turn in turns if turn.any()]
    steps = np.concatenate([np.diff(turn) for turn in logs])
    steps = steps if steps.size else np.diff(np.concatenate(logs))
    spread = spread_of(pairs)
    return Fitness(
        unit=clocks[0].unit,
        clock_step=clocks[0].to_unit(clocks[0].step),
        clock_resolution=resolution([round(value) for turn in turns for value in turn]),
        run_noise=_MAD_TO_SD * float(np.median(abs(steps))) / math.sqrt(2) if steps.size else 0,
        drift=float(np.std([np.median(turn) for turn in logs])),
        pair_noise=spread,
        smallest_change={
            budget: smallest_change(count, spread)
            for budget in _BUDGETS
            if math.isfinite(smallest_change(count := int(budget * len(pairs) / seconds), spread))
        },
        machine=combined_counters(processes),
    )


def noise_findings(fitness: Fitness, threshold: float) -> list[Finding]:
    seconds = _BUDGETS[-1]
    # Pairs may be too slow for an interval in that time. Then their noise alone is the guide.
    smallest = fitness.smallest_change.get(seconds, 2 * fitness.pair_noise)
    if smallest <= threshold:
        return []
    message = (
        f"Identical processes differ by {fitness.pair_noise:.1%} here, so a {seconds} s comparison cannot "
        f"detect a change under {smallest:.1%}; the default threshold is {threshold:.0%}. Other programs "
        "are the likely cause. Stop them, or raise --max-time or --threshold."
    )
    return [Finding("noisy-machine", "warning", message)]


def resolution(durations: Sequence[int]) -> int | None:
    """The finest difference that the clock showed, whatever it claims."""
    gaps = [b - a for a, b in pairwise(sorted(set(durations)))]
    # A tick that is not a whole number of ns is rounded either way, which leaves lone gaps of 1.
    if (1, 1) not in pairwise(gaps) and min((gap for gap in gaps if gap > 1), default=0) > 4:
        gaps = [gap for gap in gaps if gap > 1]
    return min(gaps, default=None)
