"""Turns a worker's samples into stacks of named functions, reading the target's libraries from afar."""
