"""Times with no tool's format around them: lists, logs, tables and `--match`."""
