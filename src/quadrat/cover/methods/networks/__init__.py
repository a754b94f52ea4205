"""The two segmenters and how each is trained. Only this package imports torch."""
