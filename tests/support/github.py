"""A mock of the parts of GitHub's REST API that truetick uses, written from its documentation."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "ghs_mock0123456789"
BOT = {"login": "github-actions[bot]", "type": "Bot"}
_DENIED = 403, {"message": "Resource not accessible by integration"}
_MISSING = 404, {"message": "Not Found"}


class MockGitHub(HTTPServer):
    """It has one repository, team/project, with one pull request, number 7."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api/v3"
        self.comments, self.requests = [], []
        self.head, self.account, self.can_write = "h" * 40, BOT, True
        #: A status and a body that answer everything, and the root of the links between pages.
        self.outage, self.link_root = None, self.url

    def add(self, body, user):
        self.comments.append({"id": 1000 + len(self.comments), "body": body, "user": user})
        return self.comments[-1]

    def answer(self, method, path, query, sent):
        if method != "GET" and not self.can_write:
            return _DENIED
        if method != "GET" and len(sent["body"]) > 65_536:
            problem = {"field": "body", "message": "Body is too long (maximum is 65536 characters)"}
            return 422, {"message": "Validation Failed", "errors": [problem]}
        path = path.replace("/repositories/42/", "/repos/team/project/")
        if (method, path) == ("GET", "/user"):
            return _DENIED if self.account == BOT else (200, self.account)
        if (method, path) == ("GET", "/repos/team/project/pulls/7"):
            return 200, {"number": 7, "head": {"sha": self.head}, "base": {"sha": "b" * 40}}
        if path == "/repos/team/project/issues/7/comments":
            return self._page(query) if method == "GET" else (201, self.add(sent["body"], self.account))
        edited = re.fullmatch(r"/repos/team/project/issues/comments/(\d+)", path)
        for comment in self.comments if edited and method == "PATCH" else ():
            if comment["id"] == int(edited[1]):
                comment.update(body=sent["body"])
                return 200, comment
        return _MISSING

    def _page(self, query):
        size, page = min(int(query.get("per_page", [30])[0]), 100), int(query.get("page", [1])[0])
        last = -(-len(self.comments) // size)
        pages = {"prev": page - 1} if page > 1 else {}
        pages |= {"next": page + 1, "last": last} if page < last else {}
        thread = f"{self.link_root}/repositories/42/issues/7/comments?per_page={size}"
        link = ", ".join(f'<{thread}&page={number}>; rel="{name}"' for name, number in pages.items())
        return 200, self.comments[(page - 1) * size : page * size], link


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        server.requests.append((self.command, url.path))
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            answer = 401, {"message": "Bad credentials"}
        else:
            path = url.path.removeprefix("/api/v3")
            answer = server.outage or server.answer(self.command, path, parse_qs(url.query), sent)
        status, body, link = (*answer, "")[:3]
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        if link:
            self.send_header("Link", link)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def mock_github():
    with MockGitHub() as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
