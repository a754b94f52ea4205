"""Cover from labelled points: placing them, learning from them, and correcting shares by them."""
