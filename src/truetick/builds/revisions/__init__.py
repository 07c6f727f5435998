"""Git commits, and the cached worktrees that they are built in."""
