"""A flame graph's boxes, in the form that the page's template draws."""

from collections.abc import Sequence

from truetick.quantities import format_time
from truetick.report.charts import FlameGraph
from truetick.results.functions import FlameBox

_LOOKS = {
    "python": ("hue0", "Python"),
    "native": ("hue1", "native"),
    "operator": ("hue2", "operator"),
    "process": ("hue5", "process"),
}
_NO_FUNCTION = "hue6", "in no function"
_CHANGES = [("grew", "slower"), ("shrank", "faster"), ("hue6", "the same, or within noise")]


def flame(chart: FlameGraph) -> dict[str, object]:
    legend = dict[tuple[str, str], None]()
    whole = sum(box.width for box in chart.boxes)

    def drawn(boxes: Sequence[FlameBox], room: float) -> list[dict[str, object]]:
        return [
            {"share": box.width / room, "children": drawn(box.children, box.width), **look(box)}
            for box in boxes
        ]

    def look(box: FlameBox) -> dict[str, object]:
        row, name = box.times, f"{box.name} ({box.module})" if box.module else box.name
        if not chart.is_differential:
            kind = _LOOKS.get(box.kind, _NO_FUNCTION)
            legend[kind] = None
            about = f"{name}: {format_time(row.candidate)} a run, {box.width / whole:.1%}"
            return {"name": name, "about": about, "look": kind[0], "part": 0}
        about = f"{name}: {format_time(row.baseline)} -> {format_time(row.candidate)} a run"
        if row.low is not None and row.high is not None:
            about += f" (95% interval of the change: {_signed(row.low)} to {_signed(row.high)})"
        part = min(1, abs(row.delta) / box.width) if row.is_clear else 0
        return {"name": name, "about": about, "look": "grew" if row.delta > 0 else "shrank", "part": part}

    boxes = drawn(chart.boxes, whole)
    if not chart.is_differential:
        caption = "A box is as wide as its time, and what it calls is below it."
        return {"title": "Flame graph", "boxes": boxes, "legend": list(legend), "caption": caption}
    caption = (
        "A box has room for the longer of the two sides, so code that no longer runs is there too. Its "
        "coloured part is the change, where that is beyond noise, and what it calls is below it."
    )
    return {"title": "Flame graph of the change", "boxes": boxes, "legend": _CHANGES, "caption": caption}


def _signed(time: float) -> str:
    return ("-" if time < 0 else "+") + format_time(abs(time), digits=2)
