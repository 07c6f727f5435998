"""Small git repositories for tests."""

import os
import subprocess
import textwrap
from pathlib import Path


class Repo:
    def __init__(self, path):
        self.path = Path(path).absolute()
        self.path.mkdir(exist_ok=True)
        self.git("init", "--initial-branch", "main")

    def git(self, *arguments):
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        settings = ["user.name=Test", "user.email=test@example.com", "protocol.file.allow=always"]
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *map(str, arguments)]
        done = subprocess.run(
            command,
            cwd=self.path,
            env=env | {"GIT_CONFIG_GLOBAL": os.devnull},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(textwrap.dedent(text))

    def commit(self, subject, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")

    def merge(self, branch):
        self.git("merge", "--no-ff", "--message", f"Merge {branch}", branch)
        return self.git("rev-parse", "HEAD")

    def snapshot(self):
        """Of everything in it, git's own files too, but not its virtual environment's bytecode."""
        files = (path for path in self.path.rglob("*") if path.is_file())
        files = (path for path in files if not {".venv", "__pycache__"} <= set(path.parts))
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}
