"""One comment stays up to date, against a mock of GitHub's API."""

import msgspec
import pytest

from support.github import BOT, TOKEN, mock_github
from truetick.ci.github_comment import ApiError, CommentKeeper
from truetick.ci.github_event import PullRequest

PULL = msgspec.convert({"number": 7, "base": {"sha": "b" * 40}, "head": {"sha": "h" * 40}}, PullRequest)
PERSON = {"login": "ada", "type": "User"}


def write(github, text, name="job"):
    CommentKeeper(github.url, "team/project", TOKEN).write(PULL, name, text)


def texts(github):
    return [comment["body"].split("\n")[-1] for comment in github.comments]


@pytest.mark.parametrize("others", [0, 99, 100, 250])
def test_the_comment_is_edited_on_whichever_page_it_is(github, others):
    for number in range(others):
        github.add("Looks good.", PERSON if number else None)
    write(github, "first")
    github.add("Thanks.", PERSON)
    write(github, "second")
    assert texts(github)[others:] == ["second", "Thanks."]


def test_each_name_has_its_own_comment(github):
    for text, name in [("a1", "linux"), ("b1", "--> macos"), ("a2", "linux")]:
        write(github, text, name)
    assert texts(github) == ["a2", "b1"]


def test_a_persons_copy_of_the_comment_is_left_alone(github):
    write(github, "pasted")
    github.comments[0]["user"] = PERSON
    write(github, "ours")
    write(github, "ours again")
    assert [(c["user"], text) for c, text in zip(github.comments, texts(github), strict=True)] == [
        (PERSON, "pasted"),
        (BOT, "ours again"),
    ]


def test_a_personal_token_finds_its_own_comment(github):
    github.account = PERSON
    write(github, "first")
    write(github, "second")
    assert texts(github) == ["second"]


def test_a_long_report_is_cut_to_the_limit(github):
    write(github, "é" * 70_000)
    assert len(github.comments[0]["body"]) == 65_536
    assert "job's summary" in texts(github)[0]


@pytest.mark.parametrize(
    ("outage", "said", "is_denied"),
    [
        ((403, {"message": "Resource not accessible by integration"}), "403: Resource not", True),
        ((403, {"message": "You have exceeded a secondary rate limit."}), "rate limit", False),
        ((502, b"<html>Bad gateway</html>"), "502: Bad Gateway", False),
        ((200, b"<html>Sign in</html>"), "no usable answer", False),
    ],
)
def test_a_refusal_is_told_from_a_fault(github, outage, said, is_denied):
    github.outage = outage
    with pytest.raises(ApiError, match=said) as raised:
        write(github, "text")
    assert raised.value.is_denied == is_denied
    assert [method for method, _ in github.requests] == ["GET"]


def test_the_token_goes_to_no_other_server(github):
    for _ in range(101):
        github.add("Looks good.", PERSON)
    with mock_github() as other:
        github.link_root = other.url
        with pytest.raises(ApiError, match="another server"):
            write(github, "text")
        assert other.requests == []
