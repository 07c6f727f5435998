"""`device-memory`, against the stand-in for NVML and one for PyTorch's allocator."""

# ruff: noqa: F811

import sys
from types import SimpleNamespace

import pytest

import truetick
from support.commands import eventually, write
from support.gpus import driver, stand_in_folder  # noqa: F401
from truetick.errors import UsageError
from truetick.worker.meters.device_memory import DeviceMemory


def meter():
    made = DeviceMemory(own_process=True)
    made.loaded(SimpleNamespace(runs_in_process=True, spec={"device": "cuda"}))
    return made


def test_the_peak_within_a_run_is_found_and_other_programs_are_not_counted(driver):
    def run():
        driver.hold_megabytes(700)
        polls = driver["memory_polls"]
        assert eventually(lambda: driver["memory_polls"] > polls + 4)
        driver.hold_megabytes(300)

    driver.hold_megabytes(300)
    assert meter().read(run) == {"device-memory": 700e6}
    assert meter().notes() == []


@pytest.mark.parametrize("megabytes", [0, -1], ids=["not listed", "not available"])
def test_without_the_drivers_figure_it_is_pytorchs_or_none(driver, monkeypatch, megabytes):
    driver.hold_megabytes(megabytes)
    monkeypatch.delitem(sys.modules, "torch.cuda", raising=False)
    assert meter().read(pytest.fail) == {"device-memory": None}
    allocator = SimpleNamespace(
        is_initialized=lambda: True, device_count=lambda: 2, max_memory_reserved=[0, 2**26].__getitem__
    )
    monkeypatch.setitem(sys.modules, "torch.cuda", allocator)
    assert meter().read(pytest.fail) == {"device-memory": 2**26}
    assert "PyTorch's allocator" in meter().notes()[0]


@pytest.mark.slow
def test_it_is_compared_and_gated(folder, stand_in_folder):
    source = """
        import ctypes

        gpu = ctypes.CDLL("libcuda.so.1")
        gpu.launch.argtypes = ctypes.c_void_p, ctypes.c_int64
        gpu.use_device(0)

        def run(megabytes):
            gpu.hold_megabytes(megabytes)
            gpu.launch(None, 200_000)
    """
    write("work.py", source)
    (change,) = truetick.compare(
        "work.py:run",
        vary="arg.megabytes=400,600",
        device="cuda",
        env={"LD_LIBRARY_PATH": str(stand_in_folder)},
        fail_above={"device-memory": "10%"},
    ).summary.comparisons
    assert (change.outcome, change.gate.ratio) == ("regressed", pytest.approx(1.5))


def test_it_needs_a_device(folder):
    with pytest.raises(UsageError, match="device-memory needs --device"):
        truetick.bench(write("work.py", "def run(): pass") + ":run", metric="device-memory")
