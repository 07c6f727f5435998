"""The docs' examples run, and their links and finding codes are real."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples_of(page):
    return re.findall(r"^```(sh|python) run\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)], ids=lambda page: page.name)
def test_the_examples_marked_run_do(page, folder):
    shutil.copytree(ROOT / "examples", "examples")
    env = os.environ | {"PATH": os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])}
    for language, code in examples_of(page):
        command = ["bash", "-euo", "pipefail", "-c"] if language == "sh" else [sys.executable, "-c"]
        done = subprocess.run([*command, code], env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_every_finding_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    raised = set(re.findall(r'Finding\(\s*"([a-z\d-]+)"', source))
    documented = set(
        re.findall(r"^\| `([a-z\d-]+)`", (ROOT / "docs/reference/findings.md").read_text(), re.MULTILINE)
    )
    assert len(raised) > 20
    assert raised - documented == set()
