"""Reads machines that are laid out in a folder, and checks the findings that follow."""

import msgspec
import pytest

from truetick.analysis.samples.health import audit_machine
from truetick.results.clock import Clock
from truetick.results.readings import MachineCounters, Process, Series
from truetick.results.subject import Environment, Machine, Settings, Subject, Workload
from truetick.worker.system.linux import Linux

CPU = "sys/devices/system/cpu"


def findings_for(root, before, after=None, threads=None, waited_ns=0, run_ns=10**6, **turn):
    def lay_out(files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text + "\n")

    lay_out(before)
    machine = Linux(str(root))
    counters = machine.counters()
    lay_out(after or {})
    subject = Subject(
        workload=Workload(kind="model", name="m"),
        label="m",
        settings=Settings(threads=threads),
        environment=Environment(machine=msgspec.convert(machine.describe([0, 1]), Machine)),
        clocks=[Clock(name="c", step=50)],
    )
    series = Series(clock="c", starts=[0], ends=[run_ns], waited_ns=waited_ns, **turn)
    process = Process(turns=[series], machine=msgspec.convert(machine.since(counters), MachineCounters))
    return {finding.code: finding.message for finding in audit_machine(subject, [process])}


def test_a_healthy_laptop_gives_none(tmp_path):
    files = {
        f"{CPU}/cpu0/cpufreq/scaling_governor": "powersave",
        f"{CPU}/cpu0/cpufreq/scaling_driver": "intel_pstate",
        f"{CPU}/cpu0/cpufreq/cpuinfo_max_freq": "4700000",
        f"{CPU}/cpu1/cpufreq/cpuinfo_max_freq": "4900000",
        "proc/self/cgroup": "0::/user.slice",
        "sys/fs/cgroup/user.slice/cpu.max": "max 100000",
        "sys/class/thermal/thermal_zone0/temp": "61000",
        "sys/class/thermal/thermal_zone1/temp": "-273000",
    }
    assert findings_for(tmp_path, files, threads=2) == {}


@pytest.mark.parametrize(
    ("group", "limit", "statistics"),
    [
        ("0::/pod/box", {"sys/fs/cgroup/pod/cpu.max": "100000 100000"}, "sys/fs/cgroup/pod/cpu.stat"),
        (
            "4:memory:/x\n3:cpu,cpuacct:/docker/abc",
            {"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "50000"},
            "sys/fs/cgroup/cpu/cpu.stat",
        ),
    ],
    ids=["cgroup v2", "cgroup v1"],
)
def test_a_quota_below_the_threads_and_the_throttling_seen(tmp_path, group, limit, statistics):
    before = {"proc/self/cgroup": group, statistics: "nr_periods 100\nnr_throttled 90", **limit}
    assert findings_for(tmp_path, before, threads=1) == {}
    message = findings_for(tmp_path, before, {statistics: "nr_periods 140\nnr_throttled 120"}, threads=2)[
        "cpu-quota"
    ]
    assert "1 core for 2 threads" in message
    assert "throttled in 30 of 40 periods" in message


@pytest.mark.parametrize(
    ("before", "after", "code", "evidence"),
    [
        (
            {"proc/stat": "cpu 0 0 0 0 0 0 0 0"},
            {"proc/stat": "cpu 60 0 10 500 0 0 0 30"},
            "busy-machine",
            "30%",
        ),
        ({f"{CPU}/cpu0/cpufreq/scaling_governor": "powersave"}, {}, "cpu-governor", "powersave"),
        (
            {f"{CPU}/cpu0/cpu_capacity": "400", f"{CPU}/cpu1/cpu_capacity": "1024"},
            {},
            "unequal-cores",
            "--cpus 1",
        ),
        ({}, {"sys/class/thermal/thermal_zone2/temp": "91000"}, "hot-machine", "91 °C"),
    ],
)
def test_each_trouble_has_its_finding(tmp_path, before, after, code, evidence):
    ((found, message),) = findings_for(tmp_path, before, after).items()
    assert found == code
    assert evidence in message


def test_waiting_for_a_core_and_a_coarse_clock(tmp_path):
    assert "40%" in findings_for(tmp_path, {}, waited_ns=400_000)["busy-machine"]
    assert list(findings_for(tmp_path, {}, run_ns=200)) == ["coarse-clock"]


@pytest.mark.parametrize(
    ("cpu", "queued", "share"),
    [(0.3, 0.7, "40%"), (0.6, 1.4, "40%"), (2, 6, None), (1, 1, None), (0.1, 0.1, None)],
    ids=["child", "two threads", "more threads than cores", "one core for two", "mostly asleep"],
)
def test_several_threads_are_held_up_only_by_waits_that_they_cannot_have_caused(tmp_path, cpu, queued, share):
    turn = {"waited_ns": None, "queued_ns": round(1e6 * queued), "totals": {"cpu": (1e6 * cpu, 1)}}
    found = findings_for(tmp_path, {}, **turn)
    assert f"at least {share}" in found["busy-machine"] if share else not found
