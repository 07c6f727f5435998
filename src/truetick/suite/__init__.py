"""`truetick check`: reads truetick.toml, plans each entry, and runs it here or on a fleet."""
