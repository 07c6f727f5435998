"""The command line, in a form that a result can keep and a page can show."""

from collections.abc import Sequence

from truetick.catalog.settings import SETTINGS
from truetick.results.outgoing import outgoing
from truetick.secrecy import keeping_secrets, note_secrets
from truetick.worker.system import system


def command_line(arguments: Sequence[str]) -> str:
    """Secrets are masked before quoting, which would change how they are spelt."""
    private = {setting.flag for setting in SETTINGS.values() if setting.secret}
    words = []
    with keeping_secrets():
        note_secrets(arguments)
        for before, word in zip(["", *arguments], arguments, strict=False):
            flag, _, value = word.partition("=")
            if before in private:
                word = _without_value(word)
            elif flag in private and value:
                word = f"{flag}={_without_value(value)}"
            words.append(outgoing(word))
    return system.join(["truetick", *words])


def _without_value(text: str) -> str:
    """A page shows no value of a setting such as --env, whatever its name."""
    key, equals, _ = text.partition("=")
    return f"{key}=<hidden>" if equals else "<hidden>"
