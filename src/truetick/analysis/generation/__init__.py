"""Language models: the metrics of a reply, its two phases, and what puts them in doubt."""
