"""Finds which code a workload's runs are in. Naming native code is left to the host."""
