"""Every metric's figure, its change between two sides, and the limits on both."""
