"""Runs the gate inside other tools: as a pytest plugin, and as a GitHub Action."""
