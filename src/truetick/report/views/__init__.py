"""One view for each kind of result. A view says what a report holds, and never prints."""
