"""Says which operators are to blame, or that none is."""

from collections.abc import Sequence

from truetick.analysis.operators.attribution import Attribution, attribute
from truetick.quantities import counted, first_few, joined
from truetick.results.comparison import Change, Difference, Explanation, OperatorChange, Verdict
from truetick.results.document import Finding
from truetick.results.trace import Trace

#: Culprits are named when at most `_MOST_CULPRITS` of them make up this much of the change.
_ENOUGH = 0.6
_MOST_CULPRITS = 3
#: An operator with less of the change than this is no culprit on its own.
_MINOR = 0.1
#: Beside the culprits, smaller operators are named down to this share of the change.
_SLIGHT = 0.01
_MOST_NAMES = 6
_DESCRIPTIONS = {"kernel": "kernel", "provider": "provider", "dtype": "data type"}


def is_clear(change: OperatorChange) -> bool:
    """Its interval excludes zero."""
    return change.low is not None and change.high is not None and (change.low > 0 or change.high < 0)


def explain(change: Change, baseline: Sequence[Trace], candidate: Sequence[Trace]) -> None:
    """Gives `change` its operators and its explanation."""
    found = attribute(baseline, candidate, change.basis == "mean")
    text, spread = _describe(found, change.verdict)
    if change.verdict == ("slower" if found.total.delta > 0 else "faster") and is_clear(found.total):
        text += _by_module(found)
    change.operators = found.operators
    change.explanation = Explanation(
        text=text,
        spread=spread,
        types=found.types,
        modules=found.modules,
        remainder=found.remainder,
        total=found.total,
    )


def _describe(attribution: Attribution, verdict: Verdict) -> tuple[str, bool]:
    total, operators = attribution.total, attribution.operators
    if verdict == "same":
        return "There is no overall change to explain.", False
    if verdict == "undecided":
        return "No operator is named, because no overall change was established.", False
    if (total.delta > 0) != (verdict == "slower") or total.delta == 0:
        return "No operator can be named, because the profiled runs do not show the change.", False
    if total.low is None:
        return "With only one profile of each side, any operator's change may be noise.", False
    if culprits_among([attribution.remainder], total):
        return f"{_share([attribution.remainder], total).capitalize()} is outside the operators.", False
    if nodes := culprits_among(operators, total):
        nodes += [row for row in operators if row not in nodes and _also_moved(row, total)]
        named_types = list(dict.fromkeys(row.type for row in nodes))[: _MOST_CULPRITS + 1]
        nodes = [row for row in nodes if row.type in named_types]
        verb = "accounts" if len(nodes) == 1 else "account"
        return f"{_names(nodes)} {verb} for {_share(nodes, total)}.", False
    if not is_clear(total):
        return (
            "No operator can be named, because the change is too small for the profiled runs to show.",
            False,
        )
    moved = [row for row in operators if row.delta / total.delta > 0]
    largest = max((row.delta / total.delta for row in moved), default=0)
    if largest >= _ENOUGH or len(moved) < 2:
        return "No operator can be named, because operator times vary too much between processes.", False
    text = f"The change is spread over {counted(len(moved), 'operator')}; the largest share is {largest:.0%}."
    if types := culprits_among(attribution.types, total):
        text += f" By type, {_share(types, total)} is in {joined([row.type for row in types])}."
    return text, True


def _by_module(attribution: Attribution) -> str:
    """The innermost module that holds most of the change."""
    total = attribution.total
    holders = [row for row in attribution.modules if is_clear(row) and row.delta / total.delta >= _ENOUGH]
    if not holders:
        return ""
    innermost = max(holders, key=lambda row: row.name.count("."))
    return f" By module, {_share([innermost], total)} is in {innermost.name}."


def culprits_among(rows: Sequence[OperatorChange], total: OperatorChange) -> list[OperatorChange]:
    major = [row for row in rows if is_clear(row) and row.delta / total.delta >= _MINOR]
    named = major[:_MOST_CULPRITS]
    # The first three of five equal operators are no more to blame than the other two.
    stands_out = len(major) <= _MOST_CULPRITS or abs(major[_MOST_CULPRITS].delta) < abs(named[0].delta) / 2
    return named if stands_out and sum(row.delta for row in named) / total.delta >= _ENOUGH else []


def _also_moved(row: OperatorChange, total: OperatorChange) -> bool:
    """Among many operators, some 95% intervals just miss zero by chance. This one must be well clear."""
    if row.low is None or row.high is None:
        return False
    return row.delta / total.delta >= _SLIGHT and row.high - row.low <= abs(row.delta)


def _share(rows: Sequence[OperatorChange], total: OperatorChange) -> str:
    share = sum(row.delta for row in rows) / total.delta
    return "all of the change" if share >= 0.995 else f"{share:.0%} of the change"


def _names(rows: Sequence[OperatorChange]) -> str:
    by_type: dict[str, list[str]] = {}
    for row in rows:
        by_type.setdefault(row.type, []).append(row.module or row.name)
    return joined(
        [
            kind if names == [kind] else f"{kind} ({first_few(names, _MOST_NAMES)})"
            for kind, names in by_type.items()
        ]
    )


def kernel_findings(change: Change) -> list[Finding]:
    """One finding, about the largest clear change that came with another kernel, provider or data type."""
    operators = change.operators if change.verdict in ("slower", "faster") else []
    changed = [row for row in operators if is_clear(row) and _implementation(row)]
    if not changed or abs(changed[0].delta) < _MINOR * abs(operators[0].delta):
        return []
    row = changed[0]
    what = joined(
        [f"{_DESCRIPTIONS[d.what]} from {d.baseline} to {d.candidate}" for d in _implementation(row)]
    )
    more = counted(len(changed) - 1, "other operator")
    others = f" The kernel, provider or data type of {more} changed too." if changed[1:] else ""
    message = (
        f"{row.label} ({row.type}) changed its {what}, which probably explains its new time."
        f"{others} "
        "Check which setting or release made the runtime choose differently."
    )
    return [Finding("kernel-changed", "info", message)]


def _implementation(row: OperatorChange) -> list[Difference]:
    return [difference for difference in row.differences if difference.what in _DESCRIPTIONS]
