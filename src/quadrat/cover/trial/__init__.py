"""A field trial from the air: its grid of plots, their indices, its flights, and its part of the report."""
