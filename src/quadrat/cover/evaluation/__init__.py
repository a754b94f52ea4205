"""Scores of a model, of its maps, or just of their shares."""
