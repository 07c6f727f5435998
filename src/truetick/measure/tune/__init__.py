"""Finds the best settings: a race in pairs, and then a fresh comparison of its winner."""
