"""What the agent takes from a Cortex-M3 at -Os."""

import subprocess

import pytest

from support.boards import STRICT, agent_size, instructions_a_hook, require_cross_tools
from truetick.builds.compilers.firmware import agent_files, write_files


def test_flash_and_ram_are_within_budget_and_no_library_is_called(tmp_path):
    size = agent_size(tmp_path)
    assert 0 < size["flash"] <= 3000
    assert 0 < size["ram"] + size["stack"] <= 256
    # A heap, floating point or memcpy would be a symbol from outside.
    assert subprocess.check_output(["arm-none-eabi-nm", "--undefined-only", tmp_path / "truetick.o"]) == b""


@pytest.mark.slow
@pytest.mark.parametrize("counter", ["FPGA_UP", "SYSTICK_PORT"])
def test_a_hook_takes_at_most_50_instructions(counter):
    plain, profiled = instructions_a_hook(counter)
    assert 0 < plain < profiled <= 50


@pytest.mark.parametrize("core", ["cortex-m0", "cortex-m4"])
def test_the_agent_and_its_bare_metal_port_are_strict_c99(tmp_path, core):
    require_cross_tools()
    write_files(agent_files(["cortex-m"]), tmp_path)
    command = ["arm-none-eabi-gcc", f"-mcpu={core}", "-mthumb", "-ffreestanding", *STRICT, "-c"]
    done = subprocess.run([*command, "truetick.c", "truetick_cortex_m.c"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
