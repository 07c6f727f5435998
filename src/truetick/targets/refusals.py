"""Refuses the settings that a target with no worker of ours would ignore."""

from collections.abc import Collection

from truetick.results.errors import UsageError
from truetick.results.subject import Settings

#: The host has dealt with these before the target is reached.
_OF_THE_HOST = ("on", "git", "repo", "build", "build_timeout")


def refuse_others(settings: Settings, honoured: Collection[str], advice: str = "Leave it out.") -> None:
    defaults = Settings()
    for name in Settings.__struct_fields__:
        if name not in (*honoured, *_OF_THE_HOST) and getattr(settings, name) != getattr(defaults, name):
            flag = name.rstrip("_").replace("_", "-")
            raise UsageError(f"--{flag} does not apply on {settings.on}. {advice}")
