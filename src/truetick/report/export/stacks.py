"""Sampled stacks for other viewers: speedscope's format, and the collapsed lines of flamegraph.pl."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from truetick.analysis.functions.matching import FunctionKey, match_frames
from truetick.analysis.functions.times import KeyPath, StackTimes
from truetick.errors import UsageError
from truetick.report.parts import sides_of
from truetick.report.render.text import printable
from truetick.results.document import Document
from truetick.results.profile import Profile


def as_speedscope(result: Document) -> str:
    frames: dict[FunctionKey, int] = {}
    profiles = [
        {
            "type": "sampled",
            "name": printable(label),
            "unit": "nanoseconds",
            "startValue": 0,
            "endValue": sum(stacks.values()),
            "samples": [[frames.setdefault(key, len(frames)) for key in path] for path in stacks],
            "weights": list(stacks.values()),
        }
        for label, stacks in _sampled(result)
    ]
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": f"truetick {result.truetick}",
        "shared": {"frames": [{"name": _label(key)} for key in frames]},
        "profiles": profiles,
    }
    return msgspec.json.encode(document).decode() + "\n"


def as_collapsed(result: Document) -> str:
    """Each line ends with its ns a run. Of several sides, each is the root of its own stacks."""
    lines: Counter[str] = Counter()
    for label, stacks in _sampled(result):
        for path, time in stacks.items():
            names = [*([] if isinstance(result, Profile) else [printable(label)]), *map(_label, path)]
            lines[";".join(name.replace(";", ",") for name in names)] += round(time)
    return "".join(f"{stack} {time}\n" for stack, time in sorted(lines.items()) if time)


def _label(key: FunctionKey) -> str:
    return printable(f"{key.name} ({key.module})" if key.module else key.name)


def _sampled(result: Document) -> Iterator[tuple[str, dict[KeyPath, float]]]:
    found = [(label, side.samples) for label, side in sides_of(result) if side.samples]
    if not found:
        raise UsageError(
            "The result has no sampled functions, so no stacks to write. Measure with --functions."
        )
    # Sides come in twos, and their functions are given the same names so that a viewer can match them.
    twos = zip(found[0::2], found[1::2], strict=False)
    keys = [side for (_, old), (_, new) in twos for side in match_frames(old, new)]
    for number, (label, samples) in enumerate(found):
        stacks = StackTimes(samples, keys[number] if number < len(keys) else None).stacks
        yield label, {path: float(stacks[path].mean()) for path in sorted(stacks)}
