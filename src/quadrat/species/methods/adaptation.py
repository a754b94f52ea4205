"""Moved to `species.adaptation`."""

from quadrat.species.adaptation.corrections import FEWEST_LISTS

__all__ = ["FEWEST_LISTS"]
