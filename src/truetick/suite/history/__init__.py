"""A folder of recorded commits: how `check --record` adds to it, and how `history` reads it."""
