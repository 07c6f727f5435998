"""truetick on llama.cpp: its speeds beside llama-bench's, its loop's cost, and a planted 5% in decode.

python benchmarks/language_models.py [MODEL.gguf] [--rounds 8] [--trials 10] [--only rates|loop|planted]

It takes about 10 minutes, and needs micromamba and the gguf package. With no model it writes a random one.
`--rounds 4 --trials 3` takes about half as long.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from statistics import median

from truetick.worker.runtimes.language.base import LanguageModel, TokenCounts
from truetick.worker.runtimes.language.llama_cpp import LlamaCpp

PROMPT, NEW, PLANTED, SECONDS = 64, 32, 0.05, 60


def spec(new_tokens, source="", **option):
    generation = {"texts": [], "prompt_tokens": 16, "new_tokens": new_tokens}
    settings = {"device": "cpu", "threads": 1, "cpus": [], "depth": 0, "option": option}
    return {"source": source, "generation": generation, **settings}


def llama_bench(prefix, model, *flags):
    command = [prefix / "bin/llama-bench", "-m", model, "-t", 1, "-fa", 1, "-r", 3, "-o", "json", *flags]
    env = os.environ | {"MKL_NUM_THREADS": "1"}
    # Linux shares a busy CPU between sessions, and truetick's worker has its own.
    ran = subprocess.run(
        list(map(str, command)), capture_output=True, check=True, env=env, start_new_session=True
    )
    return json.loads(ran.stdout)[0]["avg_ts"]


def speeds(prefix, model, rounds):
    """For each phase, truetick's and llama-bench's tokens a second in each round."""
    import truetick

    def ours():
        option = {"library": str(prefix), "flash_attn_type": "on"}
        # The first token is the prefill's, so one more makes as many decodes as llama-bench does.
        result = truetick.bench(
            model, threads=1, option=option, prompt_tokens=PROMPT, new_tokens=NEW + 1, runs=3
        )
        return {metric.name: metric.value for metric in result.summary.metrics}

    def theirs():
        return {
            "prefill": llama_bench(prefix, model, "-p", PROMPT, "-n", 0),
            "decode": llama_bench(prefix, model, "-p", 0, "-n", NEW, "-d", PROMPT),
        }

    taken = [{tool: tool() for tool in (ours, theirs)[:: 1 if n % 2 else -1]} for n in range(rounds)]
    return {phase: [(r[ours][phase], r[theirs][phase]) for r in taken] for phase in ("prefill", "decode")}


def rates(prefix, model, rounds):
    # Not at the top, since every worker of `planted` imports this file.
    import numpy as np
    from scipy import stats

    for phase, pairs in speeds(prefix, model, rounds).items():
        ours, theirs = np.array(pairs).T
        logs = np.log(ours / theirs)
        low, high = np.expm1(stats.ttest_1samp(logs, 0).confidence_interval())
        difference = f"{np.expm1(logs.mean()):+.1%}", f"{low:+.1%} to {high:+.1%}"
        yield phase, f"{median(ours):,.1f}", f"{median(theirs):,.1f}", *difference


class _Idle(LanguageModel):
    def generate(self, prompt, emit):
        for token in range(self.new_tokens):
            emit(token)
        return TokenCounts(0)


def loop(prefix, tiny, rounds):
    idle, times = _Idle(spec(100_000)), []
    for _ in range(rounds):
        start = time.perf_counter()
        idle.request([])
        times.append((time.perf_counter() - start) / idle.new_tokens)
    yield "the shared loop, around no work", f"{1e6 * median(times):.2f}"
    extra = median(1 / ours - 1 / theirs for ours, theirs in speeds(prefix, tiny, rounds)["decode"])
    yield "with llama.cpp's adapter and sampling, over llama-bench on a tiny model", f"{1e6 * extra:.1f}"


@cache
def _engine(model, library):
    engine = LlamaCpp(spec(1, model, library=library))
    engine.load()
    return engine


def generate(model, library, planted):
    """The workload: real steps of llama.cpp, in which each decode computes for that share longer."""
    engine = _engine(model, library)
    (token,) = engine.request(engine.prompts[0])["tokens"]
    yield token
    for _ in range(16):
        start = time.thread_time()
        engine.fill([token])
        end = start + (time.thread_time() - start) * (1 + planted)
        while time.thread_time() < end:
            pass
        yield token


def planted(prefix, model, trials):
    import truetick

    found, blamed, seconds = 0, 0, []
    for _ in range(trials):
        start = time.monotonic()
        result = truetick.compare(
            f"{__file__}:generate",
            stream=True,
            threads=1,
            prompt_tokens=16,
            arg={"model": model, "library": str(prefix)},
            vary={"arg.planted": [0.0, PLANTED]},
            metric="decode",
            max_time=SECONDS - 5,
        )
        seconds.append(time.monotonic() - start)
        verdicts = {metric.name: metric.verdict for metric in result.summary.comparisons[0].metrics}
        found += verdicts["decode"] == "worse" and seconds[-1] <= SECONDS
        blamed += verdicts["prefill"] in ("worse", "better")
    yield f"{found} of {trials}", f"{blamed} of {trials}", f"{median(seconds):.0f}", f"{max(seconds):.0f}"


def main():
    from table import print_table
    from truetick.builds.conda import conda_prefix

    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    from tiny_llm import write_gguf

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--build", default="8224", help="conda-forge's build of llama.cpp")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--only", choices=["rates", "loop", "planted"])
    given = parser.parse_args()
    prefix = conda_prefix([f"llama.cpp=={given.build}"])
    with tempfile.TemporaryDirectory() as folder:
        model = os.path.abspath(given.model or write_gguf(f"{folder}/random.gguf", layers=16, width=512))
        tables = {
            "rates": (
                ["Tokens a second", "truetick", "llama-bench", "Difference (within 3%)", "95% interval"],
                rates(prefix, model, given.rounds),
            ),
            "loop": (
                ["Added to a token", "us (under 50)"],
                loop(prefix, write_gguf(f"{folder}/tiny.gguf"), given.rounds),
            ),
            "planted": (
                ["5% in decode found within 60 s", "Prefill said to change", "Median, s", "Longest, s"],
                planted(prefix, model, given.trials),
            ),
        }
        for name, (headings, rows) in tables.items():
            if given.only in (None, name):
                print_table(headings, list(rows))


if __name__ == "__main__":
    main()
