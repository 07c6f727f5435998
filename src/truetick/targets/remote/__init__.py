"""`ssh://` and `exec:`: a worker on a machine that is reached through a shell."""
