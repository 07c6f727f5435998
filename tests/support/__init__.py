"""Helpers, stand-ins and sample files that several tests share."""
