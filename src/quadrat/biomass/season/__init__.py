"""From photos to a farm's season: paddock means, their growth, and each walk's feed budget."""
