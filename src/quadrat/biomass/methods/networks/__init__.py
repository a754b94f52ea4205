"""Fine-tuned networks. `strips`, `film` and `tile-sum` are arrangements of these parts."""
