"""A child process that cannot outlive the one that started it, and neither can its own children."""

import subprocess


class ProcessTree(subprocess.Popen[bytes]):
    """Ctrl-C does not reach it. Its `kill` ends all of it, waits for that, and closes its pipes."""

    #: The status of one that the system killed, as it does for lack of memory.
    killed_status: int

    def suspend(self) -> None: ...

    def resume(self) -> None: ...

    def follow(self, pid: int) -> None:
        """A worker has said in which process its work goes on."""

    def dump_stack(self) -> None:
        """Have a worker write to its standard error where it is."""
