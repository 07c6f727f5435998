"""Histories in real git repositories. Where times matter, a file in the revision holds them."""

import math
import signal
import subprocess
from pathlib import Path

import pytest
from repositories import Repo
from winograd_history import SUBJECT, make_history

import truetick
from support import COMMAND, codes, eventually, is_running, run_command
from truetick.builds.commits import Commits
from truetick.builds.git import Repository
from truetick.measure.bisect import bisect
from truetick.measure.effort import Effort
from truetick.measure.journal import Journal
from truetick.measure.walk import Quarry
from truetick.targets.simulated import SimulatedDevice, Work

READ = "--cmd", "cat time", "--times-from", "stdout"


@pytest.fixture
def repo(folder, monkeypatch):
    monkeypatch.setenv("TRUETICK_CACHE", str(folder / "the cache's $folder"))
    repo = Repo("repo")
    monkeypatch.chdir(repo.path)
    repo.commit("Begin", {"time": "10.00 ms"})
    repo.git("tag", "v1")
    return repo


def simulate(repo, good="v1", bad="main", is_slow=lambda names: "slow" in names):
    device = SimulatedDevice()

    def launcher_at(revision):
        names = repo.git("ls-tree", "--name-only", revision.id).split()
        return device.launcher(Work.taking(15e6 if is_slow(names) else 10e6), revision.label)

    history = Commits(Repository.at(repo.path), good, bad)
    return bisect([Quarry("net", launcher_at)], history, Effort(seed=0, explain=False), False, Journal())


@pytest.mark.parametrize("catches_up", [False, True])
def test_the_commit_inside_a_merged_branch_is_named(repo, catches_up):
    repo.git("switch", "--create", "feature")
    before = repo.commit("Prepare")
    culprit = repo.commit("Slow it", {"slow": ""})
    repo.commit("Tidy")
    repo.git("switch", "main")
    repo.commit("Meanwhile")
    if catches_up:
        repo.git("switch", "feature")
        repo.merge("main")
        repo.git("switch", "main")
    merge = repo.merge("feature")
    repo.commit("Afterwards")
    (found,) = simulate(repo).summary.culprits
    assert (found.good, found.bad, found.merge) == (before, culprit, merge)
    assert (found.subject, found.files) == ("Slow it", ["slow"])


def test_a_merge_of_two_harmless_lines_is_itself_the_culprit(repo):
    repo.git("switch", "--create", "feature")
    repo.commit("One half", {"a": ""})
    repo.git("switch", "main")
    repo.commit("The other half", {"b": ""})
    merge = repo.merge("feature")
    result = simulate(repo, is_slow=lambda names: {"a", "b"} <= set(names))
    assert ([c.bad for c in result.summary.culprits], codes(result)) == ([merge], ["slow-merge"])


def test_a_good_end_on_a_release_branch_starts_from_the_fork_and_says_so(repo):
    repo.git("switch", "--create", "release")
    repo.commit("Bump the version")
    repo.git("switch", "main")
    culprit = repo.commit("Slow it", {"slow": ""})
    result = simulate(repo, good="release")
    assert ([c.bad for c in result.summary.culprits], codes(result)) == ([culprit], ["ends-diverge"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--good v0 --bad main", "--good v0: "),
        ("--good v1 --bad=--all", "--bad --all: "),
        ("--good main --bad v1", "Swap them: --good v1 --bad main"),
        ("--good main --bad HEAD", "are the same commit"),
        ("--good other --bad main", "unrelated histories"),
        ("--good v1 --bad main --repo ../shallow", "git fetch --unshallow"),
        ("--good v1 --bad main --repo missing", "is not a folder"),
        ("--good v1 --bad main --repo ..", "Name a clone with --repo"),
        ("--good 1 --bad 2 --package x --build make", "either releases"),
    ],
)
def test_bad_ends_are_refused_before_anything_is_built(repo, cli, arguments, words):
    repo.commit("Second")
    repo.git("branch", "other", repo.git("commit-tree", "-m", "Unrelated", "HEAD^{tree}"))
    repo.git("clone", "--depth", 1, f"file://{repo.path}", "../shallow")
    outcome = cli("bisect", *READ, *arguments.split())
    assert (outcome.status, words in outcome.err) == (2, True), outcome.err
    assert "holds 0 items" in " ".join(cli("cache").out.split())


def test_a_build_that_hangs_is_stopped_with_its_children(repo, cli, folder):
    repo.commit("Second")
    build = f"sleep 600 & echo $! > {folder}/pid; wait"
    outcome = cli("bisect", *READ, "--good", "v1", "--bad", "main", "--build", build, "--build-timeout", "1s")
    assert (outcome.status, "raise --build-timeout" in outcome.err) == (3, True), outcome.err
    assert eventually(lambda: not is_running((folder / "pid").read_text().strip()))


@pytest.mark.slow
def test_builds_are_shared_failures_are_skipped_and_a_dirty_checkout_is_untouched(repo, cli, folder):
    broken = repo.commit("Break the build", {"broken": ""})
    repo.git("rm", "broken")
    repo.commit("Mend it")
    culprit = repo.commit("Slow it", {"time": "20.00 ms"})
    repo.write({"time": "99 s", "notes": "mine"})
    repo.git("add", "notes")
    before = repo.snapshot()
    build = f"git rev-parse HEAD >> {folder}/built; ! ls broken && cp time {{worktree}}/built"
    workloads = "--cmd", "cat built", "--cmd", "cat {worktree}/built", "--times-from", "stdout"
    result = cli("bisect", *workloads, "--good", "v1", "--bad", "main", "--build", build, "--json").json
    assert [(c["bad"], c["ratio"]) for c in result["summary"]["culprits"]] == [
        (culprit, pytest.approx(2))
    ] * 2
    (skip,) = result["searches"][1]["skipped"]
    assert (skip["revision"], Path(skip["log"]).read_text().endswith("broken\n")) == (broken, True)
    compared = cli(
        "compare", *workloads[2:], "--vary", "git=v1,main", "--build", build, "--runs", 1, "--json"
    )
    assert compared.json["summary"]["comparisons"][0]["ratio"] == pytest.approx(2)
    built = (folder / "built").read_text().split()
    assert len(built) == len(set(built)) == 4
    assert repo.snapshot() == before


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_the_same_command_resumes(repo, folder, stop, status):
    commits = [repo.commit(f"Change {n}", {"time": f"{10 * (1 + (n >= 3))}.00 ms"}) for n in range(1, 9)]
    build = (
        f"if git log -1 | grep 'Change 2' && ! ls {folder}/pid; then echo $$ > {folder}/pid; sleep 600; fi"
    )
    arguments = "bisect", *READ, "--good", "v1", "--bad", "main", "--build", build, "--json"
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL) as process:
        assert eventually(lambda: (folder / "pid").exists() and (folder / "pid").read_text())
        process.send_signal(stop)
    assert process.returncode == status
    assert eventually(lambda: not is_running((folder / "pid").read_text().strip()))
    second = run_command(*arguments)
    assert [culprit["bad"] for culprit in second.json["summary"]["culprits"]] == [commits[2]]
    assert ("Resuming" in second.err, "comparing the ends" in second.err) == (True, False)
    assert (second.err.count("Building"), "4 revisions left" in second.err) == (2, True)


@pytest.mark.slow
def test_the_winograd_example_names_the_commit_the_convolution_and_the_kernel(folder, cli):
    culprit = make_history("engine")
    ends = "--good", "v1.0", "--bad", "main"
    # The real step is several times this threshold, and the machine's noise is far below it.
    arguments = "bench.py:run", "--repo", "engine", *ends, "--threads", 1, "--threshold", "50%"
    outcome = cli("bisect", *arguments, "-o", "result.json")
    result = truetick.load("result.json")
    assert [(c.bad, c.operators[0].name) for c in result.summary.culprits] == [(culprit, "conv2")]
    answer = " ".join(outcome.out.split()).partition("Found: ")[2]
    assert answer.startswith(f'{culprit[:10]} "{SUBJECT}"')
    assert answer.endswith("Conv, direct to winograd")
    assert len(result.searches[0].levels) <= 2 * math.log2(60)
