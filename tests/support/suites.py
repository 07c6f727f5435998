"""Writes a truetick.toml and a history in the current folder."""

import json
import subprocess
from pathlib import Path


def write_suite(*entries, **defaults):
    def table(heading, values):
        return "".join([f"{heading}\n", *(f"{key} = {json.dumps(value)}\n" for key, value in values.items())])

    tables = [table("[defaults]", defaults), *(table("[[entry]]", entry) for entry in entries)]
    Path("truetick.toml").write_text("\n".join(tables))


def git(*arguments):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.run(
        ["git", *who, *arguments], check=True, capture_output=True, text=True
    ).stdout.strip()


def commit(branch=None):
    """Commits everything: on main, or on a new `branch`."""
    if not Path(".git").exists():
        git("init", "--initial-branch=main")
    if branch:
        git("checkout", "-b", branch)
    git("add", "--all")
    git("commit", "--allow-empty", "-m", "A change")
