"""Has matplotlib draw SVG that takes its colours from the page, and so suits light and dark alike."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Stand-ins. Each becomes the style sheet's variable of the same name.
_NAMES = ("ink", "faint", "rule", "paper", "old", "new", "bad", "good", "band")
_VARIABLES = {f"#0a0b0{number}": name for number, name in enumerate(_NAMES)}
INK, FAINT, RULE, PAPER, OLD, NEW, BAD, GOOD, BAND = _VARIABLES
_STAND_IN = re.compile("|".join(_VARIABLES))
_FONT = re.compile(r"font-family: [^;]*;?|(?<=px) '[^;]*")
_POINTS_IN_AN_INCH = 72
#: In points. Two fit side by side on a desk, and one is still legible on a phone.
WIDTH, HEIGHT = 400, 230
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "truetick",
    "text.parse_math": False,
    "font.size": 12,
    "text.color": INK,
    "figure.facecolor": "none",
    "axes.facecolor": "none",
    "axes.edgecolor": FAINT,
    "axes.labelcolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.unicode_minus": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": RULE,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "ytick.major.size": 0,
    "lines.scale_dashes": False,
}


class Drawing(NamedTuple):
    svg: str
    #: The class of each swatch, and what it stands for.
    legend: Sequence[tuple[str, str]]
    caption: str = ""


def svg_of(draw: Callable[[Axes], None], left: float = 58, bottom: float = 42) -> str:
    """`left` and `bottom` are the room for labels. A user's own matplotlib settings are left alone."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with fonts that matplotlib need not have.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(WIDTH / _POINTS_IN_AN_INCH, HEIGHT / _POINTS_IN_AN_INCH))
        figure.subplots_adjust(left / WIDTH, bottom / HEIGHT, 1 - 16 / WIDTH, 1 - 8 / HEIGHT)
        draw(figure.add_subplot())
        drawing = io.BytesIO()
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return _for_a_page(ElementTree.fromstring(drawing.getvalue()))


def _for_a_page(root: ElementTree.Element) -> str:
    """Nothing in it may bear on another chart: no style sheet, id or reference."""
    shapes = {f"#{element.get('id')}": element for element in root.iter() if element.get("id")}
    for element in list(root.iter()):
        element.tag = element.tag.rpartition("}")[2]
        element.tail, element.text = None, element.text if element.tag == "text" else None
    for element in root.iter():
        element[:] = [child for child in element if child.tag != "defs"]
        element.attrib.pop("id", None)
        element.attrib.pop("clip-path", None)
        if element.tag == "use":
            shape = shapes[element.attrib.pop("{http://www.w3.org/1999/xlink}href")]
            x, y = (float(element.attrib.pop(axis)) for axis in "xy")
            element.tag = "path"
            element.attrib |= {"d": shape.attrib["d"], "transform": f"translate({x:.1f} {y:.1f})"}
        if outline := element.get("d"):
            element.set("d", " ".join(re.sub(r"(?<=\.\d)\d+", "", outline).split()))
        if style := element.get("style"):
            element.set("style", _STAND_IN.sub(lambda m: f"var(--{_VARIABLES[m[0]]})", _FONT.sub("", style)))
    root.attrib = {"viewBox": root.attrib["viewBox"], "aria-hidden": "true"}
    return ElementTree.tostring(root, encoding="unicode")
