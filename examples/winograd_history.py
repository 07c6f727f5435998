"""Makes a git history in which one commit slows a network down: `python examples/winograd_history.py DIR`.

It retells a regression in TVM, where a Winograd convolution became preferred on a CPU that it did not suit.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

COMMITS = 60
CULPRIT = 38
SUBJECT = "Prefer Winograd for 3x3 convolutions"

BENCH = """\
import numpy as np

from engine import conv, pool, relu

random = np.random.default_rng(0)
image, first, second, third = (
    random.standard_normal(shape, np.float32) / 4
    for shape in [(3, 64, 64), (16, 3, 5, 5), (16, 16, 3, 3), (32, 16, 1, 1)]
)


def run():
    x = relu("relu1", conv("conv1", image, first))
    x = pool("pool", relu("relu2", conv("conv2", x, second)))
    return conv("conv3", x, third).mean(axis=(1, 2))
"""
#: The other commits add these, one by one, and document them.
ACTIVATIONS = {
    **{name: f"np.{name}(x)" for name in ("abs", "ceil", "cos", "exp", "floor", "log", "negative", "round")},
    **{name: f"np.{name}(x)" for name in ("sign", "sin", "sqrt", "square", "tan", "tanh", "reciprocal")},
    **{name: f"np.{name}(x, axis=-1)" for name in ("argmax", "argmin", "cumsum", "mean", "prod", "sum")},
    "sigmoid": "1 / (1 + np.exp(-x))",
    "softplus": "np.log1p(np.exp(x))",
    "softsign": "x / (1 + np.abs(x))",
    "swish": "x / (1 + np.exp(-x))",
    "relu6": "np.clip(x, 0, 6)",
    "leaky_relu": "np.maximum(x, 0.01 * x)",
    "hard_sigmoid": "np.clip(x / 6 + 0.5, 0, 1)",
    "flatten": "x.reshape(-1)",
}


def changes():
    """The subject of each commit after the first, its file, and the text to append to that."""
    for name, expression in ACTIVATIONS.items():
        yield f"Add {name}", "engine/extras.py", f"\n\ndef {name}(x):\n    return {expression}\n"
        yield f"Document {name}", "README.md", f"- `{name}(x)` is `{expression}`\n"


def make_history(folder):
    """Returns the commit that is to blame."""
    folder = Path(folder)
    (folder / "engine").mkdir(parents=True)
    # Neither a hook's repository nor the user's signing and hooks have a part in this.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull}

    def git(*arguments):
        command = ["git", "-c", "user.name=Example", "-c", "user.email=example@example.com", *arguments]
        return subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True, text=True).stdout

    def commit(subject):
        git("add", "--all")
        git("commit", "--message", subject)

    git("init", "--initial-branch", "main")
    engine = Path(__file__).with_name("winograd_engine.py").read_text()
    (folder / "engine/__init__.py").write_text(engine)
    (folder / "engine/extras.py").write_text("import numpy as np\n")
    (folder / "README.md").write_text("# A small inference engine\n\n")
    (folder / "bench.py").write_text(BENCH)
    commit("Add the engine and its benchmark")
    git("tag", "v1.0")
    harmless = changes()
    for number in range(2, COMMITS + 1):
        if number == CULPRIT:
            (folder / "engine/__init__.py").write_text(engine.replace('"winograd": 5', '"winograd": 15'))
            commit(SUBJECT)
            continue
        subject, name, text = next(harmless)
        with (folder / name).open("a") as file:
            file.write(text)
        commit(subject)
    return git("rev-parse", f"main~{COMMITS - CULPRIT}").strip()


if __name__ == "__main__":
    if len(sys.argv) != 2 or (Path(sys.argv[1]).exists() and any(Path(sys.argv[1]).glob("*"))):
        sys.exit("Give one argument: a folder that is empty or does not exist yet.")
    make_history(sys.argv[1])
    print(f"Made {COMMITS} commits. To find the one that made it slower:\n")
    print(
        f"  truetick bisect bench.py:run --repo {shlex.quote(sys.argv[1])} --good v1.0 --bad main --threads 1"
    )
