"""The public verbs, which wire the rest together."""
