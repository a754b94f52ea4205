"""Georeferenced files: rasters with their borders, maps of classes, and polygons."""
