"""Follows a comparison's long runs until they clear it, or show that it must be measured another way."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from truetick.analysis.compare.ageing import Life, Sign, growth_of, leak_findings, sign_in
from truetick.analysis.compare.verdict import summarise_pair
from truetick.quantities import counted
from truetick.results.document import Finding
from truetick.results.method import LongRun, Method
from truetick.results.subject import Subject

_MOST_LOOKS = 3
#: The same slow runs can read as either of these, from one look to the next.
_MISSED_SLOW_RUNS = {"stalls", "pauses"}
_REMEDIES: dict[Sign, dict[str, object]] = {
    "slows": {"aged": True},
    "gains": {"aged": True},
    "both-slow": {"aged": True},
    "waits": {"schedule": "alone", "aged": True},
    # Slow runs that turns missed may be rare, or may begin with age.
    "stalls": {"aged": True, "long": True},
    "pauses": {"schedule": "alone", "aged": True, "long": True},
    "timed-stalls": {"schedule": "alone", "long": True},
}
_REASONS: dict[Sign, str] = {
    "waits": "one side waits longer in a long loop, as it would behind a rate limit",
    "stalls": "a long loop has slow runs that a short one misses",
    "pauses": "one side is held up now and then in a long loop, which taking turns can hide",
    "timed-stalls": "slow runs come at fixed times, so a side that is often paused has too many",
}


@dataclass(frozen=True)
class Look:
    """A pair that had a long run. The lists have the baseline's and the candidate's."""

    pair: int
    lives: list[Life]
    long_runs: list[LongRun]
    sign: Sign | None


class AgeingWatch:
    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        #: Since the method last changed.
        self.looks: list[Look] = []
        self.is_done = False
        self._latest: Look | None = None
        self._aged: Look | None = None
        self._keeps_slowing = self._lacks_a_remedy = False

    @property
    def suspects(self) -> bool:
        """A sign has been seen once, and fresh processes must repeat it."""
        return bool(self.looks) and not self.is_done

    @property
    def may_have_caught_up(self) -> bool:
        """In the one look that there was time for, the candidate ended no slower than the baseline."""
        if not (self.suspects and self.looks[-1].sign == "gains"):
            return False
        baseline, candidate = self.looks[-1].lives
        old = summarise_pair(baseline.old, candidate.old, [baseline.clocks, candidate.clocks])
        return old is not None and old.typical < self._threshold

    @property
    def long_runs(self) -> list[LongRun]:
        return self._latest.long_runs if self._latest else []

    def add(self, pair: int, lives: list[Life], runs: list[LongRun], spread: float, method: Method) -> Method:
        """Returns the method that the workload needs."""
        sign = sign_in(lives, self._threshold, spread)
        if sign == "stalls" and any(look.sign == "pauses" for look in self.looks):
            sign = "pauses"  # Its remedy serves for both.
        self._latest = Look(pair, lives, runs, sign)
        self.looks.append(self._latest)
        alike = _MISSED_SLOW_RUNS if sign in _MISSED_SLOW_RUNS else {sign}
        is_repeated = sign is not None and sum(look.sign in alike for look in self.looks) > 1
        self.is_done = sign is None or is_repeated or len(self.looks) == _MOST_LOOKS
        if not (sign and is_repeated):
            return method
        remedy = replace(method, **_REMEDIES[sign])
        if sign not in _REASONS:
            self._keeps_slowing = method.aged and sign == "slows"
            self._aged = self._aged or self._latest
        elif remedy == method:
            # It has been tried, and the sign remains. Nothing is nearer to a plain loop than this.
            remedy = replace(method, schedule="alone", aged=True, long=True)
            self._lacks_a_remedy = remedy == method
        return remedy

    def restart(self) -> None:
        self.looks, self.is_done = [], False

    def reason(self) -> str | None:
        """For the latest change of method, where that is not ageing itself."""
        return _REASONS.get(self._latest.sign) if self._latest and self._latest.sign else None

    def doubt(self) -> str | None:
        """Why `same`, `faster` or a pass cannot be said."""
        if self._keeps_slowing:
            return "The candidate keeps getting slower the longer it runs, so it cannot be cleared."
        if self._lacks_a_remedy:
            return (
                "A long loop still behaves differently from the timed runs, so the candidate cannot be "
                "cleared. Add --soak 10s --max-time 600s to time each process for longer."
            )
        if self.is_done:
            return None
        if self.looks:
            return "The sides behaved differently in a long loop, and there was no time to confirm that."
        return "There was no time to check whether the sides get slower the longer they run."

    def findings(self, subjects: Sequence[Subject]) -> list[Finding]:
        labels = [subject.label for subject in subjects]
        findings = [f for each in zip(labels, self.long_runs, strict=False) for f in leak_findings(*each)]
        look = self._aged or (self._latest if self.suspects else None)
        if look is None or look.sign in _REASONS:
            return findings
        claim = {
            "slows": f"{labels[1]} gets slower than the baseline does, the longer it runs",
            "gains": f"{labels[1]} gains on the baseline, the longer it runs",
        }.get(look.sign or "", "Both sides get slower the longer they run")
        sides = "; ".join(
            f"for {subject.label}, {growth_of(run, subject.clocks[0].unit)} over {counted(run.runs, 'run')}"
            for subject, run in zip(subjects, look.long_runs, strict=True)
        )
        status = (
            "The result is for processes that have run that long."
            if self._aged
            else "That was seen once, and the result is for fresh processes."
        )
        advice = "Look for state that grows with each call, and add --soak 60s to look further."
        return [Finding("drifts-with-age", "warning", f"{claim}: {sides}. {status} {advice}"), *findings]
