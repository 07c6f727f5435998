"""`check --record` on real repositories. A simulated device stands in for the processes."""

import shutil
from pathlib import Path

import pytest

import truetick
from support.commands import codes
from support.repositories import Repo
from support.suites import write_suite
from truetick.plan import jobs
from truetick.suite.history.store import HistoryStore
from truetick.targets.simulated import SimulatedDevice, Work


class Project(Repo):
    """`work.py:run` takes as many ms as the file says."""

    def __init__(self, path):
        super().__init__(path)
        self.history, self.subjects = self.path.parent / "history", {}

    def change(self, subject, ms=None):
        commit = self.commit(subject, {"work.py": str(ms)} if ms else None)
        self.subjects[commit] = subject
        return commit

    def record(self, **options):
        return truetick.check(**{"against": "HEAD~1", "record": self.history} | options)

    def links(self):
        files = (record.file for record in HistoryStore.read(self.history).records)
        return [
            f"{self.subjects[f.base]}{'=' if f.is_anchor else '-'}{self.subjects[f.commit]}" for f in files
        ]

    def latency(self):
        return truetick.history(self.history, metric="latency")

    def points(self):
        (series,) = self.latency().summary.series
        return {self.subjects[point.commit]: round(point.ratio, 1) for point in series.points}


@pytest.fixture
def project(folder, monkeypatch):
    device, project = SimulatedDevice(), Project("repo")
    project.crashing = set()

    def launcher_for(job):
        content = Path(job.source.rpartition(":")[0]).read_text()
        if content in project.crashing:
            raise truetick.WorkloadError("It crashed.")
        if content == "interrupt":
            raise KeyboardInterrupt
        return device.launcher(Work.taking(1e6 * float(content)), job.label)

    monkeypatch.setattr(jobs, "launcher_for", launcher_for)
    monkeypatch.chdir(project.path)
    write_suite({"name": "net", "workload": "work.py:run"}, explain=False)
    project.change("a", 100)
    return project


@pytest.mark.slow
def test_merges_rebases_gaps_and_new_names_keep_one_series(project):
    project.change("b")
    project.record()
    project.change("dropped", 300)
    project.record()
    project.git("reset", "--hard", "HEAD~1")
    project.git("checkout", "-b", "topic")
    project.change("inner", 120)
    project.git("checkout", "main")
    project.subjects[project.merge("topic")] = "merge"
    assert project.record().summary.check.outcome == "regressed"
    project.change("missed")
    write_suite({"name": "network", "workload": "work.py:run"}, explain=False)
    project.change("renamed")
    project.record()
    assert project.links() == [
        "a-b",
        "b-dropped",
        "a=dropped",
        "b-merge",
        "a=merge",
        "missed-renamed",
        "a=renamed",
    ]
    assert project.points() == {"a": 1, "b": 1, "merge": 1.2, "missed": 1.2, "renamed": 1.2}
    result = project.latency()
    (series,) = result.summary.series
    assert (series.name, series.former_names, codes(result)) == ("network", ["net"], ["other-commits"])
    assert [step.subject for step in series.steps] == ["Merge topic"]


def test_past_commits_are_filled_in_once(project):
    for subject, ms in zip("bcd", (100, 130, 130), strict=True):
        project.change(subject, ms)
    project.record(backfill="HEAD~3")
    assert project.links() == ["c-d", "a-b", "b-c", "a=c"]
    assert project.points() == {"a": 1, "b": 1, "c": 1.3, "d": 1.3}
    project.record(backfill="HEAD~3")
    assert project.links()[4:] == ["c-d"]


@pytest.mark.slow
def test_the_folders_of_two_jobs_merge_in_any_order(project):
    for subject, ms in zip("bcde", (100, 100, 100, 150), strict=True):
        project.change(subject, ms)
    project.record(record="../late", anchor="HEAD~4")
    project.git("checkout", "HEAD~3")
    project.record()
    before = len(project.links())
    shutil.copytree("../late", project.history, dirs_exist_ok=True)
    assert len(project.links()) == before + 2
    assert project.points() == {"a": 1, "b": 1, "d": 1, "e": 1.5}


@pytest.mark.slow
def test_an_anchor_that_no_longer_runs_is_moved(project):
    project.change("b", 100.01)
    project.record()
    project.crashing.add("100")
    project.change("c", 150)
    result = project.record()
    assert "anchor-failed" in codes(result)
    project.change("d", 300)
    assert "anchor-failed" not in codes(project.record())
    assert project.links() == ["a-b", "b-c", "b=c", "c-d", "b=d"]


@pytest.mark.slow
def test_a_job_that_is_stopped_keeps_the_entries_that_it_finished(project):
    write_suite({"workload": "work.py:run"}, {"workload": "x.py:run"}, explain=False)
    project.write({"x.py": "interrupt"})
    project.change("b")
    project.change("c")
    with pytest.raises(truetick.Interrupted):
        project.record()
    assert project.points() == {"b": 1, "c": 1}


@pytest.mark.slow
def test_the_next_job_bridges_the_gap_that_a_stopped_one_left(project):
    project.change("b")
    project.record()
    project.change("c", 150)
    project.change("d")
    project.record(record="../stopped")
    shutil.copytree("../stopped", project.history, dirs_exist_ok=True)
    project.change("e")
    project.record()
    assert project.links() == ["a-b", "c-d", "d-e", "a=e"]
    assert project.points() == {"a": 1, "b": 1, "c": 1.5, "d": 1.5, "e": 1.5}


def test_the_bisect_command_has_the_settings_and_no_secret(project, cli):
    write_suite(
        {"workload": "work.py:run", "arg.text": "a b", "env.API_TOKEN": "hunter2hunter2", "threads": 1}
    )
    project.change("b")
    project.change("c", 200)
    project.record()
    command = project.latency().summary.series[0].steps[0].bisect
    assert "work.py:run --arg 'text=a b' --env " in command
    assert "--threads 1 --repo . --good" in command
    assert not any(b"hunter2" in path.read_bytes() for path in project.history.rglob("*.json"))


def test_a_commit_that_is_its_own_baseline_says_that_nothing_was_recorded(project):
    project.change("b")
    assert "not-recorded" in [finding.code for finding in project.record(against="HEAD").findings]
    assert project.links() == []


def test_what_cannot_be_recorded_is_refused_before_measuring(project, cli):
    def refusal(line):
        result = cli("check", *line.split())
        assert result.status == 2
        return result.err

    project.change("b")
    project.crashing.add("100")
    assert "--against HEAD~1" in refusal("--record ../history")
    assert "--record DIR" in refusal("--against HEAD~1 --backfill HEAD~1")
    assert "no such commit" in refusal("--against HEAD~1 --record ../history --anchor v9")
    assert "Cannot make the folder" in refusal("--against HEAD~1 --record work.py")
    project.write({"work.py": "5"})
    assert "uncommitted" in refusal("--against HEAD~1 --record ../history")
