"""Says which functions are to blame for a change, or that none is."""

import re
from dataclasses import dataclass, field

from truetick.analysis.functions.attribution import FunctionAttribution
from truetick.analysis.functions.matching import POOL, FunctionKey
from truetick.analysis.functions.times import main_width
from truetick.quantities import format_time, joined
from truetick.results.comparison import Change
from truetick.results.functions import FunctionChange, brief_name

#: Functions are named when at most `_MOST` of them, each with `_MAJOR` of the change, have `_ENOUGH` of it.
_MOST, _MAJOR, _ENOUGH = 3, 0.15, 0.5
#: Sampling itself adds system time, in step with the time that it samples.
_MAJOR_IN_THE_KERNEL = 0.35
#: A side with less than this share of the other's time in a function does not really run it.
_ABSENT = 0.05
_NO_FUNCTION = {
    "system": "system time (the kernel)",
    "waiting": "waiting (sleep, I/O or a lock)",
    "unsampled": "code that could not be sampled",
}


@dataclass(frozen=True)
class Blame:
    text: str
    names: list[str] = field(default_factory=list)
    #: More pairs would hardly change the answer.
    is_settled: bool = False


def blame(found: FunctionAttribution, change: Change) -> Blame:
    summary, total = found.summary, found.summary.total
    if change.verdict not in ("slower", "faster"):
        return Blame(
            "No function is named, because no overall change was established.", [], total.low is not None
        )
    sign = 1 if change.verdict == "slower" else -1
    if total.low is None:
        return Blame("With fewer than three sampled pairs, any function's change may be noise.")
    # Beside unchanged functions that are noisy, the sampled total is a poorer measure than the timed one.
    size = max(sign * total.delta, 0) if total.is_clear else abs(change.ratio - 1) * total.baseline
    if not size:
        return Blame("No function can be named, because the sampled runs do not show the change.", [], True)
    if summary.overlap.is_clear and -sign * summary.overlap.delta >= _ENOUGH * size:
        more = "less" if sign > 0 else "more"
        return Blame(
            f"Most of the change is in no function: {more} of the work ran in parallel.", ["overlap"], True
        )

    def major(row: FunctionChange) -> bool:
        least = _MAJOR_IN_THE_KERNEL if row is summary.system else _MAJOR
        return row.is_clear and sign * row.delta >= least * size

    moved = [key for key, row in found.leaves.items() if major(row)]
    culprits = moved[:_MOST]
    held = sum(sign * found.leaves[key].delta for key in culprits) / size
    # The first three of five equal functions are no more to blame than the other two.
    stands_out = not moved[_MOST:] or 2 * abs(found.leaves[moved[_MOST]].delta) < abs(
        found.leaves[moved[0]].delta
    )
    if held >= _ENOUGH and stands_out:
        # A larger row that is still in doubt could yet turn out to be the cause.
        leader = next(key for key, row in found.leaves.items() if sign * row.delta > 0)
        by_site: dict[FunctionKey | None, list[FunctionKey]] = {}
        for key in culprits:
            by_site.setdefault(found.site_of.get(key), []).append(key)
        text = " ".join(_sentence(found, site, keys) for site, keys in by_site.items())
        rival = _rival(found, found.site_of.get(culprits[0]), found.leaves[culprits[0]])
        is_whole = held >= 0.7 and (rival is None or found.leaves[rival].is_clear)
        return Blame(text, [key.name for key in culprits], leader == culprits[0] and is_whole)
    sites = [(site, row) for site, row in found.sites.items() if site and major(row)]
    if sites and sign * sites[0][1].delta >= _ENOUGH * size and len(found.sites.keys() - {None}) > 1:
        site, row = sites[0]
        text = f"{_place(site)}: {_amount(row)} a run, with no single function in it to blame."
        return Blame(text, [site.name])
    if total.is_clear:
        return Blame("No function stands out: the change is spread over many, or their times vary too much.")
    return Blame("No function can be named, because the sampled runs did not show the change clearly.")


def _sentence(found: FunctionAttribution, site: FunctionKey | None, keys: list[FunctionKey]) -> str:
    rows = [found.leaves[key] for key in keys]
    rival = _rival(found, site, rows[0])
    replaced = rival if rival and found.leaves[rival].is_clear else None
    if keys == [site]:
        text = f"{_place(keys[0])}: {_amount(rows[0])} a run, in its own code"
    elif site and (rows[0].within or keys[1:]):
        # The site's own figure is net of what was replaced, and matches its row among the operators.
        whole = found.sites[site] if site.kind == "operator" or replaced else None
        parts = [
            ("its own code" if key == site else _described(key, row))
            + (f" ({_amount(row)})" if keys[1:] or whole else "")
            for key, row in zip(keys, rows, strict=True)
        ]
        amount = _signed(whole.delta if whole else sum(row.delta for row in rows))
        text = f"{_place(site)}: {amount} a run, in {joined(parts)}"
    else:
        parts = [
            f"{_amount(row)} a run in {_described(key, row)}" for key, row in zip(keys, rows, strict=True)
        ]
        text = f"The change is {joined(parts)}"
    if replaced:
        other = found.leaves[replaced]
        verb = "replaces" if other.delta < 0 else "is replaced by"
        which = "of which the first" if keys[1:] else "which"
        text += f", {which} {verb} {_described(replaced, other)} ({_amount(other)})"
    elif site and site.kind == "operator" and "instead of" not in text:
        text += _other_width(found, site)
    return f"{text}."


def _other_width(found: FunctionAttribution, site: FunctionKey) -> str:
    """Says that an operator lost or gained a vector path, whichever routines that was in."""
    # A fused operator has another name than its parts.
    renamed = [key for key, row in found.sites.items() if key and not (row.baseline and row.candidate)]
    names = {key.name for key in (site, *(renamed if site in renamed else ()))}
    before, after = (main_width(side, names) for side in found.samples)
    return f". Its main code was {before}, and is now {after}" if before and after and before != after else ""


def _rival(found: FunctionAttribution, site: FunctionKey | None, row: FunctionChange) -> FunctionKey | None:
    """Where only one side runs `row`, the main function that only the other runs in the same place."""
    rivals = [
        (key, other)
        for key, other in found.leaves.items()
        if other.kind and key.name != POOL and other.delta * row.delta < 0 and _is_one_sided(other)
        if found.site_of.get(key) == site
    ]
    if not (row.kind and _is_one_sided(row) and rivals):
        return None
    # It must have been a real part of that place.
    whole = found.sites[site]
    is_real = abs(rivals[0][1].delta) >= _MAJOR * (whole.baseline if row.delta > 0 else whole.candidate)
    return rivals[0][0] if is_real else None


def _is_one_sided(row: FunctionChange) -> bool:
    return min(row.baseline, row.candidate) < _ABSENT * max(row.baseline, row.candidate)


def _described(key: FunctionKey, row: FunctionChange) -> str:
    if key.kind in _NO_FUNCTION:
        return _NO_FUNCTION[key.kind]
    before, after = row.baseline_executes, row.candidate_executes
    if re.fullmatch(r"0x\w+-0x\w+", key.name):
        is_new = _is_one_sided(row) and row.delta > 0
        width = (
            f"{after or before} " if (after or before) and not (before and after and before != after) else ""
        )
        text = (
            f"{'a new' if is_new else 'the'} {width}routine of {key.module} at {key.name.partition('-')[0]}"
        )
    elif key.kind == "python" or key.name == POOL:
        text = _place(key) if key.kind == "python" else f"unnamed code of {key.module}"
    else:
        is_vector = _is_one_sided(row) and (after or before) not in (None, "scalar")
        text = f"{key.module}'s {f'{after or before} ' * is_vector}{brief_name(key.name)}"
    return f"{text}, now {after} code instead of {before}" if before and after and before != after else text


def _place(key: FunctionKey) -> str:
    return f"{key.name} ({key.module})" if key.module else key.name


def _amount(row: FunctionChange) -> str:
    return _signed(row.delta)


def _signed(ns: float) -> str:
    return ("+" if ns > 0 else "-") + format_time(abs(ns), digits=2)
