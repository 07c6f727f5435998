"""Finds the revision that made a workload slower, and can resume."""
