"""The recipes' methods."""
