"""A bisection, in a terminal. The evidence comes first, and the answer last."""

from truetick.analysis.operators.explanation import is_clear
from truetick.report.render.screen import Screen
from truetick.report.views.comparison import draw_change
from truetick.report.views.measurement import draw_failures
from truetick.report.views.wording import searches_sentence, size_of_change, verdict_sentence
from truetick.results.bisection import Bisection, Culprit, Search, Stretch
from truetick.results.comparison import Change
from truetick.results.quantities import counted, first_few, format_percent

_MOST_NAMES = 8
#: An operator is named in the answer if its type has this much of the change.
_MAJOR = 0.25


def draw_bisection(screen: Screen, result: Bisection) -> None:
    summary = result.summary
    what = f"releases of {summary.package}" if summary.package else "commits"
    screen.line(f"{summary.revisions:,} {what}, {_range(result, summary.good, summary.bad)}.", "dim")
    for search in result.searches:
        screen.line()
        _draw_search(screen, result, search)
    screen.findings([finding for finding in result.findings if finding.about is None])
    draw_failures(screen, result.failures)
    screen.line()
    if len(result.searches) > 1:
        screen.line(searches_sentence(result), "bold")
        rows = [row for search in result.searches for row in _rows(result, search)]
        screen.table(["workload", "overall", "cause", "change", "where"], rows, "lrrrl")
    for search in result.searches if len(result.searches) == 1 else ():
        screen.lines(_answer(result, search), "bold")


def _draw_search(screen: Screen, result: Bisection, search: Search) -> None:
    steps = _steps(result, search)
    if not steps:
        _draw_evidence(screen, result, search.ends)
        screen.lines(_notes_on_ends(result, search), "dim")
    elif not result.summary.scan and any(
        (step.good, step.bad) != (result.summary.good, result.summary.bad) for step in steps
    ):
        screen.line(f"{search.workload}: {verdict_sentence(search.ends)}")
    if search.levels and (result.summary.scan or search.gradual):
        rows = [[_name(result, level.bad), _size(level.ratio)] for level in search.levels]
        screen.table(["", f"against {_name(result, result.summary.good)}, roughly"], rows, "lr")
    for step in steps:
        screen.line()
        if step.subject is not None:
            via = f" (merged by {_name(result, step.merge)})" if step.merge else ""
            among = f"One of {len(step.skipped) + 1:,} commits, {_range(result, step.good, step.bad)}"
            what = among if step.skipped else f"{_name(result, step.bad)} {step.subject}"
            screen.line(what + via, "bold")
            screen.line(first_few(step.files, _MOST_NAMES) or "No files differ.", "dim", 2)
        _draw_evidence(screen, result, _change(result, step))
    if (
        search.largest_step
        and search.outcome == "found"
        and not search.gradual
        and len(search.levels) > len(steps)
    ):
        screen.line()
        screen.line(f"No other part of the range adds more than {_about(search.largest_step)}.", "dim")
    if search.skipped:
        screen.line()
        screen.line(f"Skipped {counted(len(search.skipped), 'revision')}:", "yellow")
    for skip in search.skipped[:_MOST_NAMES]:
        see = f" See {skip.log}." if skip.log and skip.log not in skip.reason else ""
        screen.line(f"{_name(result, skip.revision)}: {skip.reason}{see}", indent=2)
    if search.skipped[_MOST_NAMES:]:
        screen.line(f"and {len(search.skipped) - _MOST_NAMES} more, listed by --json", "dim", 2)


def _notes_on_ends(result: Bisection, search: Search) -> list[str]:
    """Where no step is named, what was and was not measured may be why."""
    ends = (c.sides[0] for c in result.comparisons if c.summary.comparisons[0] == search.ends)
    subjects = (side.subject for sides in ends for side in (sides.baseline, sides.candidate))
    return list(dict.fromkeys(note for subject in subjects for note in subject.notes))


def _draw_evidence(screen: Screen, result: Bisection, change: Change) -> None:
    draw_change(screen, change)
    screen.findings([finding for finding in result.findings if finding.about == change.title])


def _answer(result: Bisection, search: Search) -> list[str]:
    suspects = sorted(search.suspects, key=lambda s: -s.ratio)
    readings = [f"{_range(result, s.good, s.bad)} reads {_size(s.ratio)}" for s in suspects]
    if search.finished:
        lines = [f"Undecided: {reading}, which may be noise. Raise --max-time." for reading in readings[:3]]
    else:
        so_far = "".join(f" So far, {reading}." for reading in readings[:1])
        lines = [f"The search is not finished.{so_far} The same command resumes it."]
    if search.gradual:
        lines.append(_gradual(result, search, search.gradual))
    for step in _steps(result, search):
        if step.skipped:
            names = first_few([_name(result, id) for id in (*step.skipped, step.bad)], _MOST_NAMES)
            lines.append(f"The skipped ones leave {len(step.skipped) + 1} that may be the cause: {names}.")
        is_one_commit = step.subject is not None and not step.skipped
        where = (
            f'{_name(result, step.bad)} "{step.subject}"'
            if is_one_commit
            else _range(result, step.good, step.bad)
        )
        parts = [where, f"about {_about(step.ratio, step.low, step.high)}", _blamed(_change(result, step))]
        lines.append(f"{'Found' if step.ratio > 1 else 'Faster'}: {', '.join(filter(None, parts))}")
    if search.outcome == "none":
        lines.append(_no_regression(result, search))
    elif search.outcome == "undecided" and search.finished and not search.suspects:
        lines.append(
            "Undecided: the ends differ, but no step between them held up. Raise --max-time."
            if search.ends.verdict == "slower"
            else "Undecided: the ends were not shown to differ, so nothing was searched."
        )
    return lines


def _gradual(result: Bisection, search: Search, slope: Stretch) -> str:
    rest = ", besides the steps that are named" if _steps(result, search) else ""
    bound = f" No one step in it is over {_about(search.largest_step)}." if search.largest_step else ""
    return (
        f"The slowdown is gradual{rest}: about {_about(slope.ratio)} from "
        f"{_range(result, slope.good, slope.bad)}.{bound}"
    )


def _no_regression(result: Bisection, search: Search) -> str:
    summary = result.summary
    if summary.scan:
        measured = len(search.levels) + 1
        return f"No regression among {measured:,} of the {summary.revisions:,} revisions."
    good, bad = _name(result, summary.good), _name(result, summary.bad)
    within = format_percent(search.ends.threshold)
    ways = {"faster": "faster than", "same": f"within {within} of"}
    how = ways.get(search.ends.verdict, f"at most {within} slower than")
    return f"No regression: {bad} is {how} {good}. --scan looks for one that was later fixed."


def _rows(result: Bisection, search: Search) -> list[list[str]]:
    rows = [
        [
            _range(result, step.good, step.bad)
            if result.summary.package or step.skipped
            else _name(result, step.bad),
            _size(step.ratio, step.low, step.high),
            _blamed(_change(result, step)),
        ]
        for step in _steps(result, search)
    ]
    if search.gradual:
        rows.append(["gradual", _size(search.gradual.ratio), ""])
    if not search.finished:
        rows.append(["not finished", "", ""])
    elif search.suspects or search.outcome == "undecided":
        rows.append(["undecided", "", ""])
    ends = search.ends
    overall = _size(ends.ratio, ends.low, ends.high) if ends.verdict in ("slower", "faster") else ends.verdict
    return [[search.workload, overall, *row] for row in rows or [["no regression", "", ""]]]


def _steps(result: Bisection, search: Search) -> list[Culprit]:
    steps = [*result.summary.culprits, *result.summary.fixes]
    return sorted((step for step in steps if step.workload == search.workload), key=lambda s: s.comparison)


def _change(result: Bisection, step: Culprit) -> Change:
    return result.comparisons[step.comparison].summary.comparisons[0]


def _blamed(change: Change) -> str:
    """The types of operator that clearly hold much of the change, with their change of kernel."""
    explanation = change.explanation
    if not explanation or (explanation.total.delta > 0) != (change.ratio > 1) or not explanation.total.delta:
        return ""
    major = [r for r in explanation.types if is_clear(r) and r.delta / explanation.total.delta >= _MAJOR]
    return " and ".join(
        ", ".join(
            [row.type, *(f"{d.baseline} to {d.candidate}" for d in row.differences if d.what == "kernel")]
        )
        for row in major
    )


def _name(result: Bisection, revision: str) -> str:
    return revision if result.summary.package else revision[:10]


def _range(result: Bisection, good: str, bad: str) -> str:
    return f"{_name(result, good)} to {_name(result, bad)}"


def _size(ratio: float, low: float | None = None, high: float | None = None) -> str:
    """Two digits, which is all that the search's own estimates are good for, or what the interval allows."""
    factor = max(ratio, 1 / ratio)
    if factor >= 10:
        return f"{float(f'{factor:.2g}'):,.0f}x {'slower' if ratio > 1 else 'faster'}"
    rough = size_of_change(ratio, None, None, signed=True)[0]
    if rough.endswith("%") and round(abs(ratio - 1), 3) >= 0.1:
        return f"{ratio - 1:+.0%}"
    return min(rough, size_of_change(ratio, low, high, signed=True)[0], key=len)


def _about(ratio: float, low: float | None = None, high: float | None = None) -> str:
    return _size(ratio, low, high).removesuffix(" slower").removesuffix(" faster")
