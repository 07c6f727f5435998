"""Recognises secrets in what the user gave, and takes them out of any text.

Only what was given is searched for names such as API_TOKEN. Elsewhere, as in what a workload prints, it is
the values that are sought, so they are found without their names too.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import quote, unquote

_CERTAIN = re.compile(r"\w*(password|passwd|passphrase|secret)s?|sshpass|credentials?|creds")
_LIKELY = re.compile(
    r"(api|auth|access|hf|gh|github)?token|(api|access|private)key|auth|authorization|bearer"
)
#: As a variable's, in capitals. In lower case they tend to be a compiler's pass, or a dictionary's key.
_IN_CAPITALS = {"PASS", "KEY", "PAT", "PWD", "PW", "COOKIE", "DSN"}
_QUALIFIED = re.compile(
    r"(api|access|private|account|license|master|signing|db|user) (keys?|pass)|amz signature"
)
#: A language model's tokens and caches, and settings about a secret, which hold none.
_HARMLESS = re.compile(
    r"(eos|bos|pad|unk|sep|cls|mask|stop|start|end|first|last|next|per|max|image) token|^(use|no|skip) "
    r"|key (value|cache)|(cache|sort|public) key|token id| (file|path|dir|type|mode|method|name|sock|policy)$"
    r"|^pwd$"
)
_SWITCHES = {"", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "auto"}

_VALUE = r"""(?P<value>'[^']*'|"(?:[^"\\]|\\.)*"|(?:[^\s'";|\\]|\\.)+)"""
_NAME = r"(?<![\w-])(?P<name>[\w-]+)"
#: Each looks ahead, as one may lie within the value of another.
_NAMED = [
    rf"(?<![?&])(?=(?P<lead>{_NAME}=)(?!=){_VALUE})",
    rf"""(?<=[?&])(?P<lead>{_NAME}=)(?P<value>[^\s&#'"]+)""",
    rf"(?<!\S)(?=(?P<lead>(?P<name>--[\w-]+)\s+)(?!-){_VALUE})",
    rf"""(?=(?P<lead>{_NAME}['"]\s*:\s*)(?=['"]){_VALUE})""",
    r"""(?i)(?<![\w-])(?P<lead>(?P<name>authorization|\w+-[\w-]+):\s*(\w+ +)?)(?P<value>[^\s'"]+)['"]""",
]
_PASSWORDS = [
    r"(?P<lead>://[^\s/:]*:)(?P<value>[^\s/]+)@",
    # A long name before the host is a token, with or without a password.
    r"(?P<lead>https?://)(?P<value>[\w%-]{20,})(:[^\s/]*)?@",
    rf"(?P<lead>\bsshpass\s+-p\s*){_VALUE}",
    r"""\bcurl\b[^|;]*?\s(-u|--user)\s*['"]?(?P<lead>[^\s:'"]*:)(?P<value>[^\s'"]+)""",
]
_TAG = re.compile(r"<secret \w+>")
#: What a shell or a regular expression stands in for is not in the text.
_FILLED_IN = re.compile(r"""["']?<secret|"?(\$\{?[A-Za-z_]+\}?"?$|\$?\(|`)""")
#: A value is sought anywhere if it is this long, or else as a whole word, or else only behind its name.
_ANYWHERE, _AS_A_WORD = 8, 4
#: Messages cut long lines. This much of a secret is still taken for it, where the word ends there.
_START = 12
_CUT = re.compile(r"""[.'"]*(\s|$)""")
#: A longer list is a function's data.
_MOST_ITEMS = 1000


class _Secrets:
    def __init__(self) -> None:
        #: What is sought, and what is put in its place.
        self._tags: dict[str, str] = {}
        self._numbers: dict[str, int] = {}
        self._starts: re.Pattern[str] | None = None
        for name, text in os.environ.items():
            for _, value in _found(text, name):
                if len(value) >= _ANYWHERE:
                    self._seek("", value, f"<secret {re.sub(r'[^A-Za-z0-9]', '_', name)}>")

    def add(self, lead: str, value: str) -> None:
        self._seek(lead, value, f"<secret {self._numbers.setdefault(value, len(self._numbers) + 1)}>")

    def _seek(self, lead: str, value: str, tag: str) -> None:
        lines = [line.strip() for line in value.splitlines() if len(line) >= _START]
        for form in {value, unquote(value), quote(os.fsencode(value), safe=""), repr(value)[1:-1], *lines}:
            if len(form) >= _AS_A_WORD:
                self._tags[form] = tag
            elif form and lead:
                self._tags |= {lead + mark + form: lead + mark + tag for mark in ("", "'", '"')}
        self._starts = None

    def hide(self, text: str) -> str:
        if not self._tags:
            return text
        if self._starts is None:
            starts = "|".join({re.escape(form[:_START]) for form in self._tags})
            self._starts = re.compile(f"(?={_TAG.pattern}|{starts})")
        pieces, end = [], 0
        for start in (match.start() for match in self._starts.finditer(text)):
            if start >= end and (found := self._at(text, start)):
                pieces += [text[end:start], found[1]]
                end = start + found[0]
        return "".join([*pieces, text[end:]])

    def _at(self, text: str, start: int) -> tuple[int, str] | None:
        """The length of the secret that begins there, and its tag."""
        if tag := _TAG.match(text, start):
            return len(tag[0]), tag[0]
        found = []
        for form, shown in self._tags.items():
            length = len(os.path.commonprefix([form, text[start : start + len(form)]]))  # noqa: RUF071
            is_whole, is_bare = length == len(form), shown.startswith("<")
            ends_a_word = not text[start + length : start + length + 1].isalnum()
            begins_a_word = not (form[0].isalnum() and text[start - 1 : start].isalnum())
            if is_whole:
                is_it = (is_bare and length >= _ANYWHERE) or (begins_a_word and ends_a_word)
            else:
                is_it = bool(is_bare and length >= _START and _CUT.match(text, start + length))
            if is_it:
                found.append((length, is_whole, shown))
        return max(found)[::2] if found else None


_current: ContextVar[_Secrets | None] = ContextVar("secrets", default=None)


@contextmanager
def keeping_secrets() -> Iterator[None]:
    """Those of the environment, and those that are noted meanwhile. Each command numbers them afresh."""
    token = _current.set(_current.get() or _Secrets())
    try:
        yield
    finally:
        _current.reset(token)


def note_secrets(given: object, name: str = "") -> None:
    """`given` is text such as a command, or lists and tables of it. `name` is what it is the value of."""
    if isinstance(given, Mapping):
        for key, value in given.items():
            note_secrets(value, str(key).rpartition(".")[2])
    elif isinstance(given, list | tuple):
        for item in given[:_MOST_ITEMS]:
            note_secrets(item, name)
    elif isinstance(given, str | int) and (secrets := _current.get()):
        for lead, value in _found(str(given), name):
            secrets.add(lead, value)


def without_secrets(text: str, name: str = "") -> str:
    """Each becomes a tag such as <secret 1>, which tells it from the others and says nothing of it."""
    secrets, lead = _current.get(), f"{name}=" if name else ""
    if secrets is None:
        return text
    hidden = secrets.hide(lead + text)
    return hidden.removeprefix(lead) if hidden.startswith(lead) else secrets.hide(text)


def masked(text: str, given: object) -> str:
    """`text` without the secrets of `given`, for use outside `keeping_secrets`."""
    with keeping_secrets():
        note_secrets(given)
        return without_secrets(text)


def _found(text: str, name: str) -> Iterator[tuple[str, str]]:
    """Each secret, after the text that leads up to it."""
    if _is_secret(name, text):
        yield f"{name}=", text
        return
    for pattern in (*_PASSWORDS, *_NAMED):
        for match in re.finditer(pattern, text):
            value = match["value"]
            if _FILLED_IN.match(value):
                continue
            value = value[1:-1] if value[0] in "'\"" else value
            if value and (pattern in _PASSWORDS or _is_secret(match["name"], value)):
                yield match["lead"], value


def _is_secret(name: str, value: str) -> bool:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    phrase = " ".join(words).lower()
    if _HARMLESS.search(phrase) or value.lower() in _SWITCHES or _TAG.fullmatch(value):
        return False
    if any(map(_CERTAIN.fullmatch, phrase.split())) or words[-1:] == ["PASS"]:
        is_marked = True
    else:
        is_count = re.fullmatch(r"[\d.]{1,7}", value)
        is_likely = any(map(_LIKELY.fullmatch, phrase.split())) or _QUALIFIED.search(phrase)
        is_marked = bool(not is_count and (is_likely or _IN_CAPITALS.intersection(words)))
    # The path of a file of credentials is none itself.
    return is_marked and not (re.search(r"[/.]", value) and os.path.exists(os.path.expanduser(value)))
