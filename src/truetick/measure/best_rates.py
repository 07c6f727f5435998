"""The best rates of arithmetic and of memory that a runtime reaches on its machine, measured and cached."""

import contextlib
import hashlib
import math
import time
from collections.abc import Sequence
from statistics import median

import msgspec

from truetick.analysis.roofline.rating import counted_rows, needed_rates, outran, rate_operators
from truetick.builds.cache import cached
from truetick.errors import Error
from truetick.measure.progress import report_status
from truetick.results.atomic import write_atomically
from truetick.results.document import Finding
from truetick.results.profile import Profile, Roofline
from truetick.results.subject import Subject
from truetick.targets.interfaces import RateProbe, Runner

#: Seconds for which a rate is kept, if the machine was quiet and if it was not.
_KEPT_QUIET, _KEPT_BUSY = 7 * 24 * 3600, 600
#: A probe whose median run is this much longer than its best was disturbed.
_DISTURBED = 1.5
#: Cached rates are measured again when an operator beats them by this much.
_BEATEN = 1.2
#: On a slow machine, a further probe is left out if a run of it would take more seconds than this.
_LONGEST_RUN = 0.1
_FLOAT_BYTES = 4


class _KeptRate(msgspec.Struct):
    rate: float
    quiet: bool
    #: Seconds since 1970.
    measured: float

    @property
    def age(self) -> float:
        return abs(time.time() - self.measured)


#: Each probe with its FLOPs or bytes.
_Probes = Sequence[tuple[RateProbe, int]]


def add_roofline(result: Profile, runner: Runner) -> None:
    """Rates the operators against probes in the workload's own process, and so on its own machine."""
    rows = counted_rows(result.summary, result.trace)
    if not rows or result.subject.settings.device != "cpu":
        return
    precisions, sizes = needed_rates(rows)
    is_busy = any(finding.code == "busy-machine" for finding in result.findings)
    rates = _BestRates(runner, result.subject, is_busy)
    try:
        roofline = rates.roofline(precisions, sizes, trust_cache=True)
        if roofline and outran(rows, roofline, _BEATEN):
            roofline = rates.roofline(precisions, sizes, trust_cache=False)
    except Error as error:
        message = (
            "Operators have no efficiency, because the machine's best rates could not be measured. The "
            f"times are not affected. {error}"
        )
        result.findings.append(Finding("no-roofline", "info", message))
        return
    if roofline:
        result.findings += rate_operators(result.summary, rows, roofline)


class _BestRates:
    def __init__(self, runner: Runner, subject: Subject, is_busy: bool) -> None:
        self._runner, self._is_busy = runner, is_busy
        self._kept: dict[str, _KeptRate] = {}
        self._fresh: set[str] = set()
        self._file = None
        # A cache that cannot be used only costs the time to measure again.
        with contextlib.suppress(Error, OSError, msgspec.DecodeError):
            self._file = cached("rates", _recipe(subject), lambda _: None) / "rates.json"
            self._kept = msgspec.json.decode(self._file.read_bytes(), type=dict[str, _KeptRate])

    def roofline(self, precisions: set[str], sizes: Sequence[int], trust_cache: bool) -> Roofline | None:
        memory = {n: kept for n in sizes if (kept := self._best(str(n), _streams(n), trust_cache))}
        if len(memory) < len(sizes):
            return None
        compute = {p: kept for p in sorted(precisions) if (kept := self._best(p, _products(p), trust_cache))}
        if self._fresh and self._file:
            with contextlib.suppress(Error, OSError):
                write_atomically(self._file, msgspec.json.encode(self._kept))
        return Roofline(
            {precision: kept.rate for precision, kept in compute.items()},
            {size: kept.rate for size, kept in memory.items()},
            all(kept.quiet for kept in (*compute.values(), *memory.values())),
        )

    def _best(self, name: str, probes: _Probes, trust_cache: bool) -> _KeptRate | None:
        old = self._kept.get(name)
        if old and not (old.rate > 0 and old.age < _KEPT_QUIET):
            old = None
        if old and (name in self._fresh or (trust_cache and (old.quiet or old.age < _KEPT_BUSY))):
            return old
        report_status("measuring this machine's best rates")
        if not (new := self._measure(probes)):
            return None
        if old and old.rate > new.rate and not new.quiet:
            new = old if old.quiet else _KeptRate(old.rate, False, new.measured)
        self._kept[name] = new
        self._fresh.add(name)
        return new

    def _measure(self, probes: _Probes) -> _KeptRate | None:
        best = None
        for probe, amount in probes:
            if best and amount / best.rate > _LONGEST_RUN:
                continue
            # Whatever else the machine does can only make a run longer.
            if times := self._runner.time_probe(probe):
                rate = amount * 10**9 / max(1, min(times))
                if not best or rate > best.rate:
                    is_quiet = not self._is_busy and median(times) <= _DISTURBED * min(times)
                    best = _KeptRate(rate, is_quiet, time.time())
        return best


def _recipe(subject: Subject) -> dict[str, object]:
    """All that the rates depend on. Settings may hold secrets, so only their digest is written down."""
    settings, environment = subject.settings, subject.environment
    rest = settings.on, settings.option, settings.env, environment.machine
    return {
        "packages": [f"{subject.runtime}, threads={subject.threads}"],
        "digest": hashlib.sha256(msgspec.json.encode(rest, order="sorted")).hexdigest(),
    }


def _products(precision: str) -> _Probes:
    """No one size is the fastest everywhere, and some runtimes' convolutions beat their matrix products."""
    probes = [(RateProbe("matmul", (n, n), (n, n), precision), 2 * n**3) for n in (256, 768)]
    image, weights = (1, 128, 30, 30), (128, 128, 3, 3)
    return [*probes, (RateProbe("conv", image, weights, precision), 2 * 28 * 28 * math.prod(weights))]


def _streams(size: int) -> _Probes:
    """A sum reads two arrays and writes one. A vector times a matrix only reads, which is often faster."""
    rows, side = size // (3 * 1024 * _FLOAT_BYTES), math.isqrt(size // _FLOAT_BYTES) // 64 * 64
    return [
        (RateProbe("add", (rows, 1024), (rows, 1024), "float32"), 3 * rows * 1024 * _FLOAT_BYTES),
        (RateProbe("matmul", (1, side), (side, side), "float32"), side * (side + 2) * _FLOAT_BYTES),
    ]
