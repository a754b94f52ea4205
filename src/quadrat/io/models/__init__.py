"""Models and recipes on disk, their cards, and downloads."""
