"""Turns `ssh://` and `exec:` into a command that gives a shell, and explains why it gave none."""

import os
import re
import shlex
import shutil
from urllib.parse import unquote, urlsplit

from truetick.builds.placeholders import split_option
from truetick.errors import UsageError

#: Set for the command. Without it, srun holds back output until a line ends, and a frame has no such end.
UNBUFFERED = {"SLURM_UNBUFFEREDIO": "1"}
QUEUED = re.compile(r"\w+: job \d+ queued and waiting for resources")
_SHELLS = {"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"}
_SSH_ADVICE = {
    r"Host key verification failed|HOST IDENTIFICATION HAS CHANGED": (
        "The host key is unknown or has changed. Check the key by running `{ssh}` once."
    ),
    r"Permission denied|Too many authentication failures": (
        "The host refused the SSH key. Check the user name, and that `{ssh}` logs in."
    ),
    r"Could not resolve hostname": "The host name could not be resolved. Check the spelling, and "
    "~/.ssh/config.",
    r"Connection (refused|timed out|closed|reset)|No route to host|is unreachable": (
        "The host cannot be reached. Check that the machine is on, and that the address and port are correct."
    ),
}


def shell_command(target: str) -> list[str]:
    """It reads a script from its standard input."""
    words = _ssh(target) if target.startswith("ssh:") else _exec(target)
    if shutil.which(words[0]) is None:
        advice = "Install OpenSSH's client." if words[0] == "ssh" else "Check its spelling and PATH."
        raise UsageError(f"--on {target} needs {words[0]}, which was not found. {advice}")
    return words


def advice_on(target: str, printed: str) -> str:
    """For a command that ended, having printed this, before a shell answered."""
    if QUEUED.search(printed) and "has been allocated" not in printed:
        return (
            "The job was still in Slurm's queue, and was cancelled. To wait longer, raise --timeout, "
            "as in --timeout 1h."
        )
    if "srun: " in printed:
        return "Check that the same srun command can run `sh`, and that it has --unbuffered."
    if not target.startswith("ssh:"):
        return (
            "The exec: command must start a shell that reads standard input, as `docker exec -i NAME` does."
        )
    by_hand = shlex.join(["ssh", target])
    known = (advice for sign, advice in _SSH_ADVICE.items() if re.search(sign, printed))
    return next(known, "Check that `{ssh}` gives a shell.").replace("{ssh}", by_hand)


def _ssh(target: str) -> list[str]:
    wrong = UsageError(f"--on {target} is not an address. Write ssh://[USER@]HOST[:PORT].")
    try:
        address = urlsplit(target)
        port = address.port
    except ValueError:
        raise wrong from None
    if address.password is not None:
        raise UsageError("--on takes no password, as it would be saved in results. Use an SSH key.")
    # Not `hostname`, which is in lower case, while an alias in ~/.ssh/config need not be.
    host = re.sub(r":\d*$", "", address.netloc.rpartition("@")[2]).strip("[]")
    user = unquote(address.username or "")
    rest = address.path.strip("/") or address.query or address.fragment
    if rest or port == 0 or not re.fullmatch(r"[\w:][\w.:%+-]*", host) or user.startswith("-"):
        raise wrong
    given = [*(["-l", user] if user else []), *(["-p", str(port)] if port else [])]
    # A terminal would change the bytes that pass, and a RemoteCommand would exclude ours.
    return ["ssh", "-T", "-o", "RemoteCommand=none", *given, "--", host, "exec sh"]


def _exec(target: str) -> list[str]:
    try:
        words = split_option(target.partition(":")[2])
    except ValueError as error:
        raise UsageError(f"--on {target} cannot be parsed: {error}. Check its quotes.") from None
    if not words:
        raise UsageError("--on exec: needs a command, as in 'exec:docker exec -i NAME'.")
    words[0] = os.path.expanduser(words[0])
    last = next((word for word in reversed(words) if word not in ("-l", "--login", "-s")), "")
    return words if os.path.basename(last) in _SHELLS else [*words, "sh"]
