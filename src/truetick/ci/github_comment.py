"""Keeps one comment on a pull request up to date, through GitHub's REST API."""

import hashlib
import re
from collections.abc import Iterator
from email.message import Message
from http.client import HTTPException
from typing import TypeVar
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import msgspec
from msgspec import Struct

from truetick import __version__
from truetick.ci.github_event import PullRequest
from truetick.errors import Error

_Body = TypeVar("_Body")
#: In characters.
LONGEST_COMMENT = 65_536
_SECONDS = 30
_CUT = "\n\n**The rest is in the job's summary.**"


class ApiError(Error):
    def __init__(self, message: str, is_denied: bool = False) -> None:
        super().__init__(message)
        #: The token may not do it, as opposed to a fault or a rate limit.
        self.is_denied = is_denied


class _Account(Struct):
    login: str
    type: str = "User"


class _Comment(Struct):
    id: int
    body: str = ""
    #: None for an account that was deleted.
    user: _Account | None = None


class _ErrorBody(Struct):
    message: str = ""


class CommentKeeper:
    def __init__(self, api_url: str, repository: str, token: str) -> None:
        self._api, self._token = api_url.rstrip("/"), token
        self._repository = f"{self._api}/repos/{repository}"

    def is_outdated(self, pull: PullRequest) -> bool:
        """Another commit was pushed meanwhile, whose job may have commented already."""
        now, _ = self._ask("GET", f"{self._repository}/pulls/{pull.number}", PullRequest)
        return now.head.sha != pull.head.sha

    def write(self, pull: PullRequest, name: str, text: str) -> None:
        """Each `name` has a comment of its own."""
        mark = f"<!-- truetick {hashlib.sha256(name.encode(errors='replace')).hexdigest()[:12]} -->\n"
        body = mark + text
        if len(body) > LONGEST_COMMENT:
            body = body[: LONGEST_COMMENT - len(_CUT)] + _CUT
        thread = f"{self._repository}/issues/{pull.number}/comments"
        marked = (comment for comment in self._comments(thread) if comment.body.startswith(mark.strip()))
        if own := next(filter(self._is_ours, marked), None):
            self._ask("PATCH", f"{self._repository}/issues/comments/{own.id}", _Comment, body)
        else:
            self._ask("POST", thread, _Comment, body)

    def _comments(self, thread: str) -> Iterator[_Comment]:
        url = f"{thread}?per_page=100"
        while True:
            page, headers = self._ask("GET", url, list[_Comment])
            yield from page
            if not (link := re.search(r'<([^>]+)>;\s*rel="next"', headers.get("Link", ""))):
                return
            url = link[1]
            if not url.startswith(f"{self._api}/"):
                raise ApiError("The next page of comments is on another server, which must not get the token")

    def _is_ours(self, comment: _Comment) -> bool:
        """A person may have pasted the mark, and a token that can write can also edit what people wrote."""
        if comment.user is None or comment.user.type == "Bot":
            return comment.user is not None
        try:
            return self._ask("GET", f"{self._api}/user", _Account)[0].login == comment.user.login
        except ApiError as error:
            if error.is_denied:  # A workflow's own token belongs to no user.
                return False
            raise

    def _ask(
        self, method: str, url: str, kind: type[_Body], body: str | None = None
    ) -> tuple[_Body, Message]:
        headers = {
            "Accept": "application/vnd.github+json",
            "Content-Type": "application/json",
            "User-Agent": f"truetick/{__version__}",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        data = None if body is None else msgspec.json.encode({"body": body})
        request = Request(url, data, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with urlopen(request, timeout=_SECONDS) as response:
                return msgspec.json.decode(response.read(), type=kind), response.headers
        except HTTPError as error:
            with error:
                raise _refused(error) from None
        except (OSError, HTTPException, msgspec.DecodeError) as error:
            raise ApiError(f"GitHub's API gave no usable answer: {error}") from None


def _refused(error: HTTPError) -> ApiError:
    try:
        said = msgspec.json.decode(error.read(), type=_ErrorBody).message
    except (OSError, HTTPException, msgspec.DecodeError):
        said = str(error.reason)
    is_denied = error.code in (403, 404) and "rate limit" not in said.lower()
    return ApiError(f"GitHub's API answered {error.code}: {said.rstrip('.')}", is_denied)
