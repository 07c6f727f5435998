"""Real samples of real processes. The code that matters does nearly all the work, so noise cannot matter."""

import os
import platform
import signal
import subprocess
import sys
from contextlib import closing

import pytest

import truetick
from support.commands import codes, write
from support.repositories import Repo
from support.sampling import compiled, require_sampling
from truetick.plan.choices import make_request
from truetick.report.formats import render
from truetick.targets.interfaces import Turn
from truetick.targets.registry import launcher_for
from truetick.workloads.request import Command
from truetick.workloads.resolve import resolve

pytestmark = pytest.mark.usefixtures("sampling", "folder")

SPIN = """
def spin(n=100_000):
    x = 1
    for _ in range(n):
        x = x * 3 % 1009
"""
C = """
#include <pthread.h>
float data[4096];
__attribute__((noinline)) static void *scale(void *n) {
    for (long round = 0; round < (long)n; round++)
        for (int i = 0; i < 4096; i++) data[i] = data[i] * 0.5f + 1;
    return 0;
}
void work(long n) { scale((void *)n); }
int main(void) { pthread_t other; pthread_create(&other, 0, scale, (void *)9000); pthread_join(other, 0); }
"""
#: Has the worker's own perf_event_open fail, as a container's seccomp profile does.
REFUSE = """
import ctypes, platform, struct
number = {"x86_64": 298, "aarch64": 241}[platform.machine()]
rules = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == libc.prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(program))) == 0
"""


@pytest.fixture(autouse=True)
def _needs_the_system_call():
    require_sampling()


def profiled(source=None, **options):
    workload = source and write("app.py", source) + ":run"
    result = truetick.profile(workload, **{"max_time": 0.3, **options})
    return result, result.summary.functions[0], render(result, "collapsed").decode()


def test_a_python_function_and_its_sleep_but_not_the_set_up_before_each_run():
    source = SPIN + "import time\ndef nap(): time.sleep(0.005)\ndef run(): spin(); nap()\n"
    source += "def prepare(): sum(i for i in range(100_000))\n"
    _, first, stacks = profiled(source, before_each="app.py:prepare")
    assert (first.name, first.module, first.kind) == ("spin", "app.py", "python")
    assert "run (app.py);nap (app.py);waiting " in stacks
    assert "prepare" not in stacks


def test_a_native_function_goes_under_its_python_caller_on_a_remote_target():
    compiled(C, "libwork.so", "-shared", "-fPIC", "-fno-tree-vectorize")
    source = "import ctypes\ndef run(library): ctypes.CDLL(library).work(ctypes.c_long(2000))\n"
    _, first, _ = profiled(source, on="exec:sh", arg={"library": "./libwork.so"})
    assert (first.name, first.module, first.within, first.executes) == ("scale", "libwork", "run", "scalar")


def test_a_stripped_program_with_a_thread_in_a_pipeline():
    compiled(C, "tool", "-O3", "-s", "-pthread")
    _, first, stacks = profiled(cmd="./tool | cat")
    assert (first.name[:2], first.module, first.executes) == ("0x", "tool", "128-bit")
    assert f"tool;{first.name} (tool) " in stacks


def test_a_callable_leaves_the_callers_signals_and_timers_as_they_were():
    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGALRM, signal.SIGURG, signal.SIGPROF)]
        return handlers, signal.getitimer(signal.ITIMER_PROF), sys.getswitchinterval()

    before, space = state(), {}
    exec(SPIN, space)
    assert truetick.profile(space["spin"], max_time=0.2).summary.functions[0].name == "spin"
    assert state() == before


def test_a_system_that_refuses_still_gives_python_functions_and_names_the_cure():
    result, first, _ = profiled(REFUSE + SPIN + "def run(): spin()\n")
    assert first.name == "spin"
    assert "--cap-add PERFMON" in result.findings[codes(result).index("sampling-refused")].message


def test_a_models_functions_are_tied_to_its_operators(lrn_cnn):
    functions = truetick.profile(lrn_cnn, threads=1, max_time=0.2, functions=True).summary.functions
    assert {"LRN", "Conv"} <= {function.within for function in functions[:6]}


@pytest.mark.slow
def test_the_python_functions_of_a_command_and_of_its_forked_child():
    source = (
        "import multiprocessing as m\nchild = m.get_context('fork').Process(target=spin, args=[3_000_000])\n"
    )
    write("script.py", SPIN + source + "child.start()\nchild.join()\n")
    _, first, _ = profiled(cmd=f"{sys.executable} script.py")
    assert (first.name, first.module) == ("spin", "script.py")


@pytest.mark.slow
def test_the_python_functions_of_a_thread_pool():
    source = "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(1)\n"
    assert profiled(SPIN + source + "def run(): pool.submit(spin, 10**6).result()\n")[1].name == "spin"


@pytest.mark.slow
def test_a_native_wait_that_a_signal_would_break_is_sampled_without_one():
    source = "import ctypes\nlibc = ctypes.CDLL(None)\ndef run(): assert libc.usleep(20_000) == 0\n"
    run = truetick.profile(
        write("app.py", SPIN + source.replace(": as", ": spin(9999); as")) + ":run", max_time=1
    )
    assert run.summary.sampling.waiting > 0


@pytest.mark.slow
def test_a_lost_vector_path_in_a_stripped_program():
    for name, flags in (("old", ["-O3"]), ("new", ["-fno-tree-vectorize"])):
        compiled(C, "tool", "-s", "-pthread", *flags)
        subprocess.run(["install", "-D", "tool", f"{name}/tool"], check=True)
    (change,) = truetick.compare(cmd=["old/tool", "new/tool"], runs=12, functions=True).summary.comparisons
    old, new = sorted(change.functions[:2], key=lambda row: row.delta)
    assert (old.baseline_executes, old.candidate, new.candidate_executes, new.baseline) == (
        "128-bit",
        0,
        "scalar",
        0,
    )


@pytest.mark.slow
def test_a_culprit_names_its_function():
    repo, source = Repo("repo"), SPIN + SPIN.replace("spin", "extra") + "def run(): spin(20_000); extra(%d)\n"
    source = source.replace("% 1009", "%% 1009")
    commits = [
        repo.commit(f"Step {n}", {"app.py": source % size + "#" * n}) for n, size in enumerate([1, 1, 60_000])
    ]
    result = truetick.bisect(
        "repo/app.py:run", repo="repo", good=commits[0], bad=commits[-1], threshold="20%"
    )
    (culprit,) = result.summary.culprits
    assert (culprit.bad, culprit.functions[0].name) == (commits[2], "extra")


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the regression is on x86-64")
def test_the_real_regression_in_lrn(lrn_cnn):
    result = truetick.compare(lrn_cnn, vary="onnxruntime==1.20.1,1.21.0", threads=1, runs=200, functions=True)
    functions = result.summary.comparisons[0].functions
    assert (functions[0].within, functions[0].baseline, functions[0].candidate_executes) == (
        "LRN",
        0,
        "128-bit",
    )
    assert [row.within for row in functions[:4] if row.name == "powf" and row.delta < 0] == ["LRN"]


def test_children_that_wait_for_each_other_do_not_hide_a_sleep():
    compiled(C, "tool", "-pthread")
    job = resolve(
        make_request(Command("./tool | ./tool | ./tool"), {"cpus": str(min(os.sched_getaffinity(0)))}, ""), 60
    )
    with closing(launcher_for(job).open(0)) as runner:
        runner.wait()
        runner.first_run(keep_outputs=False)
        raw = runner.sample(Turn(1), 10**6, gentle=False)
    # On one core, two of the three wait for it most of the time. Their sum would be twice the run.
    assert raw.cpu + raw.queued < 1.25 * raw.wall
