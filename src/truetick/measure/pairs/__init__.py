"""Gathers the pairs of a comparison, and checks that the method suits the workload."""
