"""Sorts operators into families, which is all that two runtimes' operators have in common."""

import functools
import re
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from truetick.analysis.operators.accounting import used_runs
from truetick.analysis.operators.run_account import account_for
from truetick.results.trace import Operator, Trace

OUTSIDE, OTHER = "outside operators", "other"

#: The first that matches wins, so a fused kernel goes to the family of its heaviest step. A pattern must
#: match whole words of a type, which is in lower case with a space between words.
_FAMILIES = {
    OUTSIDE: r"vm bookkeeping|delegate call",
    "convolution": r"\w*conv(olution|\dd|\d)?",
    "attention": r"attention|sdpa",
    "matrix product": (
        r"q?mat ?mul|[iq]?gemm|fully connected|linear$(?<!quantize linear)|dense|(b?add)?b?mm|einsum|"
        r"matrix multiply"
    ),
    "recurrent": r"lstm|gru|rnn",
    "normalisation": r"\w*norm(alization)?|normalize|lrn|mvn|\w*softmax|soft max",
    "pooling and reduction": r"\w*pool(ing)?(\dd)?|reduce|mean|(cum ?)?sum|arg ?(max|min)|amax|top ?k",
    "lookup": r"gather|embedding|scatter|index",
    "resampling": r"resize|upsample|interpolate|grid sampler?",
    "elementwise": (
        r"add|sub(tract)?|mul(tiply)?|div(ide)?|pow(er)?|r?sqrt|exp|log|neg(ative)?|abs|erf|sin|cos|floor|"
        r"\w*elu\d?|sigmoid|logistic|tanh|\w*swish|silu|mish|clip|clamp|where|"
        r"max(imum)?(?! suppression)|min(imum)?|equal|less|greater|eltwise|elementwise|subgraph"
    ),
    "layout and copies": (
        r"transpose|permute|reorder|reshape|flatten|view|(un)?squeeze|expand|broadcast|concat(enat\w+)?|cat|"
        r"split|slice|pad|tile|copy|clone|contiguous|memcpy|cast|convert|to|(de)?quantize|empty|fill|strided"
    ),
}


@functools.cache
def family_of(operator_type: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+", " ", operator_type.partition(" (")[0]).lower()
    matches = (name for name, pattern in _FAMILIES.items() if re.search(rf"\b(?:{pattern})\b", words))
    return next(matches, OTHER)


def by_family(trace: Trace) -> Trace:
    """The same runs, with one operator a family."""
    families = [OUTSIDE if op.wrapper else family_of(op.type) for op in trace.operators]
    names = [name for name in dict.fromkeys(families) if name != OUTSIDE]
    places = {index: names.index(name) for index, name in enumerate(families) if name != OUTSIDE}
    runs = [
        replace(
            run, events=[replace(e, operator=places[e.operator]) for e in run.events if e.operator in places]
        )
        for run in trace.runs
    ]
    return replace(trace, operators=[Operator(name=name, type=name) for name in names], runs=runs)


def family_shares(traces: Sequence[Trace]) -> dict[str, float]:
    """Of a typical profiled run, largest first. They sum to 1, or there are none."""
    rows = []
    for trace in map(by_family, traces):
        for run in used_runs(trace):
            account = account_for([run], len(trace.operators))
            times = {op.name: time for op, time in zip(trace.operators, account.own, strict=True)}
            rows.append(times | {OUTSIDE: account.unattributed})
    # Medians, so that a stall in one run is not charged to the family that it hit.
    typical = {name: float(np.median([row.get(name, 0) for row in rows])) for name in set().union(*rows)}
    total = sum(typical.values())
    ordered = sorted(typical.items(), key=lambda item: (-item[1], item[0]))
    return {name: time / total for name, time in ordered if time > 0}
