"""The size of a report of 100,000 events, and how long Chromium takes to open it.

python benchmarks/reports.py [--quick]

Needs Playwright and Chromium. The peer is pandas' table, with no chart, of only the first 5,000 events,
as all of them take it over half a minute to open.
"""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy
import pandas

import truetick
from table import print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
from browser import chromium

MOST_BYTES, MOST_SECONDS = 5_000_000, 2
PEER_EVENTS = 5_000
TYPES = ["Conv", "MatMul", "Add", "Relu", "Softmax", "LayerNormalization", "Reshape", "Transpose"]
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def events_of(count, operators, runs):
    """As a Chrome trace has them, with seeded times in whole ns."""
    rng, position, events = random.Random(0), 0, []
    for run in range(runs):
        began = position
        for number in range(count // runs):
            place, length = number % operators, int(rng.lognormvariate(10, 1))
            name = f"/encoder/layer.{place // len(TYPES)}/{TYPES[place % len(TYPES)]}"
            position += rng.randrange(1, 2000)
            events.append({"name": name, "cat": "cpu_op", "ts": position / 1000, "dur": length / 1000})
            position += length
        position += 1000
        step = {"name": f"ProfilerStep#{run}", "cat": "user_annotation"}
        events.append(step | {"ts": began / 1000, "dur": (position - began) / 1000})
    return pandas.DataFrame(events).assign(ph="X", pid=1, tid=1)


def seconds_to_open(browser, path, ready, repeats):
    """From the request until a frame has been painted with everything in it, in a fresh tab."""
    times = []
    for _ in range(repeats):
        with browser.new_context() as context:
            page = context.new_page()
            began = time.perf_counter()
            page.goto(path.as_uri(), timeout=120_000)
            page.wait_for_selector(ready, state="attached")
            page.evaluate(PAINTED)
            times.append(time.perf_counter() - began)
    return median(times)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true", help="open each once")
    repeats, count = 1 if parser.parse_args().quick else 3, 100_000
    rows, within = [], True
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        source, report, plain = (Path(folder, name) for name in ("source", "report.html", "plain.html"))
        cases = {
            "500 runs of 200 operators": events_of(count, 200, 500),
            "one run, every operator different": events_of(count, count, 1),
            "samples of a measurement": pandas.Series(numpy.random.default_rng(0).lognormal(0, 0.2, count)),
        }
        plain.write_text("<p>Nothing")
        # The first of these also takes what is left of the browser's own start.
        empty = seconds_to_open(browser, plain, "p", 3)
        next(iter(cases.values()))[["name", "ts", "dur"]][:PEER_EVENTS].to_html(plain)
        peer_size, peer_opening = plain.stat().st_size, seconds_to_open(browser, plain, "table", 1)
        for name, data in cases.items():
            data.to_json(source, orient="records")
            result = truetick.load(source, unit="ms" if data.ndim == 1 else None)
            began = time.perf_counter()
            result.save(report)
            writing, size = time.perf_counter() - began, report.stat().st_size
            opening = seconds_to_open(browser, report, "body[data-ready]", repeats)
            within &= size < MOST_BYTES and opening < MOST_SECONDS
            figures = f"{size:,}", f"{writing:.2f}", f"{opening:.2f}", f"{opening / peer_opening:.2f}x"
            rows.append([name, f"{count:,}", *figures])
    rows.append(["pandas' `to_html`", f"{PEER_EVENTS:,}", f"{peer_size:,}", "", f"{peer_opening:.2f}", "1x"])
    rows.append(["an empty page", "", "", "", f"{empty:.2f}", f"{empty / peer_opening:.2f}x"])
    print_table(["page", "events", "bytes", "s to write", "s to open", "against pandas"], rows)
    print(f"All under {MOST_BYTES:,} bytes and {MOST_SECONDS} s: {'yes' if within else 'NO'}")


if __name__ == "__main__":
    main()
