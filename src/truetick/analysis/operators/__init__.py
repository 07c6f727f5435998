"""Where the time goes, and which operators account for a change."""
