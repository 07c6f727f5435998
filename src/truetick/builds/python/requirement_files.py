"""Lists what a requirements.txt or a pyproject.toml asks for."""

import os
import re
import tomllib
from collections.abc import Callable

from truetick.errors import UsageError

_INCLUDE = re.compile(r"(?:-r|--requirement[= ])\s*(.+)")
_EDITABLE = re.compile(r"^(?:-e|--editable[= ])\s*")
_DEEPEST = 20


def requirements_in(name: str, read: Callable[[str], bytes], depth: int = 0) -> list[str]:
    """`read` gives a file's content, which may be a revision's."""
    try:
        text = read(name).decode("utf-8-sig")
        if name.endswith(".toml"):
            return [str(line) for line in tomllib.loads(text)["project"]["dependencies"]]
    except (UnicodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"{name} cannot be read: {error}. Save it as valid UTF-8.") from None
    except (KeyError, TypeError):
        raise UsageError(f"{name} has no [project] dependencies. Name a requirements.txt instead.") from None
    found = []
    for raw in re.sub(r"\\\r?\n", " ", text).splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", raw).strip()
        if include := _INCLUDE.fullmatch(line):
            if depth >= _DEEPEST:
                raise UsageError(f"{name} includes itself. Remove the -r line that causes the cycle.")
            included = os.path.normpath(os.path.join(os.path.dirname(name), include[1]))
            found += requirements_in(included, read, depth + 1)
        elif (line := _EDITABLE.sub("", line)).startswith("-"):
            # To leave out a constraint or an index would install something else, and time that.
            raise UsageError(
                f"{name} has the option {line.split()[0].partition('=')[0]}, which truetick does not apply. "
                'Name a file of plain requirements, or install in `build` and set python = "{worktree}/...".'
            )
        elif line:
            found.append(line)
    return found
