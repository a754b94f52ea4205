"""Synthetic frames, drawn over any ground. The finder learns from them, and the demo shows them."""
