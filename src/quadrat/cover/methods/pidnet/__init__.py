"""The `pidnet` recipe: PIDNet, with its four losses."""
