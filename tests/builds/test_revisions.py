"""A revision's workload runs that revision's code, and nothing reaches the checkout."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import models
import truetick
from support.commands import require_program, write
from support.repositories import Repo
from truetick.builds.placeholders import in_shell
from truetick.builds.revisions import untracked_files
from truetick.builds.revisions.layout import packages_in
from truetick.catalog.runtimes import FORMATS
from truetick.errors import UsageError, WorkloadError

BENCH = "import engine\ndef run():\n    return engine.VERSION"
#: As an editable install's finder does, it goes ahead of PYTHONPATH.
FINDER = """
    import importlib.machinery, sys
    class Finder:
        def find_spec(name, path, target=None):
            if name == "engine":
                return importlib.machinery.PathFinder.find_spec(name, [{folder!r}])
    sys.meta_path.insert(0, Finder)
"""


@pytest.fixture
def repo(folder, monkeypatch):
    monkeypatch.setenv("TRUETICK_CACHE", str(folder / "the cache's $folder"))
    repo = Repo("repo")
    monkeypatch.chdir(repo.path)
    for version in (1, 2):
        repo.commit(f"Version {version}", {"src/engine/__init__.py": f"VERSION = {version}"})
        repo.git("tag", f"v{version}")
    repo.write({"src/engine/__init__.py": "VERSION = 99", "bench.py": BENCH})
    return repo


def compare(*workloads, **settings):
    return truetick.compare(*workloads, vary="git=v1,v2", runs=1, **settings).summary.comparisons[0]


def printed(command, git="v1", **settings):
    """The number that the command prints at that revision."""
    settings |= {"times_from": "stdout", "match": r"^(\d+)", "unit": "ns"}
    return truetick.bench(cmd=command, git=git, runs=1, **settings).summary.median


@pytest.fixture
def site(folder):
    """Where an environment inside the checkout keeps its packages, and its interpreter."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "repo/.venv"], check=True)
    return next(folder.glob("repo/.venv/lib/*/site-packages")), str(folder / "repo/.venv/bin/python")


def test_the_revision_goes_ahead_of_an_editable_install(repo, site):
    packages, python = site
    write(packages / "engine.pth", str(repo.path / "src"))
    write(packages / "helper.py", "")
    repo.write({"bench.py": "import helper, mine\n" + BENCH, "mine.py": ""})
    before = repo.snapshot()
    assert compare("bench.py:run", python=python).outputs.status == "differ"
    assert printed("python -c 'import engine; print(engine.VERSION)'", python=python) == 1
    assert repo.snapshot() == before


@pytest.mark.parametrize("workload", [{"workloads": ["bench.py:run"]}, {"cmd": "python bench.py"}])
@pytest.mark.parametrize("copy", ["repo/src", "elsewhere"])
@pytest.mark.slow
def test_an_install_that_still_shadows_it_is_refused(repo, site, folder, workload, copy):
    packages, python = site
    shutil.copytree(repo.path / "src", folder / "elsewhere")
    write(packages / "finder.py", FINDER.format(folder=str(folder / copy)))
    write(packages / "engine.pth", "import finder")
    with pytest.raises(UsageError, match=rf"imports engine from .*{copy}.*not from the revision"):
        compare(*workload.get("workloads", ()), cmd=workload.get("cmd"), python=python)


def test_only_the_projects_top_packages_are_expected_of_it(repo):
    homes = "top", "top/inner", "bindings/python/bound", "backends/torch", "tests", "own/packaged"
    repo.commit("Lay it out", {"own/setup.py": ""} | {f"{home}/__init__.py": "" for home in homes})
    assert packages_in(repo.path) == ["bound", "engine", "packaged", "top"]


@pytest.mark.parametrize("command", ["{root}/program", "cat {root}/src/engine/__init__.py", "cd {root}; ls"])
def test_a_command_that_points_into_the_checkout_is_refused(repo, command):
    shutil.copy(shutil.which("true"), "program")
    with pytest.raises(UsageError, match=r"Write \{worktree\}"):
        compare(cmd=command.format(root=repo.path))


def test_a_script_outside_the_repository_must_reach_the_revision(repo, folder, monkeypatch):
    monkeypatch.chdir(folder)
    write("time.sh", 'cut -c11 "${1:-repo}/src/engine/__init__.py"')
    write("time_it.py", "import engine; print(engine.VERSION)")
    with pytest.raises(UsageError, match="runs outside the revision's worktree"):
        printed("sh time.sh", repo="repo")
    assert printed("sh time.sh {worktree}", repo="repo") == 1
    assert printed(f"{sys.executable} time_it.py", repo="repo") == 1


def test_a_program_that_was_built_in_the_checkout_is_not_lent(repo):
    shutil.copy(shutil.which("true"), "program")
    with pytest.raises(UsageError, match="not found"):
        compare(cmd="./program")


def test_a_library_of_the_checkout_is_refused(repo):
    require_program("cc", "gcc")
    subprocess.run(
        ["cc", "-shared", "-x", "c", "-o", "fast.so", "-"], input=b"int f() {return 1;}", check=True
    )
    repo.write({"bench.py": f"import ctypes\nrun = ctypes.CDLL('{repo.path}/fast.so').f"})
    with pytest.raises(UsageError, match=r"loads .*fast\.so, which is not from the revision"):
        compare("bench.py:run")


@pytest.mark.parametrize("build", ["pip install .", "make && python -m pip install --no-deps -e '.[dev]'"])
def test_a_build_may_not_install_over_the_users_environment(repo, build):
    with pytest.raises(UsageError, match=r"Use --with \{worktree\}"):
        compare("bench.py:run", build=build)


def test_the_worktree_is_named_in_settings_and_untracked_models_come_from_the_checkout(repo):
    repo.write({"models/net.onnx": "7", ".gitignore": "models"})
    assert printed('cut -c11 "$AT/engine/__init__.py"', git="v2", env={"AT": "{worktree}/src"}) == 2
    assert printed("cat models/*.onnx") == 7
    repo.write({"models/net.onnx": "42"})
    assert printed("cat models/*.onnx") == 42


@pytest.mark.parametrize("suffix", [s for s, form in FORMATS.items() if not (form.is_code or form.telltale)])
def test_an_untracked_model_of_every_format_reaches_the_worktree(repo, suffix):
    repo.write({f"models/net{suffix}": "7"})
    assert printed(f"cat models/*{suffix}") == 7


@pytest.mark.parametrize("tracked", [False, True])
def test_an_openvino_model_brings_its_weights_but_other_xml_and_what_was_built_stay(repo, tracked):
    repo.write({"out/net.xml": "<net>"})
    at = repo.commit("Add the model") if tracked else "v2"
    repo.write({"out/net.bin": "7", "out/junit.xml": "<tests>", "out/junit.bin": "1", "out/app.bin": "1"})
    repo.write({"out/kernels.so": "1"})
    assert printed("cat out/*.bin", git=at) == 7
    assert printed("ls out | wc -l", git=at) == 2


def test_a_named_model_brings_weights_of_any_name(repo):
    model = models.equal_layers(1, 2, 2)
    onnx.save(model, "net.onnx", save_as_external_data=True, location="tensors", size_threshold=0)
    size = Path("tensors").stat().st_size
    assert printed("test -f net.onnx && cat tens* | wc -c") == size


def test_a_build_that_writes_a_model_anew_leaves_the_checkouts_alone(repo, monkeypatch):
    monkeypatch.setattr(untracked_files.copy_into, "__defaults__", (0,))
    repo.write({"net.onnx": "7"})
    assert printed("cat net.onnx", build="echo 8 > net.onnx") == 8
    assert Path("net.onnx").read_text() == "7"


def test_an_artifact_that_is_a_program_is_run(repo):
    build = "echo '#!/bin/sh' > app; echo echo $(cut -c11 src/engine/__init__.py).00 ms >> app; chmod +x app"
    assert compare(artifact="app", build=build, times_from="stdout").ratio == pytest.approx(2)


def test_an_artifact_is_each_builds_own(repo):
    for layers in (1, 2):
        onnx.save(models.equal_layers(layers, 2, 2), f"../{layers}.onnx")
    build = f"mkdir out; cp {repo.path.parent}/$(cut -c11 src/engine/__init__.py).onnx out/net.onnx"
    result = truetick.compare(artifact="out/net.onnx", build=build, vary="git=v1,v2", runs=1, explain=False)
    (sides,) = result.sides
    assert sides.baseline.subject.workload.sha256 != sides.candidate.subject.workload.sha256
    repo.write({"typo.onnx": "the checkout's"})
    with pytest.raises(WorkloadError, match=r"made no typo\.onnx"):
        compare(artifact="typo.onnx", build=build)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "nor its runtime is in the repository"),
        ({"build": "true"}, "nor its runtime is in the repository"),
        ({"env": {"PYTHONPATH": "{worktree}/typo"}}, "loads no module or library from"),
    ],
)
def test_a_model_that_would_use_nothing_of_the_revision_is_refused(repo, settings, words):
    onnx.save(models.equal_layers(1, 2, 2), "net.onnx")
    with pytest.raises(UsageError, match=words):
        compare("net.onnx", **settings)


def test_a_model_runs_on_the_runtime_that_the_build_links_into_the_worktree(repo):
    runtime = Path(importlib.util.find_spec("onnxruntime").origin).parent
    onnx.save(models.equal_layers(1, 2, 2), "net.onnx")
    build, env = f"mkdir out; ln -s '{runtime}' out", {"PYTHONPATH": "{worktree}/out"}
    assert truetick.bench("net.onnx", git="v1", build=build, env=env, runs=1).summary.count == 1


@pytest.mark.slow
@pytest.mark.parametrize("state", ["in the checkout", "since removed", "never fetched"])
def test_each_revision_has_its_own_submodules(repo, folder, monkeypatch, state):
    for name, value in {"COUNT": "1", "KEY_0": "protocol.file.allow", "VALUE_0": "always"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    inner, library = Repo(folder / "inner"), Repo(folder / "library")
    inner.commit("Begin", {"tens": "4"})
    library.git("submodule", "add", "../inner", "inner")
    library.commit("One", {"ones": "1"})
    repo.git("submodule", "add", "../library", "deps/library")
    repo.git("submodule", "update", "--init", "--recursive")
    old = repo.commit("Add the library")
    library.commit("Two", {"ones": "2"})
    repo.git("submodule", "update", "--remote")
    new = repo.commit("Update the library")
    if state == "never fetched":
        repo.git("clone", repo.path, "../clone")
        os.chdir("../clone")
    else:
        for source in (inner, library):
            shutil.rmtree(source.path)
    if state == "since removed":
        repo.git("rm", "deps/library")
        repo.commit("Drop the library")
    command = "cat deps/library/inner/tens deps/library/ones"
    assert [printed(command, git=commit) for commit in (old, new)] == [41, 42]


@pytest.mark.slow
def test_a_revision_can_be_installed_into_an_environment_of_its_own(repo):
    project = "[project]\nname = 'engine'\nversion = '1'"
    commits = [
        repo.commit("Package it", {"pyproject.toml": project, "src/engine/__init__.py": f"VERSION = {n}"})
        for n in (3, 4)
    ]
    command = "python -c 'import engine; print(engine.VERSION * (\"site-packages\" in engine.__file__))'"
    assert [printed(command, git=commit, with_="{worktree}") for commit in commits] == [3, 4]


def test_a_build_sees_its_tag_from_a_bare_repository_and_inside_a_hook(repo, folder, monkeypatch):
    repo.git("clone", "--bare", ".", "../bare.git")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("GIT_DIR", str(repo.path / ".git"))
    before = repo.snapshot()
    assert printed("cut -c2 version", repo="bare.git", build="git describe --tags > version") == 1
    assert repo.snapshot() == before


def test_advice_names_the_users_file_and_not_its_copy(repo):
    with pytest.raises(UsageError, match=r"Write it like bench\.py:run"):
        compare("bench.py")


def test_uncommitted_changes_are_said_to_be_left_out(repo, cli):
    outcome = cli("compare", "--cmd", "true", "--vary", "git=v1,HEAD", "--runs", 1)
    assert outcome.err.count("uncommitted") == 1


def test_the_cache_is_listed_and_cleared_and_other_files_in_it_stay(repo, cli):
    assert printed("cat out/n", build="mkdir out; echo 3 > out/n; chmod 500 out") == 3
    mine = Path(os.environ["TRUETICK_CACHE"], "revisions", "mine")
    mine.mkdir()
    assert repo.git("rev-parse", "--short=10", "v1") in cli("cache").out
    assert cli("cache", "--clear", "revision").status == 2
    assert "Removed 0 items" in cli("cache", "--clear", "environments").out
    assert "Removed 1 item" in cli("cache", "--clear").out
    assert [path for path in mine.parent.iterdir() if path.is_dir()] == [mine]


@given(st.text("a $'\"\\`*;\n", min_size=1), st.sampled_from(["{}", "'{}'", '"{}"', "''{}", "\"\"'{}'"]))
def test_a_worktrees_name_stays_one_word_in_the_shell(name, quoting):
    command = in_shell("printf %s " + quoting.format("{worktree}"), Path("/", name))
    assert subprocess.run(["sh", "-c", command], capture_output=True, text=True).stdout == f"/{name}"


@pytest.mark.parametrize("line", ["cd {} && ./bench", "make -C {} bench"])
def test_a_command_may_not_work_in_a_folder_of_the_checkout(repo, line):
    repo.write({"out/bench": ""})
    with pytest.raises(UsageError, match=r"Write \{worktree\}/out instead"):
        printed(line.format(repo.path / "out"))


def test_the_checkouts_libraries_may_not_hide_the_revisions(repo, monkeypatch):
    repo.write({"out/libengine.so": ""})
    monkeypatch.setenv("LD_LIBRARY_PATH", str(repo.path / "out"))
    build = "mkdir out; touch out/libengine.so"
    with pytest.raises(UsageError, match=r"Add --env LD_LIBRARY_PATH=\{worktree\}/out"):
        printed("echo 7", build=build)
    assert printed("echo 7", build=build, env={"LD_LIBRARY_PATH": "{worktree}/out"}) == 7


def test_a_script_that_names_the_checkout_is_pointed_out_once(repo, cli):
    repo.write({"mine.sh": f"cd {repo.path}\n"})
    outcome = cli("compare", "--cmd", "sh mine.sh", "--vary", "git=HEAD,main", "--runs", 1)
    assert (outcome.status, outcome.err.count("mine.sh names your checkout")) == (0, 1)


@pytest.mark.slow
def test_a_build_output_that_comes_from_the_checkout_is_named(repo, cli):
    repo.write({"out/bench.sh": "echo 5.000 ms"})
    flags = "--cmd", "sh out/bench.sh", "--times-from", "stdout", "--runs", 6
    note = "These files came from your checkout, not from the revision: out/bench.sh."
    assert note in cli("compare", "--vary", "git=v1,v2", *flags).out
    cli("bisect", "--good", "v1", "--bad", "v2", *flags, "-o", "../saved.json")
    assert note in cli("show", "../saved.json").out
    built = cli(
        "compare", "--vary", "git=v1,v2", "--build", "mkdir out; echo echo 5 ms >out/bench.sh", *flags
    )
    assert (built.status, note in built.out) == (0, False)


@pytest.mark.parametrize(
    ("written", "said"),
    [(r"'\{worktree}'", r"\/a b"), (r"'\\{worktree}'", r"\\/a b"), (r"\{worktree}", "{worktree}")],
)
def test_a_backslash_hides_a_placeholder_only_where_the_shell_escapes(written, said):
    command = in_shell(f"printf %s {written}", Path("/a b"))
    assert subprocess.run(["sh", "-c", command], capture_output=True, text=True).stdout == said


@pytest.mark.parametrize(
    ("printed", "said"),
    [
        ("error.c:1: warning: x\na.c:2:5: error: no y\nmake: *** [all] Error 1\n", ": a.c:2:5: error: no y"),
        ("a.c:1:9: fatal error: b.h: absent\nninja: build stopped.\n", ": a.c:1:9: fatal error: b.h: absent"),
        ("a.c(3): error C2065: no y\r\nBuild FAILED.\r\n", ": a.c(3): error C2065: no y"),
        ("error[E0425]: no y\nerror: could not compile `a`\n", ": error[E0425]: no y"),
        ("CMake Error at a:8:\n  No CURL.\n\nSee also b.log.\n", ": CMake Error at a:8: No CURL"),
        ("Traceback:\n  raise error\nValueError: no y\n\n", ": ValueError: no y"),
        ("", ""),
    ],
)
def test_a_failed_build_gives_its_cause_and_not_just_its_last_line(repo, folder, printed, said):
    (folder / "printed").write_bytes(printed.encode())
    with pytest.raises(WorkloadError) as failure:
        compare("bench.py:run", build=f"cat {folder / 'printed'}; exit 2")
    assert f"failed with status 2{said}. See" in str(failure.value)
