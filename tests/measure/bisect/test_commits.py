"""Histories in real git repositories. Where times matter, a file in the revision holds them."""

import math
import signal
import subprocess
from pathlib import Path

import pytest
from winograd_history import CULPRIT, SUBJECT, make_history

import truetick
from support.commands import COMMAND, codes, eventually, is_running, run_command
from support.repositories import Repo
from truetick.builds.revisions.commits import Commits
from truetick.builds.revisions.git import Repository
from truetick.measure.bisect.run import BisectWorkload
from truetick.measure.bisect.saved_search import SavedSearch
from truetick.measure.bisect.search import bisect
from truetick.measure.limits import Limits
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


def simulate(repo, good="v1", bad="main", is_slow=lambda names: "slow" in names, factor=None):
    device = SimulatedDevice()

    def launcher_at(revision):
        names = repo.git("ls-tree", "--name-only", revision.id).split()
        slowness = factor(revision.id) if factor else 1.5 if is_slow(names) else 1
        return device.launcher(Work.taking(10e6 * slowness), revision.label)

    history = Commits(Repository.at(repo.path), good, bad)
    return bisect(
        [BisectWorkload("net", launcher_at)], history, Limits(seed=0, explain=False), False, SavedSearch()
    )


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


@pytest.mark.parametrize(("file", "own"), [("other", "1.5"), ("factors", "1.5 1.1")])
def test_a_slow_commit_that_both_lines_have_is_not_blamed_for_the_merge(repo, file, own):
    repo.commit("Prepare", {"factors": "1\n", "other": "1\n"})
    repo.git("switch", "--create", "feature")
    twin = repo.commit("Slow it", {"factors": "1.5\n"})
    repo.git("switch", "main")
    good = repo.commit("Slow it here too", {"factors": "1.5\n"})
    repo.git("merge", "--no-ff", "--no-commit", "feature")
    merge = repo.commit("Merge, and change something", {file: f"{own}\n"})

    def factor(commit):
        return math.prod(map(float, repo.git("show", f"{commit}:factors", f"{commit}:other").split()))

    result = simulate(repo, good=good, factor=factor)
    assert ([c.bad for c in result.summary.culprits], codes(result)) == ([merge], ["slow-merge"])
    assert twin[:10] in result.findings[0].message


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
        ("--good v1 --bad main --build-timeout 0", "must be above zero"),
        ("--good 1 --bad 2 --package x --build make", "Remove either --package"),
    ],
)
def test_bad_ends_are_refused_before_anything_is_built(repo, cli, arguments, words):
    repo.commit("Second")
    repo.git("branch", "other", repo.git("commit-tree", "-m", "Unrelated", "HEAD^{tree}"))
    repo.git("clone", "--depth", 1, f"file://{repo.path}", "../shallow")
    outcome = cli("bisect", *READ, *arguments.split())
    assert (outcome.status, words in outcome.err) == (2, True), outcome.err
    assert "contains 0 items" in " ".join(cli("cache").out.split())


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
    assert ("Resuming" in second.err, "comparing the good and bad" in second.err) == (True, False)
    assert (second.err.count("Building"), "4 revisions left" in second.err) == (2, True)


@pytest.mark.slow
def test_the_winograd_example_changes_one_kernel_in_one_commit_and_no_output(folder, cli):
    culprit = make_history("engine")
    history = Commits(Repository.at("engine"), "v1.0", "main")
    engines = subprocess.check_output(
        ["git", "log", "--format=%H", "engine/__init__.py"], cwd="engine", text=True
    )
    assert (len(history.line), engines.split()) == (60, [culprit, history.line[0].id])
    assert history.describe(*history.line[CULPRIT - 2 : CULPRIT]) == (SUBJECT, ["engine/__init__.py"])
    # With a fixed count of runs, nothing that is asserted depends on how long they take.
    sides = "--repo", "engine", "--vary", f"git={culprit}~,{culprit}"
    cli("compare", "bench.py:run", *sides, "--threads", 1, "--runs", 3, "-o", "result.json")
    (change,) = truetick.load("result.json").summary.comparisons
    kernels = {
        row.name: (difference.baseline, difference.candidate)
        for row in change.operators
        for difference in row.differences
    }
    assert (kernels, change.outputs.status) == ({"conv2": ("direct", "winograd")}, "agree")
