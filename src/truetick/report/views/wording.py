"""The sentences that every view of a result shares."""

import math
from collections import Counter
from collections.abc import Sequence

from truetick.results.bisection import Bisection
from truetick.results.comparison import Change, Difference, OperatorChange
from truetick.results.measurement import Measurement
from truetick.results.quantities import counted, format_percent, format_shape, format_time
from truetick.results.subject import Subject

#: From here on a factor reads better than a percentage.
_FACTOR_FROM = 1.5
_MOST_DECIMALS = 6


def decimals_for(half_width: float) -> int:
    """Enough to show the interval's half-width to one or two figures, and no more."""
    return max(0, -math.floor(math.log10(half_width / 3))) if half_width > 0 else 2


def size_of_change(
    ratio: float, low: float | None, high: float | None, signed: bool = False, least_decimals: int = 0
) -> tuple[str, str]:
    """The change and its interval, as in ("2.31x slower", "2.25x to 2.38x").

    `signed` gives "+0.3%" instead, for a change whose direction is not established.
    `least_decimals` is for percentages that will be read against a limit.
    """
    bounds = [] if low is None or high is None else [low, high]
    if max(ratio, 1 / ratio) >= _FACTOR_FROM:
        factors = [max(value, 1 / value) for value in (ratio, *bounds)]
        digits = min(2, decimals_for(abs(factors[2] - factors[1]) / 2)) if bounds else 1
        first, *rest = (f"{_apart(factor, 1, max(digits, factor < 10))}x" for factor in factors)
        if bounds and bounds[0] <= 1 <= bounds[1]:
            rest = [f"{rest[0]} faster", f"{rest[1]} slower"]
        elif ratio < 1:
            rest.reverse()
        return f"{first} {'slower' if ratio >= 1 else 'faster'}", " to ".join(rest)
    values = [100 * (value - 1) for value in (ratio, *bounds)]
    digits = min(2, max(least_decimals, decimals_for((values[-1] - values[1]) / 2))) if bounds else 1
    unsigned = f"{abs(values[0]):.{digits}f}% {'slower' if ratio >= 1 else 'faster'}"
    interval = " to ".join(f"{_apart(value, 0, digits, '+')}%" for value in values[1:])
    return f"{values[0]:+z.{digits}f}%" if signed else unsigned, interval


def _apart(value: float, no_change: float, digits: int, sign: str = "") -> str:
    """With more digits where rounding would put it on `no_change`, and so hide which side it is on."""
    while value != no_change and round(value, digits) == no_change and digits < _MOST_DECIMALS:
        digits += 1
    return f"{value:{sign},.{digits:d}f}"


def confidence_text(confidence: float) -> str:
    """Rounded down, so that it never claims more."""
    decimals = max(0, 1 - math.floor(math.log10(100 * max(1 - confidence, 1e-9))))
    return f"{math.floor(round(confidence * 10 ** (2 + decimals), 6)) / 10**decimals:.9g}%"


def interval_name(confidence: float) -> str:
    return f"{confidence_text(confidence)} interval"


def verdict_sentence(change: Change) -> str:
    signed = change.verdict in ("same", "undecided")
    size, interval = size_of_change(change.ratio, change.low, change.high, signed)
    sure = f"{interval_name(change.confidence)} {interval}" if interval else "no interval"
    if change.verdict == "same":
        within = format_percent(change.threshold)
        return f"{change.candidate} is the same as {change.baseline}, within {within} ({size}; {sure})."
    if change.verdict == "undecided":
        return f"Undecided: {change.candidate} reads {size} against {change.baseline} ({sure})."
    mean = " on average" if change.basis == "mean" else ""
    return f"{change.candidate} is {size} than {change.baseline}{mean} ({sure})."


def evidence_sentence(change: Change) -> str:
    parts = []
    if change.baseline_median is not None and change.candidate_median is not None:
        medians = (
            format_time(value, change.unit) for value in (change.baseline_median, change.candidate_median)
        )
        parts.append("Median {} -> {}".format(*medians))
    if change.pairs:
        parts.append(f"{counted(change.pairs, 'pair')} in {change.seconds:.1f} s")
    return "; ".join(parts) + "." if parts else ""


def difference_text(difference: Difference) -> str:
    return f"{difference.what} {difference.baseline or 'absent'} -> {difference.candidate or 'absent'}"


def operator_differences(change: OperatorChange) -> list[str]:
    """What the runtime reports as different for it, one phrase each."""
    phrases = []
    retyped = any(difference.what == "operators" for difference in change.differences)
    for difference in change.differences:
        old, new = difference.baseline, difference.candidate
        if difference.what == "operators":
            phrases.append("added" if old is None else "removed" if new is None else f"{old} -> {new}")
        # A kernel that is named after its operator adds nothing to that phrase.
        elif not (difference.what == "kernel" and retyped and _tail(old) != _tail(new) and "." in f"{old}"):
            phrases.append(f"{old} -> {new}")
    return phrases


def _tail(kernel: str | None) -> str:
    return (kernel or "").rpartition(".")[2]


def context_line(subject: Subject) -> str:
    """What it ran on."""
    settings = subject.settings
    parts = [
        subject.runtime
        or (
            subject.environment.python
            and subject.workload.kind != "command"
            and f"Python {subject.environment.python}"
        ),
        settings.threads and counted(settings.threads, "thread"),
        settings.device != "cpu" and settings.device,
        settings.on != "local" and settings.on,
        settings.cpus and f"cores {','.join(map(str, settings.cpus))}",
        settings.cold and "cold caches",
        settings.pause and f"{format_time(settings.pause * 1e9)} pause before each run",
        subject.environment.machine.cpu,
    ]
    return ", ".join(str(part) for part in parts if part)


def input_lines(subject: Subject) -> list[str]:
    lines = [f"Input {i.name}: {i.dtype} {format_shape(i.shape)}, {i.origin}." for i in subject.inputs[:4]]
    if len(subject.inputs) > len(lines):
        lines.append(f"And {counted(len(subject.inputs) - len(lines), 'more input')}.")
    return lines + defaulted_sizes(subject)


def defaulted_sizes(subject: Subject) -> list[str]:
    sizes = {
        f"{tensor.name} {name}" if name.startswith("axis ") else name: size
        for tensor in subject.inputs
        for name, size in tensor.defaulted.items()
    }
    listed = ", ".join(f"{name}={size}" for name, size in sizes.items())
    return [f"Sizes chosen by default: {listed}. Set them with --dim or --shape."] if sizes else []


def comparisons_sentence(changes: Sequence[Change], failures: int) -> str:
    """For several comparisons together."""
    verdicts = Counter[str](change.verdict for change in changes)
    words = {"slower": "slower", "faster": "faster", "same": "the same", "undecided": "undecided"}
    parts = [f"{verdicts[verdict]:,} {word}" for verdict, word in words.items() if verdict in verdicts]
    parts += [f"{failures:,} not measured"] if failures else []
    sentence = f"{counted(len(changes) + failures, 'comparison')}: {', '.join(parts) or 'none ended'}."
    if slower := [change for change in changes if change.verdict == "slower"]:
        worst = max(slower, key=lambda change: change.ratio)
        size, _ = size_of_change(worst.ratio, worst.low, worst.high)
        sentence += f" The worst is {worst.title}, {size}."
    return sentence


def measurements_sentence(results: Sequence[Measurement], failures: int) -> str:
    """Workloads that did not take turns cannot be ranked, so it gives only the range."""
    sentence = f"{counted(len(results), 'workload')} measured"
    if len(results) > 1 and len({result.summary.unit for result in results}) == 1:
        medians = sorted(result.summary.median for result in results)
        least, most = (format_time(value, results[0].summary.unit) for value in (medians[0], medians[-1]))
        sentence += f", with medians from {least} to {most}"
    return sentence + (f"; {failures:,} failed." if failures else ".")


def searches_sentence(result: Bisection) -> str:
    """For a bisection of several workloads."""
    outcomes = Counter[str](search.outcome for search in result.searches)
    words = {"found": "with a culprit", "gradual": "gradual", "undecided": "undecided", "none": "not slower"}
    parts = [f"{outcomes[outcome]:,} {word}" for outcome, word in words.items() if outcome in outcomes]
    parts += [f"{len(result.failures):,} not measured"] if result.failures else []
    return f"{counted(len(result.searches) + len(result.failures), 'workload')}: {', '.join(parts)}."
