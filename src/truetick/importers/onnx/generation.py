"""Makes requests of the steps in a language model's profile, which has one run for each step."""

from collections.abc import Sequence

from msgspec.structs import replace

from truetick.importers.common.assembly import LooseRun, assemble_runs
from truetick.results.clock import Clock
from truetick.results.metrics import Phase
from truetick.results.trace import Operator, Trace

#: Its first input is batch x tokens x width, and it keeps the tokens that came before.
CACHED_ATTENTION = "GroupQueryAttention"


def as_requests(
    clock: Clock,
    steps: Sequence[LooseRun],
    tokens: dict[int, int],
    operators: Sequence[Operator],
    reshaped: dict[int, Operator],
) -> Trace | None:
    """None unless a prompt is followed by single tokens.

    `tokens` has the length of the input of each attention, by its start. `operators` have the shapes of
    the first step, and `reshaped` the first other shapes that each one had.
    """
    lengths = [next((tokens[e.start] for e in step.events if e.start in tokens), 0) for step in steps]
    if not all(lengths) or 1 not in lengths or lengths[0] == 1:
        return None
    requests: list[LooseRun] = []
    for step, length, before in zip(steps, lengths, [1, *lengths], strict=False):
        for event in step.events:
            event.key = "prefill" if length > 1 else "decode", event.key
        if length > 1 and before == 1:
            requests.append(step)
        else:
            requests[-1].events.extend(step.events)
            requests[-1] = requests[-1]._replace(end=step.end)

    def describe(key: tuple[Phase, int]) -> Operator:
        phase, index = key
        operator = reshaped.get(index, operators[index]) if phase == "decode" else operators[index]
        # Where the first prompt came in several parts, neither set of shapes is sure to be the phase's.
        shapes: dict[str, list[list[int]]] = (
            {} if lengths[1] == 1 else {"input_shapes": [], "output_shapes": []}
        )
        name = f"{phase}/{operator.name.lstrip('/')}"
        return replace(operator, name=name, phase=phase, dtypes=[], work=None, **shapes)

    return assemble_runs(clock, requests, describe)
