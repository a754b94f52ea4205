"""Finds the sampling frame in a photo: a small network marks bars, and four lines are fitted to them."""
