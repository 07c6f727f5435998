"""How a check spends a --total-time that is too short, on the simulated device's clock."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from support.suites import commit, write_suite
from truetick import check
from truetick.plan import jobs
from truetick.suite import agenda, run, task
from truetick.targets.simulated import SimulatedDevice, Work


@pytest.fixture
def suite_of(folder, monkeypatch):
    """Entries that take 2 ms, but for the `slow` ones after the change. The file `slow` lists those."""
    device = SimulatedDevice()

    def launcher_for(job):
        source = Path(job.source.rpartition(":")[0])
        factors = dict(line.split() for line in source.with_name("slow").read_text().splitlines())
        work = Work.taking(2e6 * float(factors.get(source.stem, 1)), startup_seconds=0.05)
        return device.launcher(work, job.label)

    def make(count, slow, touched=()):
        write_suite({"workload": "*.py:run"})
        for number in range(count):
            Path(f"{number:02}.py").write_text("pass")
        Path("slow").touch()
        commit()
        Path("slow").write_text("".join(f"{number:02} {factor}\n" for number, factor in slow.items()))
        for number in touched:
            Path(f"{number:02}.py").write_text("changed")
        commit("change")

    monkeypatch.setattr(jobs, "launcher_for", launcher_for)
    for module in (agenda, run, task):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: device.seconds))
    monkeypatch.setattr(task.system, "set_alarm", lambda _: None)
    return make


def having(suite, outcome):
    return [int(entry.name[:2]) for entry in suite.summary.check.entries if entry.outcome == outcome]


def test_a_suite_that_is_all_slower_fails_however_thin_its_time(suite_of, cli):
    suite_of(30, dict.fromkeys(range(30), 3))
    assert cli("check", "--against", "main", "--total-time", "5s").status == 1


@pytest.mark.parametrize("factor", [1.15, 2])
@pytest.mark.slow
def test_the_time_goes_to_the_entry_that_looks_slower(suite_of, factor):
    suite_of(20, {17: factor})
    suite = check(against="main", total_time="16s")
    assert having(suite, "regressed") == [17]
    assert suite.summary.check.seconds <= 16.5


def test_an_entry_whose_file_changed_comes_first(suite_of):
    suite_of(30, {29: 2}, touched=[29])
    suite = check(against="main", total_time="5s")
    assert having(suite, "regressed") == [29]
    assert having(suite, "skipped")


@pytest.mark.slow
def test_time_that_is_left_over_passes_some_entries(suite_of):
    suite_of(12, {})
    suite = check(against="main", total_time="20s")
    assert len(having(suite, "passed")) >= 2
    assert len(having(suite, "passed") + having(suite, "undecided")) == 12


def test_a_check_that_decided_nothing_says_so_first_and_briefly(suite_of, cli):
    suite_of(40, {})
    result = cli("check", "--against", "main", "--total-time", "2s")
    assert result.out.startswith("Nothing was decided")
    assert "Try --total-time" in " ".join(result.out.split())
    assert len((result.out + result.err).splitlines()) < 30
