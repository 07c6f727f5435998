"""Naming and describing the code at an address, in real libraries."""

import ctypes
import os
import platform
import random
import subprocess
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from support.sampling import compiled
from truetick.importers.sampling.elf import readable
from truetick.importers.sampling.instructions import width_of
from truetick.importers.sampling.symbols import FrameTable, library_name
from truetick.results.functions import CodeFile
from truetick.worker.sampling.libraries import chosen_variants, read_part
from truetick.worker.system import system

SOURCE = r"""
int exported(int x) { return 3 * x + 1; }
__attribute__((noinline, used)) static int hidden(int x) { return 5 * x + 2; }
__asm__(".text\n.p2align 4\nby_hand: .fill 16, 4, 0x90909090\n");
int caller(int x) { return hidden(x) + hidden(x + 1); }
"""


class _Here:
    def read_code(self, path, offset, size):
        return read_part(path, offset, size)

    def find_variants(self, path, names):
        return chosen_variants(path, names)


def names_at(path, *offsets):
    table, file = FrameTable(), CodeFile(path, os.path.getsize(path), 0)
    table.source = _Here()
    frames = table.native([(file, offset) for offset in offsets])
    table.describe()
    return [table.frames[frame].name for frame in frames]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """With and without symbols, and each symbol's offset and size."""
    base = tmp_path_factory.mktemp("elf")
    path = compiled(SOURCE, str(base / "lib.so"), "-O0", "-shared", "-fPIC", "-fno-toplevel-reorder")
    subprocess.run(["strip", path, "-o", base / "stripped.so"], check=True)
    with open(path, "rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        return path, str(base / "stripped.so"), {s.name: (s["st_value"], s["st_size"]) for s in symbols}


def test_a_symbol_names_only_the_code_that_it_covers(library):
    path, stripped, symbols = library
    start, size = symbols["hidden"]
    assert names_at(path, start + size - 1) == ["hidden"]
    assert names_at(stripped, symbols["exported"][0] + 1) == ["exported"]
    assert names_at(stripped, start + 4) == [f"{start:#x}-{start + size:#x}"]


def test_code_without_unwind_records_is_one_range(library):
    _, stripped, symbols = library
    gap = f"{sum(symbols['hidden']):#x}-{symbols['caller'][0]:#x}"
    assert [names_at(stripped, symbols["by_hand"][0] + at) for at in (0, 60)] == [[gap]] * 2


def test_a_caller_is_believed_only_of_a_function_that_keeps_a_frame_pointer(library):
    path, _, symbols = library
    caller = symbols["caller"][0] + 8
    assert names_at(path, symbols["hidden"][0] + 8, caller) == ["caller", "hidden"]
    assert len(names_at(path, symbols["by_hand"][0], caller)) == 1


def test_an_indirect_function_is_named_by_its_variant_on_the_target():
    address = ctypes.cast(ctypes.CDLL(None).strlen, ctypes.c_void_p).value
    (mapped,) = [each for each in system.mapped_code(os.getpid()) if each.start <= address < each.end]
    assert (
        names_at(mapped.path, address - mapped.start + mapped.offset + 4)[-1].strip("_").startswith("strlen")
    )


def test_a_damaged_file_gives_some_name_and_no_error(library, folder):
    content, chance = Path(library[0]).read_bytes(), random.Random(0)
    for _ in range(60):
        damaged = bytearray(content[: chance.choice([len(content), chance.randrange(len(content))])])
        for _ in range(30 if damaged else 0):
            damaged[chance.choice([1, -1]) * chance.randrange(min(len(damaged), 2000))] = chance.randrange(
                256
            )
        Path("damaged.so").write_bytes(damaged)
        assert len(names_at(str(folder / "damaged.so"), library[2]["hidden"][0])) == 1


@pytest.mark.parametrize(
    ("machine", "code", "width"),
    [
        ("EM_X86_64", "f30f59c1 0f28d0 0f57c9 f30f58c2 c3", "scalar"),  # mulss, movaps, xorps, addss
        ("EM_X86_64", "0f59c1 4883c010 0f58c2 c3", "128-bit"),  # mulps, add, addps
        ("EM_X86_64", "660f383dc1 c3", "128-bit"),  # pmaxsd, which only sounds scalar
        ("EM_X86_64", "c5fc59c1 4883c020 c3", "256-bit"),
        ("EM_X86_64", "62f17c4859c1 c3", "512-bit"),
        ("EM_X86_64", "4883c001 c3 62f17c4859c1", "scalar"),  # What follows a return is not reached.
        ("EM_AARCH64", "20cc224e c0035fd6", "128-bit"),  # fmla v0.4s
        ("EM_AARCH64", "2008221e c0035fd6", "scalar"),  # fmul s0
        ("EM_RISCV", "13000000", None),
    ],
)
def test_the_width_of_what_is_executed(machine, code, width):
    assert width_of(machine, lambda at: bytes.fromhex(code)[at:], [(0, 1)]) == width


@pytest.mark.parametrize(
    ("machine", "loop", "branch", "after"),
    [
        ("EM_X86_64", "0f59c2 0f58c1 4839d0", "75f5", "4883c001"),  # mulps, addps, cmp; jne; add
        ("EM_AARCH64", "20cc224e 000400f1", "c1ffff54", "00040091"),  # fmla, subs; b.ne; add
    ],
)
def test_a_sample_on_a_loops_last_branch_has_the_width_of_the_loop(machine, loop, branch, after):
    code = bytes.fromhex(loop + branch + 12 * after)
    assert width_of(machine, lambda at: code[at:], [(len(bytes.fromhex(loop)), 1)]) == "128-bit"


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("gemm.constprop.0.isra.0", "gemm"),
        ("_ZN3foo3barIfEEvPT_i.cold", "foo::bar<float>"),
        ("_ZNK3FooclEi", "Foo::operator()"),
        ("_ZN12_GLOBAL__N_14packEPFviE", "pack"),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
        ("_Znot a symbol", "_Znot a symbol"),
    ],
)
def test_symbols_are_made_readable(symbol, name):
    assert readable(symbol) == name


def test_a_library_has_one_name_in_every_release():
    tag = f"cpython-311-{platform.machine()}-linux-gnu"
    paths = ["/l/libm.so.6", "/l/libblas-0a1b2c3d.so.3.1", f"/l/core.{tag}.so", "/l/tool (deleted)", "//anon"]
    assert list(map(library_name, paths)) == ["libm", "libblas", "core", "tool", "memory"]
