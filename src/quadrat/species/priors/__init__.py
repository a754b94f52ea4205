"""From scores to lists: thresholds, priors and species ranges."""
