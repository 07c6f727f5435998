"""Finds the runs in what TFLite Micro's Log prints, which marks none."""

_SHORTEST_REPEAT = 3
_MOST_ALIKE = 5
#: No model is made of blocks that each end in one of these.
_LAST_OPERATORS = {"SOFTMAX", "ARG_MAX", "DEQUANTIZE"}


def run_length(tags: tuple[str, ...], gaps: list[int]) -> int:
    """Runs show as a repeat of the same operators, best with other lines between, at `gaps`."""
    marked = [gap for gap in gaps if 0 < gap < len(tags)][:1]
    if marked and tags[marked[0] :] == tags[: -marked[0]]:
        return marked[0]
    length = _period(tags)
    ends_once = tags[length - 1] not in tags[: length - 1]
    varied = len(set(tags[:length])) >= _SHORTEST_REPEAT
    like_a_model = varied and (ends_once or 2 * length <= len(tags))
    like_a_model |= length > 1 and ends_once and tags[length - 1] in _LAST_OPERATORS
    return length if like_a_model and len(tags) - length >= min(length, _SHORTEST_REPEAT) else len(tags)


def doubts_of_one_run(tags: tuple[str, ...], gaps: list[int]) -> list[str]:
    """Notes for rows that were taken as a single run."""
    length = _period(tags)
    if 2 * length <= len(tags) and (length > 1 or len(tags) > _MOST_ALIKE):
        sign = "The operators repeat with nothing between them"
    elif any(0 < gap < len(tags) for gap in gaps):
        sign = "Other lines come between the operators"
    else:
        return []
    return [
        f"{sign}, and all {len(tags):,} are taken as one run. If they are several, the total is too high: "
        "print a line between runs of one model, or use LogCsv."
    ]


def _period(tags: tuple[str, ...]) -> int:
    """The shortest shift under which the sequence matches itself (Knuth, Morris and Pratt)."""
    borders = [0] * len(tags)
    for index in range(1, len(tags)):
        length = borders[index - 1]
        while length and tags[index] != tags[length]:
            length = borders[length - 1]
        borders[index] = length + (tags[index] == tags[length])
    return len(tags) - borders[-1]
