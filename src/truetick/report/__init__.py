"""Draws results for people."""
