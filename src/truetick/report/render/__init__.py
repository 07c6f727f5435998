"""Draws a report in a terminal, as Markdown or as a page."""
