"""Turns a release or revision into a cached environment or artifact."""
