"""A point head: a classifier that a few labelled points fit in a moment, on any network's features."""
