"""Compiles models and firmware."""
