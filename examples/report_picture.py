"""Makes the README's picture: the demo's report, down to its waterfall. Use a quiet machine.

python examples/report_picture.py docs/report.png [SAVED_RESULT]
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

from browser import chromium, open_report
from PIL import Image

import truetick

DEMO = "compare lrn_cnn.onnx --vary onnxruntime==1.20.1,1.21.0 --threads 1 --html report.html"
WIDTH, SHARPNESS, MARGIN = 940, 2, 12


def measure(folder):
    for arguments in (
        [Path(__file__).resolve().with_name("models.py"), "lrn_cnn.onnx"],
        ["-m", "truetick", *DEMO.split()],
    ):
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True)


def photograph(report):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": WIDTH, "height": 600}, device_scale_factor=SHARPNESS)
        open_report(page, report)
        last = page.locator("main > figure", has_text="Where the change is").first.bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + MARGIN}
        return Image.open(io.BytesIO(page.screenshot(clip=clip, full_page=True)))


def main(picture, saved=None):
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.html")
        if saved:
            truetick.load(saved).save(report)
        else:
            measure(folder)
        photograph(report).convert("RGB").quantize(
            128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE
        ).save(picture, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
