"""Workloads that run in a worker process, or in the caller's own."""
