"""Other people's timm classifiers, run as species models."""
