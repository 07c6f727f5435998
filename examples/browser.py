"""Starts the system's Chromium without a screen or a network. Needs Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_OFFLINE = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    program = shutil.which("chromium")
    if program is None:
        raise SystemExit("This needs Chromium: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", *_OFFLINE])


def open_report(page, path):
    """Returns once its tables and timeline are drawn."""
    page.goto(path.resolve().as_uri())
    page.wait_for_selector("body[data-ready]")
