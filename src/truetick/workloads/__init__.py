"""Identifies what is to be run and makes its inputs, on the host."""
