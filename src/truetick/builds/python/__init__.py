"""Interpreters, releases of packages, and the cached environments that hold them."""
