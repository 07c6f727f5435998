import textwrap
from itertools import product

import pytest

from truetick import UsageError
from truetick.builds.python.requirement_files import requirements_in
from truetick.catalog.settings import SETTINGS
from truetick.suite.file import naming_keys, parse_suite

ENTRY = '[[entry]]\ncmd = "true"\n'


def parsed(text):
    return parse_suite(textwrap.dedent(text).encode(), "truetick.toml")


def test_globs_and_matrices_make_entries_with_stable_names(folder):
    (folder / "m/deep").mkdir(parents=True)
    for name in ("m/b.onnx", "m/deep/a.onnx", "x[1].onnx", "one.py"):
        (folder / name).touch()
    entries = parsed("""
        [[entry]]
        workload = ["m/**/*.onnx", "x[1].onnx"]
        [[entry]]
        name = "steps"
        workload = "*.py:run"
        matrix = { threads = [1, 4], arg.size = [8] }
        [[entry]]
        workload = "m/b.onnx"
        on = "ssh://pi"
    """)
    assert [entry.name for entry in entries] == [
        "m/b.onnx",
        "m/deep/a.onnx",
        "x[1].onnx",
        "steps one.py:run threads=1 arg.size=8",
        "steps one.py:run threads=4 arg.size=8",
        "m/b.onnx on=ssh://pi",
    ]
    assert entries[4].values == {"threads": 4, "arg.size": 8}


def test_an_entry_overrides_the_defaults_key_by_key():
    (entry,) = parsed("""
        [defaults]
        max-time = "5s"
        with = ["a==1", "b==1"]
        env = { A = "1", B = true }
        matrix.threads = [1, 2]
        [[entry]]
        cmd = "true"
        runs = 3
        threads = 8
        with = "b==2"
        env.A = "2"
        option.session.intra = 1
        arg.config = { depth = 2 }
    """)
    assert entry.values == {
        "runs": 3,
        "threads": 8,
        "with.a": "a==1",
        "with.b": "b==2",
        "env.A": "2",
        "env.B": "true",
        "option.session.intra": 1,
        "arg.config": {"depth": 2},
    }


def test_a_file_saved_on_windows_reads_the_same():
    assert parse_suite(ENTRY.replace("\n", "\r\n").encode("utf-8-sig"), "") == parsed(ENTRY)
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        parse_suite(ENTRY.encode("utf-16"), "")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (ENTRY + "treads = 1", "[[entry]] 1: Unknown key 'treads'. Did you mean 'threads'?"),
        (
            ENTRY + "[defaults]\nfail_abov = 1",
            "[defaults]: Unknown key 'fail_abov'. Did you mean 'fail_above'?",
        ),
        (ENTRY + "matrix.thread = [1]", "matrix: Unknown key 'thread'. Did you mean 'threads'?"),
        (ENTRY + "[default]", "Unknown table 'default'. Did you mean 'defaults'?"),
        ("threads = 1\n" + ENTRY, "threads is outside any table"),
        (ENTRY + ENTRY + "threads = 0", "[[entry]] 2: threads takes a whole number"),
        (ENTRY + "threads = true", "threads takes a whole number"),
        (ENTRY + "dim.batch = 'x'", "dim.batch takes a whole number"),
        (ENTRY + "fail_above = 5", "fail_above 5 is ambiguous"),
        (ENTRY + "fail_above = 0.5", "fail_above 0.5 is ambiguous"),
        (ENTRY + "max_time = 'soon'", "max_time takes a duration"),
        (ENTRY + "max_time = 1\nmax-time = 2", "given twice"),
        (ENTRY + "max_time = 1\nruns = 2", "runs cannot be combined with max_time"),
        (ENTRY + "on = ['local', 'ssh://pi']", "write matrix.on = [...]"),
        (ENTRY + "on = { host = 'pi' }", "on takes a value, not a table"),
        (ENTRY + "matrix.threads = 2", "threads takes a list"),
        (ENTRY + "on = 'shh://pi'", "on: Unknown target 'shh'. Did you mean 'ssh'?"),
        (ENTRY + "matrix.runtime = ['tvm', 'litrt']", "Unknown runtime 'litrt'. Did you mean 'litert'?"),
        (ENTRY + "explain = 'no'", "explain takes true or false"),
        (ENTRY + "git = 'main'", "Unknown key 'git'"),
        (ENTRY + "workload = 'a.onnx'", "exactly one of"),
        (ENTRY + ENTRY, "lists 'true' twice"),
        ("[[entry]]\nworkload = 'models/*.onnx'", "models/*.onnx matches no file"),
        ("[[entry]]\nworkload = 'gone.py:run'", "gone.py does not exist"),
        ("[[entry]]\nworkload = 3", "workload takes text"),
        ("[entry]\ncmd = 'true'", "Add [[entry]]"),
        ("", "lists no entries"),
        (ENTRY + "fail_above = 5%", "at line 3, column 15). The line is 'fail_above = 5%'"),
        (ENTRY + "threads =\xa01", "'threads =\\xa01'"),
    ],
)
def test_a_mistake_is_reported_with_its_place_and_key(folder, text, said):
    with pytest.raises(UsageError) as caught:
        parsed(text)
    assert str(caught.value).startswith("truetick.toml")
    assert said in str(caught.value)


@pytest.mark.parametrize(
    "line",
    [
        "env.HF_TOKEN = hunter2abc",
        'env.HF_TOKEN = "hunter2abc',
        "env = { A = 1, 'DB_PASSWORD' = 'hunter2abc'",
        "with = [https://me:hunter2abc@example.org/a.whl]",
    ],
)
def test_a_line_that_is_not_toml_is_quoted_without_its_secret(folder, line):
    with pytest.raises(UsageError, match=r"The line is .*<secret") as caught:
        parsed(f"{ENTRY}{line}\n")
    assert "hunter2" not in str(caught.value)


def test_requirements_are_read_as_pip_reads_them():
    files = {
        "ci/all.txt": b"\xef\xbb\xbf-r ../base.txt\r\nb==2 \\\r\n  --hash=sha256:00 # a\r\n-e .\r\n",
        "base.txt": b"a @ file:///wheels/a.whl#sha256=00\n",
        "pyproject.toml": b"[project]\ndependencies = ['c>=3']",
    }
    assert requirements_in("ci/all.txt", files.get) == [
        "a @ file:///wheels/a.whl#sha256=00",
        "b==2",
        ".",
    ]
    assert requirements_in("pyproject.toml", files.get) == ["c>=3"]


@pytest.mark.parametrize(
    ("content", "said"), [(b"-c pins.txt", "option -c"), (b"-r r.txt", "includes itself")]
)
def test_requirements_that_cannot_be_honoured_are_refused(content, said):
    with pytest.raises(UsageError, match=said):
        requirements_in("r.txt", lambda _: content)


def test_a_cell_of_a_matrix_may_be_several_packages():
    entries = parsed(ENTRY + 'matrix.with = [["numpy", "packaging==24"], "rich"]')
    assert [(entry.name, sorted(entry.values.values())) for entry in entries] == [
        ("true numpy packaging==24", ["numpy", "packaging==24"]),
        ("true rich", ["rich"]),
    ]


@pytest.mark.parametrize("line", ["matrix.with = [1]", "matrix.with = [[1]]", "with = [['a']]", "with = 1.5"])
def test_a_package_is_text(line):
    with pytest.raises(UsageError, match="with takes text"):
        parsed(ENTRY + line)


def test_no_kind_of_value_under_any_key_is_a_crash():
    keys = [*SETTINGS, "name", "fail_above", "requirements", "board", "timeout", "runs", "tolerance"]
    values = [
        "1",
        "1.5",
        "true",
        "''",
        "'a'",
        "[]",
        "[1]",
        "[[1]]",
        "{}",
        "{a = 1}",
        "[{a = 1}]",
        "2020-01-01",
    ]
    outcomes = set()
    for key, value in product(keys, values):
        for line in (f"{key} = {value}", f"{key}.x = {value}", f"matrix.{key} = [{value}]"):
            try:
                outcomes.add(len(parsed(ENTRY + line)))
            except UsageError:
                outcomes.add("refused")
    assert outcomes == {1, "refused"}


def test_advice_names_the_key_and_leaves_quoted_text_alone():
    message = "`./run --threads 4` timed out. If it needs longer, raise --build-timeout."
    assert naming_keys(message) == message.replace("--build-timeout", "build_timeout in truetick.toml")
