"""Knowing Quadrat's own files from other people's, so that it replaces only its own."""
