"""Finds which operators of two traces do the same work, across renaming, fusion and splitting."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from truetick.analysis.operators.naming import source_name
from truetick.results.trace import Operator

# Steps that runtimes fold into the operator before them.
_EPILOGUE = {
    *("Add", "Sum", "Mul", "BatchNormalization", "Clip"),
    *("Relu", "LeakyRelu", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh"),
}

#: A side (0 or 1) and an index into its operators.
_Node = tuple[int, int]


@dataclass
class Match:
    """Indices of operators. One side is empty for work that was added or removed."""

    baseline: list[int] = field(default_factory=list)
    candidate: list[int] = field(default_factory=list)


def match_operators(baseline: Sequence[Operator], candidate: Sequence[Operator]) -> list[Match]:
    """Every operator is in exactly one match. The passes go from the surest evidence to the weakest."""
    matcher = _Matcher(baseline, candidate)
    matcher.pair_by(
        lambda operator: (operator.module, operator.type, operator.kernel) if operator.module else object()
    )
    matcher.pair_by(lambda operator: (operator.name, operator.type, tuple(operator.writes[:1])))
    matcher.join_writers_of_shared_tensors()
    matcher.pair_by(lambda operator: source_name(operator.name))
    # Among few landmarks, what looks like one large fusion is a model whose names all changed.
    if matcher.matched_share() >= 0.5:
        matcher.absorb_epilogues()
        matcher.absorb_into_consumers()
    matcher.pair_by_position()
    matcher.absorb_epilogues()
    matcher.absorb_into_consumers()
    return matcher.matches()


class _Matcher:
    def __init__(self, baseline: Sequence[Operator], candidate: Sequence[Operator]) -> None:
        self._sides = (baseline, candidate)
        self._operators = {(s, i): operator for s in (0, 1) for i, operator in enumerate(self._sides[s])}
        #: Nodes that are matched share one list.
        self._groups: dict[_Node, list[_Node]] = {}
        self._readers = self._index(lambda operator: operator.reads)
        self._writers = self._index(lambda operator: operator.writes)

    def pair_by(self, key: Callable[[Operator], Hashable]) -> None:
        found: defaultdict[Hashable, list[_Node]] = defaultdict(list)
        for node in self._unmatched():
            found[key(self._operators[node])].append(node)
        for nodes in found.values():
            if [side for side, _ in nodes] == [0, 1]:
                self._join(nodes)

    def join_writers_of_shared_tensors(self) -> None:
        for (side, tensor), writers in list(self._writers.items()):
            others = self._writers.get((1, tensor), []) if side == 0 else []
            if others and any(node not in self._groups for node in writers + others):
                # Exporters number tensors, so that unrelated ones can share a name.
                shapes = [self._operators[nodes[-1]].output_shapes[:1] for nodes in (writers, others)]
                if shapes[0] == shapes[1] or not tensor.isdigit():
                    self._join(writers + others)

    def pair_by_position(self) -> None:
        """Align what is left by type and shape, with the matches so far as landmarks."""
        if {side for side, _ in self._unmatched()} != {0, 1}:
            return
        tokens: tuple[list[Hashable], list[Hashable]] = ([], [])
        for node, operator in self._operators.items():
            likeness = operator.type.removeprefix("Fused"), str(operator.output_shapes)
            tokens[node[0]].append(id(self._groups[node]) if node in self._groups else likeness)
        for first, second, length in SequenceMatcher(None, *tokens, autojunk=False).get_matching_blocks():
            for offset in range(length):
                if (0, first + offset) not in self._groups:
                    self._join([(0, first + offset), (1, second + offset)])

    def absorb_epilogues(self) -> None:
        """A cheap step that one side lacks joins the operator before it, if that was fused on the other."""
        for node in self._unmatched():
            side, index = node
            operator = self._operators[node]
            if operator.type not in _EPILOGUE:
                continue
            writers = [n for tensor in operator.reads for n in self._writers.get((side, tensor), [])]
            for source in sorted(writers, reverse=True) if operator.reads else [(side, index - 1)]:
                partners = [self._operators[n] for n in self._groups.get(source, []) if n[0] != side]
                if any(self._may_include(partner, self._operators[source], operator) for partner in partners):
                    self._join([source, node])
                    break

    def absorb_into_consumers(self) -> None:
        """A node that one side lacks joins the node that reads it, unless that is unchanged itself."""
        for node in reversed(self._unmatched()):
            tensors = self._operators[node].writes
            readers = sorted(n for tensor in tensors for n in self._readers.get((node[0], tensor), []))
            target = next((r for r in readers if r in self._groups and not self._like_for_like(r)), None)
            if target:
                self._join([target, node])

    def matched_share(self) -> float:
        """On the side where it is larger."""
        counts = Counter(side for side, _ in self._groups)
        return max(counts[side] / max(1, len(self._sides[side])) for side in (0, 1))

    def matches(self) -> list[Match]:
        found: dict[Hashable, Match] = {}
        for node in self._operators:
            match = found.setdefault(id(self._groups[node]) if node in self._groups else node, Match())
            (match.candidate if node[0] else match.baseline).append(node[1])
        return list(found.values())

    @staticmethod
    def _may_include(partner: Operator, source: Operator, step: Operator) -> bool:
        if partner.writes:
            return partner.may_include_epilogue
        renamed = partner.name != source.name or partner.type != source.type
        return renamed and partner.output_shapes == step.output_shapes

    def _like_for_like(self, node: _Node) -> bool:
        operators = [self._operators[member] for member in self._groups[node]]
        return len(operators) == 2 and len({(operator.type, operator.kernel) for operator in operators}) == 1

    def _index(self, tensors: Callable[[Operator], Iterable[str]]) -> dict[tuple[int, str], list[_Node]]:
        index: dict[tuple[int, str], list[_Node]] = {}
        for node, operator in self._operators.items():
            for tensor in tensors(operator):
                index.setdefault((node[0], tensor), []).append(node)
        return index

    def _unmatched(self) -> list[_Node]:
        return [node for node in self._operators if node not in self._groups]

    def _join(self, nodes: list[_Node]) -> None:
        group = sorted({member for node in nodes for member in self._groups.get(node, [node])})
        self._groups.update(dict.fromkeys(group, group))
