"""Whether two language models did the same work, and wrote the same text."""

import json
from collections.abc import Iterator, Sequence

from truetick.analysis.compare.outputs import not_compared
from truetick.analysis.generation.replies import SPARE_CORES, busy_cores, mean_lengths, replies_of
from truetick.quantities import counted, joined
from truetick.results.comparison import Difference, OutputCheck, Side, Sides
from truetick.results.document import Finding
from truetick.results.values import Outputs


def compare_texts(baseline: Sequence[Outputs], candidate: Sequence[Outputs]) -> OutputCheck:
    """Each side has one entry a prompt."""
    if not all(outputs.values for outputs in (*baseline, *candidate)):
        return not_compared("the tokens are neither text nor numbers")
    if [each.values["prompt"] for each in baseline] != [each.values["prompt"] for each in candidate]:
        return not_compared("the sides have different prompts")
    places = []
    for old, new in zip(baseline, candidate, strict=True):
        both = zip(_tokens(old), _tokens(new), strict=False)
        places += [number for number, (one, other) in enumerate(both, 1) if one != other][:1]
    if not places:
        return OutputCheck(status="agree", text="Both sides wrote the same tokens.")
    among = f", for {len(places):,} of {counted(len(baseline), 'prompt')}" if baseline[1:] else ""
    text = (
        f"The texts part {'as early as' if places[1:] else 'at'} token {min(places):,}{among}. Any change in "
        "rounding can do that, so it is not an error."
    )
    return OutputCheck(status="differ", text=text, parts_at=min(places))


def _tokens(outputs: Outputs) -> list[str]:
    # The worker's list is text, which travels as JSON itself.
    return list(json.loads(json.loads(bytes(outputs.values["tokens"]))))


def setup_differences(sides: Sides) -> list[Difference]:
    old, new = _facts(sides.baseline), _facts(sides.candidate)
    found = [Difference(name, old[name], new[name]) for name in old if old[name] != new[name]]
    before, after = busy_cores(sides.baseline), busy_cores(sides.candidate)
    if before and after and abs(before - after) > SPARE_CORES * max(1, min(before, after)):
        found.append(Difference("busy cores", f"{before:.1f}", f"{after:.1f}"))
    return [difference for difference in found if difference.baseline and difference.candidate]


def _facts(side: Side) -> dict[str, str | None]:
    setup, (prompt, new) = side.subject.generation, mean_lengths(replies_of(side.processes))
    return {
        "dtype": setup.dtype if setup else None,
        "quantisation": setup.quantisation or (setup.dtype and "none") if setup else None,
        "prompt tokens": f"{prompt:,}" if prompt else None,
        "new tokens": f"{new:,}" if new else None,
    }


def setup_findings(differences: Sequence[Difference]) -> Iterator[Finding]:
    if differences:
        moves = joined([f"{d.what} ({d.baseline} -> {d.candidate})" for d in differences])
        is_dtype = any(difference.what == "dtype" for difference in differences)
        how = "give both the same --option dtype" if is_dtype else "make them alike"
        message = f"The sides differ in {moves}, which may explain a change. If that is not intended, {how}."
        yield Finding("setups-differ", "info", message)
