"""Labels as people keep them, turned into clean, typed examples."""
