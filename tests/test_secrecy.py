"""Secrets reach the workload, and nothing that truetick prints or keeps. All of these are made up."""

import logging
import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

import truetick
from support.commands import write
from support.results import bisection, sample
from support.wheels import index  # noqa: F401
from truetick.builds.tools import run_tool
from truetick.measure.bisect.saved_search import SavedSearch
from truetick.results.outgoing import outgoing
from truetick.secrecy import keeping_secrets, note_secrets, without_secrets

FORMS = ["-o", "r.json", "--html", "r.html", "--markdown", "r.md", "--csv", "r.csv", "--trace", "r.trace"]


@pytest.fixture
def scope():
    with keeping_secrets():
        yield


@pytest.mark.parametrize(
    "template",
    [
        *(
            f"{name}=%s"
            for name in ("API_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "apiKey", "MYSQL_PWD")
        ),
        "exec:env PASS=%s sh",
        "exec:docker exec -e HF_TOKEN='%s' -i box",
        "exec:sshpass -p %s ssh board",
        "on=exec:env DB_PASS=%s sh",
        'sh -c "serve --api-key %s --port 80"',
        "serve --password=%s; echo done",
        "curl -u me:%s http://127.0.0.1/",
        "curl -H 'Authorization: Bearer %s' http://127.0.0.1/",
        "curl -H 'X-Api-Key: %s' http://127.0.0.1/",
        "tiny @ git+https://me:%s@127.0.0.1/tiny.git@v1",
        "redis://:%s@127.0.0.1",
        "http://127.0.0.1/a.whl?a=1&access_token=%s&b=2",
        "{'size': 3, 'api_key': '%s'}",
    ],
)
@pytest.mark.parametrize("value", ["made-up-1", "q7", "m@de-up"])
def test_a_secret_is_recognised_and_the_rest_is_kept(scope, template, value):
    note_secrets(template % value)
    hidden = without_secrets(template % value)
    assert hidden == template % "<secret 1>"
    note_secrets(hidden)
    assert without_secrets(hidden) == hidden


@pytest.mark.parametrize(
    "text",
    [
        "TOKENIZERS_PARALLELISM=false MAX_TOKENS=128 TOKEN_BUDGET=4096 USE_AUTH=always OMP_NUM_THREADS=4",
        "eos_token=END pad_token_id=50256 pass=fuse key=name KEY_CACHE=paged PWD=/nowhere",
        "run --new-tokens 128 --tokenizer wordpiece --token-file absent.txt --no-auth model.onnx",
        'run --token $HF_TOKEN --api-key "${KEY}" --password "$(cat file)"',
        "pip install google-auth==2.0.0 git+ssh://git@127.0.0.1:22/tiny.git@v1",
        f"CREDENTIALS={__file__} auth.py:run ssh://me@127.0.0.1:22",
        r"token=(\d+)",
    ],
)
def test_what_only_sounds_like_one_is_left(scope, text):
    note_secrets(text)
    assert without_secrets(text) == text


def test_a_value_is_found_without_its_name_in_other_forms_and_cut_short(scope):
    long = "made-up-" + "abcdefgh" * 40
    note_secrets({"A_TOKEN": long + "1", "B_TOKEN": long + "2", "SECRET": "made up/3", "PASSWORD": "1234"})
    assert without_secrets(f"x{long}2x {long}1") == "x<secret 2>x <secret 1>"
    assert "made" not in without_secrets(f"said {long[:200]} ... more")
    assert without_secrets("made%20up%2F3 1234 12345") == "<secret 3> <secret 4> 12345"


def test_text_that_only_begins_like_a_secret_is_left(scope):
    note_secrets({"AUTH_URL": "http://127.0.0.1:8080/login", "TOKEN_STORE": "/home/someone/absent"})
    text = "http://127.0.0.1:8080/?a=1 /home/someone/.cache/r.json"
    assert without_secrets(text) == text


def test_the_environments_own_are_hidden_too(monkeypatch):
    monkeypatch.setenv("HUB_TOKEN", "made-up-1")
    monkeypatch.setenv("MIRROR", "http://me:made-up-2@127.0.0.1/")
    with keeping_secrets():
        assert without_secrets("made-up-1 made-up-2") == "<secret HUB_TOKEN> <secret MIRROR>"


def test_a_password_that_is_one_of_our_words_spoils_no_result(scope, folder):
    note_secrets(["PASSWORD=slower", "SECRET=truetick", "PASS=typical"])
    outgoing(sample("comparison")).save("r.json")
    assert truetick.load("r.json").summary.comparisons[0].verdict == "slower"


def test_sides_get_their_secrets_and_are_told_apart_without_them(cli, folder):
    write("w.py", "import os\ndef run(): open(os.environ['API_TOKEN'], 'w'); return os.environ['API_TOKEN']")
    sides = ["--vary", "env.API_TOKEN=made-up-a,made-up-b", "--env", "PLAIN=kept", "--env", "PASS=x"]
    outcome = cli("compare", "w.py:run", *sides, "--runs", 1, "--no-explain", *FORMS)
    assert outcome.status == 0
    assert sorted(path.name for path in folder.glob("made-up-*")) == ["made-up-a", "made-up-b"]
    assert "made-up" not in "".join([*outcome[1:], *(Path(name).read_text() for name in FORMS[1::2])])
    result = truetick.load("r.json")
    (change,) = result.summary.comparisons
    assert (change.baseline, change.candidate) == ("API_TOKEN=<secret 2>", "API_TOKEN=<secret 3>")
    expected = {"PLAIN": "kept", "PASS": "<secret 1>", "API_TOKEN": "<secret 2>"}
    assert result.sides[0].baseline.subject.settings.env == expected


def test_an_error_and_its_partial_result_have_none(folder):
    with pytest.raises(truetick.WorkloadError) as caught:
        truetick.bench(cmd=["true", "echo $PASS; false"], env={"PASS": "made-up-1"}, runs=1)
    assert "| <secret 1>" in str(caught.value)
    assert "made-up" not in caught.value.result.to_json()


@pytest.mark.parametrize(
    "arguments",
    [
        ("compare", "w.py:run", "--side", 'env.API_TOKEN=made-up-1 "', "--side", "threads=1"),
        ("profile", "w.py:run", "API_TOKEN=made-up-1"),
        ("bench", "--cmd", "true", "--on", "exec:absent-program PASS=made-up-1"),
    ],
)
def test_a_refusal_has_none(cli, folder, arguments):
    outcome = cli(*arguments)
    assert outcome.status == 2
    assert "=<secret 1>" in outcome.err
    assert "made-up" not in outcome.err


def test_a_programs_own_log_handler_gets_none(scope):
    note_secrets("PASS=made-up-1")
    record = logging.getLogger().makeRecord("truetick.any", logging.INFO, "", 0, "%s", ("made-up-1",), None)
    assert record.getMessage() == "<secret 1>"


def test_a_builds_log_has_none(scope, folder):
    note_secrets("PASS=made-up-1")
    for _ in range(2):
        run_tool(["echo", "made-up-1"], log=folder / "log")
    assert (folder / "log").read_text() == "$ echo <secret 1>\n<secret 1>\n" * 2


def test_a_saved_search_has_none_and_resumes(scope, folder):
    name = "run --token made-up-a"
    note_secrets(name)
    saved = SavedSearch(folder)
    saved.state_of(name).ends = bisection(name).comparisons[0]
    saved.save()
    saved.keep_log("skipped", name)
    assert not any("made-up" in path.read_text() for path in folder.iterdir())
    assert SavedSearch(folder).state_of(name).ends


def test_every_verb_that_runs_something_keeps_them():
    verbs = [getattr(truetick, name) for name in truetick.__all__ if name not in ("load", "show")]
    ours = [verb for verb in verbs if verb.__module__.startswith("truetick.api.")]
    assert len(ours) >= 5
    assert all(hasattr(verb, "__wrapped__") for verb in ours)


def test_a_name_that_is_not_utf8_is_measured_and_saved(cli, folder):
    name = os.fsdecode(b"caf\xe9.py")
    write(name, "def run(): pass")
    assert cli("bench", f"{name}:run", "--runs", 1, *FORMS).status == 0
    assert truetick.load("r.json").subject.label == r"caf\xe9.py:run"


@pytest.mark.slow
def test_a_password_in_an_address_is_in_no_file_of_the_cache(cli, folder, index):  # noqa: F811
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory="wheels")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://me:made-up-4@127.0.0.1:{server.server_port}/engine-1.0-py3-none-any.whl"
        outcome = cli("bench", "work.py:run", "--with", url, "--runs", 1, *FORMS)
        server.shutdown()
    assert outcome.status == 0
    assert "made-up" not in outcome.out + outcome.err + cli("cache").out
    files = [*folder.glob("r.*"), *(folder / "cache").rglob("*")]
    assert [f for f in files if f.is_file() and not f.is_symlink() and b"made-up" in f.read_bytes()] == []
