"""The host starts its children as a board does."""

from truetick.worker.child import Child

__all__ = ["Child"]
