"""Real files and revisions. But for the last tests, a simulated device stands in for the processes."""

import errno
import json
import os
import re
import zipfile
from pathlib import Path

import pytest

import truetick
from support.commands import codes, eventually, is_running, write
from support.repositories import Repo
from support.suites import commit, git, write_suite
from truetick import check
from truetick.builds.revisions.checkout import merge_base, this_revision
from truetick.errors import TargetError
from truetick.plan import jobs
from truetick.suite import fleet_job
from truetick.suite.file import parse_suite
from truetick.suite.plan import plan_comparisons, plan_measurements
from truetick.suite.task import SuiteLimits
from truetick.targets.simulated import SimulatedDevice, Work


@pytest.fixture
def device(folder, monkeypatch):
    """Runs `FILE.py:run` for as many ms as the file says."""
    device = SimulatedDevice()

    def launcher_for(job):
        content = Path(job.source.rpartition(":")[0]).read_text()
        if content == "crash":
            raise truetick.WorkloadError(f"{job.title} crashed.")
        if content == "full":
            raise OSError(errno.ENOSPC, "No space left on device")
        if content == "interrupt":
            raise KeyboardInterrupt
        return device.launcher(Work.taking(1e6 * float(content)), job.label)

    monkeypatch.setattr(jobs, "launcher_for", launcher_for)
    return device


def times(**contents):
    for name, content in contents.items():
        Path(f"{name}.py").write_text(str(content))


def branch(before, after, **defaults):
    write_suite({"workload": "*.py:run"}, **defaults)
    times(**before)
    commit()
    times(**after)
    commit("change")


def outcomes(result):
    entries = json.loads(result.out)["summary"]["check"]["entries"]
    return {entry["name"].removesuffix(".py:run"): entry["outcome"] for entry in entries}


def baseline_and_candidate():
    entries = parse_suite(Path("truetick.toml").read_bytes(), "truetick.toml")
    (task,) = plan_comparisons(entries, "truetick.toml", merge_base("main"), this_revision())
    return task.baseline.choices, task.candidate.choices


def test_a_regression_past_its_limit_exits_1(cli, device):
    branch({"a": 10, "b": 10, "c": 10}, {"a": 10.2, "b": 12, "c": 5, "d": 10})
    result = cli("check", "--against", "main", "--json", "-o", "saved.json")
    assert result.status == 1
    assert outcomes(result) == {"a": "passed", "b": "regressed", "c": "passed", "d": "new"}
    saved = truetick.load("saved.json")
    assert saved.summary.check.entries[1].gate.confidence == pytest.approx(1 - 0.05 / 3)
    shown = cli("show", "saved.json").out
    assert shown.startswith("FAIL: a regression exceeds its limit (1 regressed, 1 new, 2 passed).")
    assert "d.py is not in the baseline." in shown
    assert "exceeds the limit of 5%" in shown
    assert cli("check", "--against", "main", "--only", "[cd]*", "--strict").status == 0


def test_undecided_fails_only_under_strict(cli, device):
    branch({"a": 10}, {"a": 20}, runs=2)
    plain = cli("check", "--against", "main")
    assert plain.status == 0
    assert plain.out.startswith("Nothing was decided")
    assert cli("check", "--against", "main", "--strict").status == 4


def test_a_crash_on_either_side_exits_3_and_the_rest_goes_on(cli, device):
    branch({"a": 10, "b": "crash", "c": 10}, {"a": "crash", "b": 10, "c": 20, "d": "crash"})
    result = cli("check", "--against", "main", "--json")
    assert result.status == 3
    assert outcomes(result) == {"a": "failed", "b": "failed", "c": "regressed", "d": "failed"}


def test_an_entry_that_the_baseline_does_not_list_is_new_only_if_it_cannot_run_there(cli, device):
    times(a="crash", b=10, c=10)
    commit()
    times(a=10, b=20, c="crash")
    write_suite({"workload": "*.py:run"})
    commit("change")
    result = cli("check", "--against", "main", "--json")
    assert outcomes(result) == {"a": "new", "b": "regressed", "c": "failed"}


@pytest.mark.parametrize(("content", "status"), [("full", 3), ("no number", 70)])
def test_a_full_disk_or_a_bug_loses_no_other_entry(cli, device, content, status):
    write_suite({"workload": "*.py:run"})
    times(a=10, b=content, c=10)
    result = cli("check", "--json")
    assert (result.status, outcomes(result)) == (status, {"a": "measured", "b": "failed", "c": "measured"})


def test_an_interrupt_keeps_finished_entries(cli, device):
    write_suite({"workload": "*.py:run"})
    times(a=10, b="interrupt", c=10)
    result = cli("check", "--json")
    assert result.status == 130
    assert outcomes(result) == {"a": "measured", "b": "skipped", "c": "skipped"}


def test_the_baseline_is_the_merge_base(device):
    branch({"a": 10}, {})
    git("checkout", "main")
    times(a=5)
    commit()
    git("checkout", "change")
    assert check(against="main").summary.check.outcome == "passed"


def test_uncommitted_changes_are_measured_and_left_as_they_are(device):
    branch({"a": 10}, {})
    assert codes(check(against="HEAD")) == ["same-revision"]
    times(a=20)
    found = check(against="HEAD").summary.check
    assert (found.outcome, found.candidate) == ("regressed", f"{found.baseline}+changes")
    assert (git("status", "--short"), git("stash", "list")) == ("M a.py", "")


def test_paths_start_from_the_files_folder(cli, device, folder, monkeypatch):
    git("init", "--initial-branch=main")
    (folder / "a $b").mkdir()
    monkeypatch.chdir(folder / "a $b")
    write_suite({"workload": "a.py:run"})
    times(a=10)
    monkeypatch.chdir(folder)
    commit()
    write("a $b/a.py", "20")
    assert cli("check", "a $b/truetick.toml", "--against", "main", "-o", "saved.json").status == 1
    assert (folder / "saved.json").exists()


def test_entries_share_the_total_time(device):
    branch({"a": 500, "b": 500}, {"a": 525, "b": 525})
    suite = check(against="main", total_time="100s")
    # The simulated seconds do not run down the real ones, so the second gets all that is "left".
    first, second = (result.summary.comparisons[0].seconds for result in suite.results)
    assert first <= 45 < second <= 90


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--only", "a.py:rum"], "Did you mean 'a.py:run'?"),
        (["--against", "mian"], "--against mian"),
        (["--total-time", "0"], "--total-time must be above zero"),
        (["other.toml"], "There is no other.toml"),
        (["--cluster", ""], "--cluster is empty"),
    ],
)
def test_bad_usage_exits_2(cli, device, arguments, said):
    branch({"a": 10}, {})
    result = cli("check", *arguments)
    assert result.status == 2
    assert said in result.err


def test_a_shallow_clone_is_told_how_to_get_its_merge_base(cli, device, folder):
    branch({"a": 10}, {"a": 11})
    git("clone", "--depth=1", "--no-single-branch", folder.as_uri(), "clone")
    assert "fetch-depth: 0" in cli("check", "clone/truetick.toml", "--against", "origin/main").err


def test_the_baseline_has_its_own_recipe_but_this_revisions_settings(folder):
    write_suite({"cmd": "true", "with": "a==1"}, build="make", threads=1, requirements="r.txt")
    write("r.txt", "b==1\nc==1 ; python_version < '3'\n-e .")
    commit()
    write_suite({"cmd": "true", "with": "a==2"}, build="cmake", threads=2, requirements="r.txt")
    write("r.txt", "a==9\nb==2")
    commit("change")
    old, new = baseline_and_candidate()
    assert (old.pop("git"), new.pop("git")) == (git("rev-parse", "main"), git("rev-parse", "HEAD"))
    assert old == {
        "build": "make",
        "threads": 2,
        "with.a": "a==1",
        "with.b": "b==1",
        "with.{worktree}": "{worktree}",
    }
    assert new == {"build": "cmake", "threads": 2, "with.a": "a==2", "with.b": "b==2"}


@pytest.mark.parametrize(
    ("before", "after", "baselines"),
    [
        ({"a": "O2"}, {"a": "O2", "debug": "O0"}, ["O2", "O0"]),
        ({"a": "O2"}, {"release": "O2", "debug": "O0"}, ["O2", "O0"]),
        ({"a": "O2"}, {"b": "O3"}, ["O2"]),
        ({"a": "O2", "b": "O2"}, {"c": "O3", "d": "O3"}, ["O2", "O2"]),
        ({"a": "O2", "b": "O0"}, {"c": "O3", "d": "O0"}, ["O2", "O0"]),
    ],
)
def test_a_renamed_entry_keeps_its_old_recipe_and_an_added_one_takes_no_others(
    folder, before, after, baselines
):
    for builds, name in ((before, None), (after, "change")):
        write_suite(*({"name": name, "cmd": "true", "build": build} for name, build in builds.items()))
        commit(name)
    old, new = merge_base("main"), this_revision()
    entries = parse_suite(Path("truetick.toml").read_bytes(), "truetick.toml")
    # One at a time, as under --only.
    tasks = [plan_comparisons([entry], "truetick.toml", old, new)[0] for entry in entries]
    assert [task.baseline.choices["build"] for task in tasks] == baselines


def test_a_submodules_files_are_each_revisions_own(folder):
    zoo = Repo("zoo")
    write_suite({"workload": "zoo/m.onnx"}, requirements="zoo/r.txt")
    for version, name in ((1, None), (2, "change")):
        zoo.commit("Export", {"m.onnx": f"model {version}", "r.txt": f"a=={version}"})
        commit(name)
    assert baseline_and_candidate() == (
        {"with.a": "a==1", "git": git("rev-parse", "main")},
        {"with.a": "a==2", "git": git("rev-parse", "HEAD")},
    )


def test_a_model_that_a_submodule_changes_is_compared(device, monkeypatch):
    def launcher_for(job):
        return device.launcher(Work.taking(1e6 * float(Path(job.source).read_text()[8:])), job.label)

    monkeypatch.setattr(jobs, "launcher_for", launcher_for)
    zoo = Repo("zoo")
    write(".gitmodules", '[submodule "zoo"]\npath = zoo\nurl = ./zoo\n')
    write_suite({"workload": "zoo/m.tflite"})
    for ms, name in ((10, None), (20, "change")):
        zoo.commit("Export", {"m.tflite": f"....TFL3{ms}"})
        commit(name)
    assert check(against="main").summary.check.outcome == "regressed"


def test_a_link_that_fails_does_not_make_an_entry_new(cli, device, monkeypatch):
    times(a=10)
    commit()
    write_suite({"workload": "a.py:run"})
    times(a=20)
    commit("change")
    working, outage = jobs.launcher_for, [truetick.WorkloadError("It crashed."), TargetError("No link.")]

    def launcher_for(job):
        if outage:
            raise outage.pop(0)
        return working(job)

    monkeypatch.setattr(jobs, "launcher_for", launcher_for)
    assert outcomes(cli("check", "--against", "main", "--json")) == {"a": "failed"}


def test_a_downloaded_model_is_compared_across_its_runtimes(folder):
    write_suite({"workload": "m.onnx"}, requirements="r.txt")
    write("r.txt", "onnxruntime==1.20.1")
    commit()
    write("r.txt", "onnxruntime==1.21.0")
    commit("change")
    write("m.onnx", "untracked")
    assert baseline_and_candidate() == tuple(
        {"with.onnxruntime": f"onnxruntime=={v}"} for v in ("1.20.1", "1.21.0")
    )


def test_an_upgrade_that_is_not_tested_is_pointed_out(device):
    branch({"a": 10}, {})
    write("requirements.txt", "numpy==2")
    commit()
    assert codes(check(against="main")) == ["requirements-unused"]


def test_a_fleet_worker_refuses_a_copy_that_differs(folder):
    write_suite({"workload": "a.py:run"})
    times(a=10)
    (task,) = plan_measurements(parse_suite(Path("truetick.toml").read_bytes(), ""))
    order = fleet_job.FleetJob(
        truetick.__version__, os.getcwd(), fleet_job.fingerprint(task), task, SuiteLimits()
    )
    times(a=20)
    assert "differs from the local checkout" in fleet_job.run_here(order).entry.reason


def test_a_broken_build_is_tried_once(cli, folder):
    write_suite(
        {"cmd": ["true", ":"]},
        {"cmd": "echo", "build": "true"},
        build=f"echo >> {folder}/tries; exit 1",
        runs=1,
    )
    commit()
    result = cli("check", "--json")
    assert (result.status, outcomes(result)) == (3, {"true": "failed", ":": "failed", "echo": "measured"})
    assert Path("tries").read_text() == "\n"


def test_the_total_time_ends_a_hung_entry(cli, folder):
    write_suite({"cmd": ["echo $$ > pid; exec sleep 600", "true"]}, timeout="10m")
    result = cli("check", "--total-time", "1s", "--strict", "--json")
    assert (result.status, set(outcomes(result).values())) == (4, {"skipped"})
    assert not Path("pid").exists() or eventually(lambda: not is_running(int(Path("pid").read_text())))


def make_wheel(folder, version, ms):
    path, info = folder / f"engine-{version}-py3-none-any.whl", f"engine-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("engine.py", f"if __name__ == '__main__': print('{ms} ms\\n' * 20)")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: engine\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "engine.py,,\n")
    return str(path)


@pytest.mark.slow
def test_an_upgrade_of_a_requirement_is_really_run(cli, folder, tmp_path_factory):
    wheels = tmp_path_factory.mktemp("wheels")
    write_suite({"cmd": "python -m engine", "times_from": "stdout"}, requirements="requirements.txt", runs=6)
    write("requirements.txt", make_wheel(wheels, "1.0", 10))
    commit()
    write("requirements.txt", make_wheel(wheels, "2.0", 13))
    commit("upgrade")
    result = cli("check", "--against", "main", "--json")
    assert result.status == 1, result.err
    assert json.loads(result.out)["summary"]["check"]["entries"][0]["gate"]["ratio"] == pytest.approx(1.3)


@pytest.mark.parametrize("against", [(), ("--against", "main")])
def test_the_table_has_one_unit_however_unlike_the_entries_are(cli, device, against):
    branch({"quick": 0.05, "slow": 2000}, {}, runs=6)
    rows = [line for line in cli("check", *against).out.splitlines() if re.match(r" +(quick|slow)\.py", line)]
    assert [set(re.findall(r"\d ([num]?s)\b", row)) for row in rows[:2]] == [{"ms"}, {"ms"}]
