"""A copy of the package gains one entry in each table, and at most the file that the entry names."""

import csv
import json
import os
import shutil
from pathlib import Path

import pytest

import truetick
from support.commands import run_command, write
from support.suites import commit, write_suite

ENTRIES = {
    "settings.py": (
        "    # fmt: on\n",
        """    voltage: int = setting(
        1, "workload", "VOLTS", "What the supply is set to.",
        parse=parsers.whole_number, not_for="command", describe="at {} V".format,
    )\n""",
    ),
    "metrics.py": (
        '    "load": Metric(',
        '    "energy": Metric("energy used", "J", meter="energy:Energy", threshold=0.02),\n',
    ),
    "runtimes.py": (
        '    "torch": RuntimeSpec(',
        '    "toy": RuntimeSpec(adapter="toy:Toy", formats=(ModelFormat("a toy", (".toy",), (b"TOY",)),)),\n',
    ),
    "targets.py": (
        '    _board("qemu:BOARD"',
        """    TargetSpec("rig:SLOT", "truetick.targets.rig:launcher", lambda job: job.runtime == "toy",
               "{on} runs only toys.", accepts=lambda _: "threads"),\n""",
    ),
}
FILES = {
    "worker/meters/energy.py": """
        import os
        from . import Meter
        class Energy(Meter):
            def read(self, run):
                return {"energy": 3 * self.runtime.spec["voltage"] * (2 if os.path.exists("wasteful") else 1)}
    """,
    "worker/runtimes/toy.py": """
        from .base import Model
        class Toy(Model):
            name = "Toy"
            def load(self): ...
            def version(self): return "Toy 1.0"
            def bind(self, inputs): return lambda: sum(range(1000))
    """,
    "targets/rig.py": """
        from truetick.targets.simulated import SimulatedDevice, Work
        def launcher(job): return SimulatedDevice().launcher(Work.taking(7e6), job.settings.on)
    """,
}


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    package = tmp_path_factory.mktemp("extended") / "truetick"
    shutil.copytree(Path(truetick.__file__).parent, package)
    for name, (before, entry) in ENTRIES.items():
        table = package / "catalog" / name
        table.write_text(table.read_text().replace(before, entry + before, 1))
    for name, source in FILES.items():
        write(package / name, source)
    return package.parent


@pytest.fixture
def run(extended, folder):
    write("work.py", "def run():\n    return sum(range(1000))")
    write("net.toy", "TOY")
    env = os.environ | {"PYTHONPATH": str(extended), "COLUMNS": "120"}
    return lambda *arguments: run_command(*arguments, env=env)


def test_help_lists_them(run):
    words = " ".join(run("compare", "--help").out.split())
    assert "--voltage VOLTS What the supply is set to." in words
    assert "cpu, energy, load" in words
    assert "rig:SLOT or qemu:BOARD." in words


def test_a_setting_reaches_the_worker_and_both_reach_every_report(run):
    shown = run(
        "bench",
        "work.py:run",
        "--voltage",
        4,
        "--runs",
        2,
        "-o",
        "a.json",
        "--html",
        "a.html",
        "--markdown",
        "a.md",
    )
    for report in (shown.out, Path("a.html").read_text(), Path("a.md").read_text()):
        assert "at 4 V" in report
        assert "energy used 12.0 J" in report
    assert "--voltage" in Path("a.html").read_text()
    saved = json.loads(Path("a.json").read_text())
    assert saved["subject"]["settings"] == {"voltage": 4}
    assert {"name": "energy", "unit": "J", "value": 12, "low": None, "high": None} in saved["summary"][
        "metrics"
    ]
    # The file describes itself to a release that has never heard of the metric.
    assert "energy 12.0 J" in run_command("show", "a.json").out


def test_a_suite_has_a_column_for_the_metric(run):
    shown = run("bench", "work.py:run", "net.toy", "--runs", 1, "--csv", "a.csv")
    assert shown.out.splitlines()[2].split()[-3:] == ["memory", "energy", "size"]
    assert [row["energy"] for row in csv.DictReader(Path("a.csv").read_text().splitlines())] == ["3.0"] * 2


def test_the_setting_is_varied_and_the_metric_compared_and_gated(run):
    asked = "work.py:run", "--vary", "voltage=2,3", "--fail-above", "energy=10%", "--runs", 6
    shown = run("compare", *asked, "-o", "a.json", "--html", "a.html", "--markdown", "a.md", "--csv", "a.csv")
    assert shown.status == 1
    for report in (shown.out, Path("a.html").read_text(), Path("a.md").read_text()):
        assert all(words in report for words in ("energy used", "6.00 J", "9.00 J", "worse", "+50.0%"))
    (change,) = json.loads(Path("a.json").read_text())["summary"]["comparisons"]
    assert (change["gate"]["metric"], change["gate"]["ratio"]) == ("energy", pytest.approx(1.5))
    rows = csv.DictReader(Path("a.csv").read_text().splitlines())
    assert [(row["name"], row["candidate_value"]) for row in rows if row["name"] == "energy"] == [
        ("energy", "9.0")
    ]


def test_both_are_keys_in_a_suite(run):
    entry = {"workload": "work.py:run", "voltage": 2, "runs": 6, "explain": False}
    write_suite(entry, **{"fail_above.latency": "1000%", "fail_above.energy": "10%"})
    commit()
    write("wasteful", "")
    commit("change")
    checked = run("check", "--against", "main", "--json")
    (result,) = json.loads(checked.out)["results"]
    (change,) = result["summary"]["comparisons"]
    assert (checked.status, change["gate"]["metric"], change["confidence"]) == (1, "energy", 0.975)
    assert [(m["baseline"], m["candidate"]) for m in change["metrics"] if m["name"] == "energy"] == [(6, 12)]


def test_the_runtime_runs_its_files_and_the_target_is_launched(run):
    assert run("bench", "net.toy", "--runs", 1, "--json").json["subject"]["runtime"] == "Toy 1.0"
    summary = run("bench", "net.toy", "--on", "rig:3", "--threads", 2, "--json").json["summary"]
    assert summary["median"] == pytest.approx(7e6, rel=0.2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bench work.py:run --voltage high", "--voltage takes a whole number of at least 1, not 'high'."),
        ("bench --cmd true --voltage 2", "--voltage does not apply to the command true."),
        ("bench net.toy --on rig:3 --voltage 2", "--voltage does not apply on rig:3."),
        ("bench work.py:run --on rig:3", "rig:3 runs only toys."),
        ("bench net.toy --runtime torch", "net.toy is a toy, which torch does not run. Use --runtime toy"),
        ("compare work.py:run --vary voltag=1,2", "Did you mean 'voltage'?"),
        ("compare work.py:run --vary voltage=1,2 --fail-above enrgy=5%", "Did you mean 'energy'?"),
    ],
)
def test_mistakes_with_them_are_refused(run, arguments, message):
    refused = run(*arguments.split())
    assert (refused.status, message in refused.err) == (2, True), refused.err
