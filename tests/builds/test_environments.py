"""Cached environments. All but the slow tests install from a folder of wheels made here."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import pytest

import models
import truetick
from support.commands import codes, run_command, write
from support.wheels import index, make_wheel  # noqa: F401
from truetick.builds.cache import cached
from truetick.builds.python.index import uv_index_settings
from truetick.builds.python.installer import why_failed
from truetick.builds.tools import ToolResult


@pytest.mark.usefixtures("index")
@pytest.mark.slow
def test_each_side_gets_its_release_on_top_of_the_users_packages_and_it_is_cached(cli):
    arguments = "compare", "work.py:run", "--vary", "engine==1.0,2.0", "--runs", 1, "--json"
    first, second = cli(*arguments), cli(*arguments)
    (change,) = first.json["summary"]["comparisons"]
    assert change["differences"] == [{"what": "engine", "baseline": "1.0", "candidate": "2.0"}]
    assert change["outputs"]["status"] == "differ"
    assert (first.err.count("Installing"), second.err) == (2, "")


@pytest.mark.usefixtures("index")
def test_a_release_that_only_complains_about_numpy_gets_an_older_one():
    make_wheel("numpy", "1.26.0")
    make_wheel("numpy", "2.0.0")
    complaint = "import numpy\nif numpy.VERSION > '2': print('AttributeError: _ARRAY_API not found')"
    make_wheel("engine", "0.1", complaint, ["numpy"])
    assert (
        truetick.bench("work.py:run", with_="engine==0.1", runs=1).subject.environment.packages["numpy"]
        == "1.26.0"
    )


@pytest.mark.usefixtures("index")
def test_an_illegal_instruction_at_import_is_not_tried_again(folder):
    crash = f"import os, signal\nopen({str(folder / 'tries')!r}, 'a').write('x')\n"
    make_wheel("engine", "0.3", crash + "os.kill(os.getpid(), signal.SIGILL)")
    make_wheel("numpy", "1.26.0")
    with pytest.raises(truetick.WorkloadError, match="built for a newer processor"):
        truetick.bench("work.py:run", with_="engine==0.3")
    assert Path("tries").read_text() == "x"


@pytest.mark.usefixtures("index")
@pytest.mark.parametrize(
    ("requirement", "status", "message"),
    [
        ("engine==9.9", 2, "no version of engine==9.9"),
        ("engine==0.2", 3, "does not import: ImportError: undefined symbol"),
        ("engine=1", 2, "not a requirement"),
        ("./absent.whl", 2, "no such file"),
    ],
)
@pytest.mark.slow
def test_what_cannot_be_installed_is_named_and_never_cached(cli, requirement, status, message):
    make_wheel("engine", "0.2", "raise ImportError('undefined symbol')")
    for _ in range(2):
        outcome = cli("bench", "work.py:run", "--with", requirement)
        assert outcome.status == status
        assert message in outcome.err


@pytest.mark.usefixtures("index")
@pytest.mark.slow
def test_a_rebuilt_wheel_is_not_served_from_the_cache():
    write("work.py", "import engine\ndef run():\n    open('seen', 'w').write(engine.BUILD)")
    for build in ("first", "second"):
        truetick.bench("work.py:run", with_=make_wheel("engine", "3.0", f"BUILD = {build!r}"), runs=1)
        assert Path("seen").read_text() == build


@pytest.mark.usefixtures("index")
@pytest.mark.slow
def test_commands_at_once_build_an_environment_once():
    with ThreadPoolExecutor() as pool:
        outcomes = list(
            pool.map(
                lambda _: run_command("bench", "work.py:run", "--with", "engine==1.0", "--runs", 1), range(3)
            )
        )
    assert [outcome.status for outcome in outcomes] == [0, 0, 0]
    assert sum(outcome.err.count("Installing") for outcome in outcomes) == 1


def test_a_build_that_was_cut_short_starts_afresh():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("test", "recipe", interrupted)
    folder = cached("test", "recipe", lambda folder: (folder / "whole").touch())
    assert ((folder / "whole").exists(), (folder / "half").exists()) == (True, False)


def test_uv_follows_pips_index_unless_it_has_its_own(folder, monkeypatch):
    (folder / "pip.conf").write_text("[global]\nindex-url = http://127.0.0.1:1/simple\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(folder / "pip.conf"))
    for name in ("PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX"):
        monkeypatch.delenv(name, raising=False)
    assert uv_index_settings()[1]["UV_INDEX_URL"] == "http://127.0.0.1:1/simple"
    (folder / "uv.toml").write_text('index-url = "http://127.0.0.1:2/simple"\n')
    assert uv_index_settings() == ([], {})


@pytest.mark.slow
def test_an_old_onnxruntime_comes_out_working(lrn_cnn):
    result = truetick.compare(lrn_cnn, vary="onnxruntime==1.16.3,1.21.0", threads=1, runs=2)
    (change,) = result.summary.comparisons
    differences = {d.what: (d.baseline, d.candidate) for d in change.differences}
    assert differences["onnxruntime"] == ("1.16.3", "1.21.0")
    assert result.sides[0].baseline.subject.environment.packages["numpy"].startswith("1.26")
    assert change.outputs.status == "agree"
    assert (
        sum(
            row.baseline_nodes == row.candidate_nodes == [f"lrn{n}"]
            for row in change.operators
            for n in "123"
        )
        == 3
    )


@pytest.mark.slow
def test_the_release_that_moved_a_gemm_to_float16_shows_that(folder):
    onnx.save(models.gemm_f16_mlp(), "m.onnx")
    result = truetick.compare("m.onnx", vary="onnxruntime==1.28.0,1.29.0", threads=1, runs=1)
    gemm = next(row for row in result.summary.comparisons[0].operators if "fc1" in row.candidate_nodes)
    assert "fused fc1" in gemm.baseline_nodes
    assert "outputs-differ" not in codes(result)


@pytest.mark.slow
def test_a_built_wheel_works_outside_the_checkout(folder, bare_python):
    from uv import find_uv_bin

    project = Path(__file__).parents[2]
    subprocess.run([find_uv_bin(), "build", "--quiet", "--out-dir", folder, project], check=True)
    (wheel,) = folder.glob("*.whl")
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", bare_python, "new"], check=True)
    subprocess.run(
        [find_uv_bin(), "pip", "install", "--quiet", "--python", "new", f"{wheel}[onnxruntime]"], check=True
    )
    onnx.save(models.lrn_cnn(), "m.onnx")
    done = subprocess.run(
        ["new/bin/truetick", "profile", "m.onnx", "--runs", "2"], capture_output=True, text=True
    )
    assert "LRN" in done.stdout, done.stderr


def test_a_long_failure_keeps_what_failed_and_its_cause():
    said = why_failed(
        ToolResult(1, "Failed to build a\n" + "compiling\n" * 500 + "Caused by: no space left.")
    )
    assert said.startswith("Failed to build a")
    assert said.endswith("Caused by: no space left")
    assert len(said) < 700
