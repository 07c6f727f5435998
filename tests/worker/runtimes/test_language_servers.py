"""OpenAI's streaming API, against a small server of our own and against llama-server."""

import json
import socket
import subprocess
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import ProxyHandler, build_opener

import pytest

import truetick
from support.runtimes import require_llama_cpp
from truetick.analysis.generation.replies import replies_of
from truetick.errors import Error
from truetick.worker.errors import WorkerError
from truetick.worker.runtimes.language.server import OpenAiServer

KEY = "sk-not-a-real-key"
USAGE = {"prompt_tokens": 9, "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 8}}
CHAT = [
    {"choices": [{"delta": d}]}
    for d in ({"role": "assistant", "content": None}, {"content": "a"}, {"content": "b"})
]


def stream(*events):
    return 200, "".join(f"data: {e if isinstance(e, str) else json.dumps(e)}\r\n\r\n" for e in events)


WHOLE = stream(*CHAT, {"choices": [], "usage": USAGE}, "[DONE]")


@pytest.fixture
def server(monkeypatch):
    """It gives `answers` in turn, and repeats the last."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            found.asked.append((self.path, self.headers["Authorization"], body))
            status, text = found.answers[min(len(found.asked), len(found.answers)) - 1]
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_): ...

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with HTTPServer(("127.0.0.1", 0), Handler) as found:
        found.asked, found.answers, found.url = [], [WHOLE], f"http://127.0.0.1:{found.server_port}/v1"
        threading.Thread(target=found.serve_forever, args=[0.01]).start()
        yield found
        found.shutdown()


def ask(url, times=1, **option):
    generation = {"texts": [], "prompt_tokens": 3, "new_tokens": 4}
    spec = {"device": "cpu", "threads": 1, "cpus": [], "depth": 0, "model": "m", "generation": generation}
    with closing(OpenAiServer({"source": url, "option": option, **spec})) as engine:
        engine.load()
        return [engine.bind({})() for _ in range(times)]


def test_only_chunks_with_text_are_tokens_and_no_prompt_comes_twice(server):
    assert ask(server.url, 2, api="chat")[0]["tokens"] == ["a", "b"]
    (path, key, first), (_, _, second) = server.asked
    assert (path, key) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (first["max_tokens"], first["temperature"], first["ignore_eos"]) == (4, 0, True)
    assert first["messages"][0]["content"] == "The old ferry" != second["messages"][0]["content"]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((401, json.dumps({"error": {"message": f"Bad key {KEY}"}})), "401: Bad key <secret OPENAI_API_KEY>"),
        ((400, '{"error": {"message": "exceeds the available context size"}}'), "Lower --prompt-tokens"),
        ((502, "<html>"), "502: <html>. Check the server's log"),
        (stream(*CHAT, {"error": {"message": "out of memory"}}), "middle of a reply: out of memory"),
        ((200, 'error: {"message": "bad UTF-8"}\n\n'), "middle of a reply: bad UTF-8"),
        (stream(*CHAT), "ended before its last event"),
        (stream("[1]"), "not in the form"),
    ],
)
def test_each_failure_has_its_own_message(server, answer, message):
    server.answers = [answer]
    with pytest.raises(WorkerError, match=message):
        ask(server.url)


def test_a_refused_connection_says_so():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(WorkerError, match=r"refused\. Check that the server is running"):
            ask(f"http://127.0.0.1:{unused.getsockname()[1]}")


def test_a_failure_loses_no_finished_request_and_saves_no_key(server, tmp_path, monkeypatch):
    def fail_once_timed():
        server.answers = [WHOLE] * (len(server.asked) + 1) + [(500, KEY)]

    # The second process is the first to find the server failing.
    monkeypatch.setattr("truetick.measure.bench.report_status", lambda _: fail_once_timed())
    with pytest.raises(Error, match="answered 500") as raised:
        truetick.bench(server.url, model="m", new_tokens=4, runs=10)
    result = raised.value.result
    assert [(r.new_tokens, len(r.arrivals)) for r in replies_of(result.processes)] == [(4, 2)] * 2
    assert {"prompt-cached", "token-chunks"} <= {finding.code for finding in result.findings}
    assert not {"memory", "cpu", "load"} & {metric.name for metric in result.summary.metrics}
    result.save(tmp_path / "result.json")
    assert KEY not in (tmp_path / "result.json").read_text() + str(raised.value)


@pytest.mark.slow
def test_a_servers_client_is_not_profiled_in_its_place(server):
    with pytest.raises(truetick.errors.UsageError, match="cannot see inside a server"):
        truetick.profile(server.url, model="m", new_tokens=4, runs=1)


@pytest.mark.slow
def test_a_server_can_be_asked_from_another_target(server):
    result = truetick.bench(server.url, model="m", new_tokens=4, runs=1, on="exec:sh")
    assert [reply.prompt_tokens for reply in replies_of(result.processes)] == [9]


@pytest.mark.slow
def test_llama_server(folder):
    program = require_llama_cpp() / "bin/llama-server"
    from tiny_llm import write_gguf

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = f"-m {write_gguf('tiny.gguf')} --host 127.0.0.1 --port {port} -t 1 -c 256 -np 1"
    url = f"http://127.0.0.1:{port}/v1"
    with subprocess.Popen([program, *flags.split()], stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), build_opener(ProxyHandler({})).open(f"{url}/health"):
                    break
                time.sleep(0.1)
            for cache in ("off", "on"):
                result = truetick.bench(url, prompt_tokens=8, new_tokens=6, runs=1, option={"cache": cache})
                assert [reply.new_tokens for reply in replies_of(result.processes)] == [6]
                assert ("prompt-cached" in [finding.code for finding in result.findings]) == (cache == "on")
            with pytest.raises(Error, match="prompt is too long"):
                truetick.bench(url)
        finally:
            process.kill()
