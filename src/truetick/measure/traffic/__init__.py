"""Timing under load: stretches of requests, and the search for the highest rate."""
