"""The `probe` recipe: a frozen backbone and a light decoder."""
