"""`truetick init`."""

import errno
import os
import re
import shutil
import tomllib
from pathlib import Path

import onnx
import pytest
from onnx import TensorProto, helper

from support.commands import write
from truetick.suite.file import parse_suite

WORK = "def run():\n    return sum(range(1000))\n"
SUITE = Path("truetick.toml")


def workloads(path=SUITE):
    return [entry["workload"] for entry in tomllib.loads(path.read_text())["entry"]]


def save_model(name, shape, dtype=TensorProto.FLOAT):
    x, y = (helper.make_tensor_value_info(tensor, dtype, shape) for tensor in "xy")
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "test", [x], [y])
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), name)


def checked(cli):
    SUITE.write_text(SUITE.read_text().replace("[defaults]\n", "[defaults]\nruns = 3\n"))
    return [(e["name"], e["outcome"]) for e in cli("check", "--json").json["summary"]["check"]["entries"]]


def test_what_it_writes_passes_a_check(cli, lrn_cnn):
    write("src/work.py", "import nearby\n" + WORK + "def needs(x): ...\ndef predict(x, *, k, n=1): ...")
    write("src/nearby.py", "")
    write("absent.py", "import no_such_package.inner\n" + WORK)
    write("lfs.onnx", "version https://git-lfs.github.com/spec/v1\n")
    save_model("text.onnx", [1], TensorProto.STRING)
    outcome = cli("init")
    assert outcome.status == 0
    assert all(words in outcome.err for words in ("2 workloads", "Commented out 4", "truetick check"))
    text = SUITE.read_text()
    assert '# workload = "src/work.py:predict"\n# arg.x = ...\n# arg.k = ...\n' in text
    assert all(reason in text for reason in ("Git LFS pointer", "is text", "imports no_such_package"))
    assert checked(cli) == [(lrn_cnn, "measured"), ("src/work.py:run", "measured")]


def test_every_commented_key_is_valid_once_uncommented(cli, folder):
    save_model("m.onnx", ["batch_size", 'odd "size".\n', None])
    cli("init")
    (entry,) = parse_suite(re.sub(r"(?m)^# (?=\S.* = )", "", SUITE.read_text()).encode(), "truetick.toml")
    assert entry.values["dim.batch_size"] == 1
    assert {"threads", "max_time", "requirements", 'dim.odd "size".\n'} < entry.values.keys()


def test_it_runs_nothing_and_takes_only_what_is_meant_to_be_timed(cli, lrn_cnn):
    trap = "open('ran', 'w')\n"
    write("trap/__init__.py", trap)
    write("work.py", f"import trap.inner\n{trap}{WORK}{WORK}async def bench_io(n=1): ...\ndef main(): ...")
    write("server.py", "@app.post('/')\ndef predict(): ...\n@torch.no_grad()\ndef run_inference(): ...")
    Path("weights.pt").write_bytes(b"cbuiltins\nopen\n(Vran\nVw\ntR.")
    write("layout.xml", "<network-security-config/>")
    Path("lib.so").write_bytes(b"\x7fELF")
    write("old.py", "print 'run'")
    write("test_work.py", WORK)
    for skipped in (".git", "env", "conda", "a/node_modules"):
        write(f"{skipped}/work.py", WORK)
        shutil.copy(lrn_cnn, skipped)
    write("env/pyvenv.cfg", "")
    write("conda/conda-meta/history", "")
    os.mkfifo("pipe.onnx")
    os.symlink(".", "loop")
    assert "Skipped old.py" in cli("init").err
    assert workloads() == [lrn_cnn, "server.py:run_inference", "work.py:run", "work.py:bench_io"]
    assert "# [[entry]]" not in SUITE.read_text()
    assert not Path("ran").exists()


@pytest.mark.slow
def test_any_file_name_stays_text(cli, folder):
    names = ['a"\n[[entry]]\ncmd = "false"\n#', "b\\c\x7f\t", "[d]*", "é 😀", "~root"]
    for name in names:
        write(f"{name}.py", WORK)
        write(f"{name}.onnx", "corrupt")
    for unusable in (os.fsdecode(b"\xff"), "{worktree}"):
        write(f"{unusable}.py", WORK)
    assert cli("init").status == 0
    assert SUITE.read_text().count("Rename the file.") == 2
    assert sorted(workloads()) == sorted(f"{name.replace('~', './~')}.py:run" for name in names)
    assert [outcome for _, outcome in checked(cli)] == ["measured"] * len(names)


def test_a_runtime_that_is_missing_is_asked_for(cli, lrn_cnn, monkeypatch):
    monkeypatch.setattr("importlib.metadata.distributions", list)
    cli("init")
    assert tomllib.loads(SUITE.read_text())["entry"] == [{"workload": lrn_cnn, "with": "onnxruntime"}]


def test_paths_start_from_the_files_folder(cli, lrn_cnn):
    write("my bench/work.py", WORK)
    assert "truetick check 'my bench/a.toml' --against" in cli("init", "my bench/a.toml").err
    assert workloads(Path("my bench/a.toml")) == ["work.py:run"]


@pytest.mark.parametrize("make", [lambda: SUITE.write_text("mine"), lambda: SUITE.symlink_to("elsewhere")])
def test_nothing_is_overwritten(cli, folder, make):
    write("work.py", WORK)
    make()
    before = SUITE.lstat()
    outcome = cli("init")
    assert (outcome.status, "already exists" in outcome.err) == (2, True)
    assert (SUITE.lstat().st_ino, SUITE.lstat().st_size) == (before.st_ino, before.st_size)
    assert sorted(os.listdir()) == ["truetick.toml", "work.py"]


def test_with_nothing_to_time_it_says_why_and_writes_nothing(cli, folder):
    write("work.py", "def run(size): ...")
    outcome = cli("init")
    assert (outcome.status, os.listdir()) == (2, ["work.py"])
    assert "work.py:run: The function needs arguments" in outcome.err


def test_a_full_disk_leaves_no_empty_file_in_the_way(cli, folder, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write("work.py", WORK)
    monkeypatch.setattr(os, "fsync", full)
    outcome = cli("init")
    assert (outcome.status, "No space left" in outcome.err, os.listdir()) == (2, True, ["work.py"])
