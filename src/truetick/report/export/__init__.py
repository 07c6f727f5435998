"""Raw readings in the formats that other tools open."""
