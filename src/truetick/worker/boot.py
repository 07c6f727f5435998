"""The script that a target starts: takes the channel, then serves requests."""

import os
import sys

PACKAGE = "_truetick_worker"


def main() -> None:
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    # A name of its own keeps it apart from any truetick that is installed here.
    package = type(sys)(PACKAGE)
    package.__path__ = [here]
    sys.modules[PACKAGE] = package
    __import__(PACKAGE + ".system", fromlist=["system"]).system.become_worker()

    # Models print. The channel moves to private descriptors, and their output joins the log on stderr.
    requests, replies = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    __import__(PACKAGE + ".server", fromlist=["serve"]).serve(requests, replies, *sys.argv[1:])


if __name__ == "__main__":
    main()
