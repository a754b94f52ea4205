"""The `small` recipe: a network that is quick enough for any mosaic, and can learn from another model."""
